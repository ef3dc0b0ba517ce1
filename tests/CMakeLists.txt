find_package(GTest CONFIG)
if(NOT GTest_FOUND)
  message(WARNING "GoogleTest was not found, so there is no target trainer_tests")
  return()
endif()

add_library(trainer_faults MODULE EXCLUDE_FROM_ALL support/faults.cpp)
target_link_libraries(trainer_faults PRIVATE ${CMAKE_DL_LIBS})

file(GLOB_RECURSE test_sources CONFIGURE_DEPENDS *_test.cpp)
if(NOT TRAINER_VIDEO)
  list(FILTER test_sources EXCLUDE REGEX "/tests/video/")
endif()
if(TRAINER_SANITIZE)
  list(FILTER test_sources INCLUDE REGEX "/tests/(checkpoint|config|core|data|fuzz|media)/")
endif()
add_executable(trainer_tests ${test_sources} fuzz/targets.cpp
  support/experiment.cpp support/main.cpp support/process.cpp support/support.cpp)
target_include_directories(trainer_tests PRIVATE . ../src)
target_link_libraries(trainer_tests PRIVATE trainer_lib GTest::gmock ZLIB::ZLIB)
target_precompile_headers(trainer_tests PRIVATE ../src/precompiled.h <gmock/gmock.h>)
target_compile_options(trainer_tests PRIVATE -O0)
unite_by_folder(trainer_tests)
if(TRAINER_VIDEO)
  find_program(FFMPEG_PROGRAM ffmpeg)
endif()
add_dependencies(trainer_tests trainer trainer_faults)
# Only this file holds absolute paths, so the others hit ccache from any checkout.
file(GENERATE OUTPUT paths.cpp CONTENT "#include \"support/paths.h\"
const char* const trainer::test::kExecutable = \"$<TARGET_FILE:trainer>\";
const char* const trainer::test::kFaultsLibrary = \"$<TARGET_FILE:trainer_faults>\";
const char* const trainer::test::kFfmpeg = \"${FFMPEG_PROGRAM}\";
const char* const trainer::test::kSourceRoot = \"${PROJECT_SOURCE_DIR}\";
")
target_sources(trainer_tests PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/paths.cpp)

include(GoogleTest)
gtest_discover_tests(trainer_tests DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 120 NO_PRETTY_VALUES
  PROPERTIES TIMEOUT 900)

string(REPLACE ";" ":" prefix_path "${CMAKE_PREFIX_PATH}")
add_test(NAME Install.RunsElsewhereAndTheExampleAddsAModel
  COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/cli/install.sh ${CMAKE_COMMAND} ${PROJECT_SOURCE_DIR}
    ${PROJECT_BINARY_DIR} "${prefix_path}:" -G ${CMAKE_GENERATOR}
    -DCMAKE_CXX_COMPILER=${CMAKE_CXX_COMPILER} "-DCMAKE_EXE_LINKER_FLAGS=${CMAKE_EXE_LINKER_FLAGS}"
    "$<$<BOOL:${CMAKE_CUDA_COMPILER}>:-DCMAKE_CUDA_COMPILER=${CMAKE_CUDA_COMPILER};-DCUDA_TOOLKIT_ROOT_DIR=${CUDA_TOOLKIT_ROOT_DIR}>"
  COMMAND_EXPAND_LISTS)

if(TRAINER_SANITIZE MATCHES fuzzer)
  add_executable(trainer_fuzz fuzz/main.cpp fuzz/targets.cpp)
  target_include_directories(trainer_fuzz PRIVATE .)
  target_link_libraries(trainer_fuzz PRIVATE trainer_lib)
  target_link_options(trainer_fuzz PRIVATE -fsanitize=fuzzer)
endif()

add_executable(trainer_shapes EXCLUDE_FROM_ALL ops/shapes_benchmark.cpp)
target_include_directories(trainer_shapes PRIVATE ../src)
target_link_libraries(trainer_shapes PRIVATE trainer_lib)
