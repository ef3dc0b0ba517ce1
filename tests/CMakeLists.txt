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
  list(FILTER test_sources INCLUDE REGEX "/tests/(augment|checkpoint|config|core|dataset|fuzz|loader|media|ops)/")
endif()
list(FILTER test_sources EXCLUDE REGEX "/tests/simulator/")
add_library(test_objects OBJECT ${test_sources} fuzz/targets.cpp
  support/experiment.cpp support/main.cpp support/process.cpp support/support.cpp)
target_include_directories(test_objects PUBLIC . ../src)
target_link_libraries(test_objects PUBLIC trainer_lib GTest::gmock ZLIB::ZLIB)
target_precompile_headers(test_objects PRIVATE ../src/precompiled.h <gmock/gmock.h>)
target_compile_options(test_objects PUBLIC -O0)
unite_by_folder(test_objects)
if(TRAINER_VIDEO)
  find_program(FFMPEG_PROGRAM ffmpeg)
endif()

include(GoogleTest)
# All the tests, with `program` as the trainer that they run. Further arguments choose among them.
# Those of a higher `cost` start first, so that no long one is left to run alone at the end.
function(add_test_program name program cost)
  # Only this file differs between the programs, which share all other objects.
  file(GENERATE OUTPUT ${name}_paths.cpp CONTENT "#include \"support/paths.h\"
const char* const trainer::test::kExecutable = \"$<TARGET_FILE:${program}>\";
const char* const trainer::test::kFaultsLibrary = \"$<TARGET_FILE:trainer_faults>\";
const char* const trainer::test::kFfmpeg = \"${FFMPEG_PROGRAM}\";
const bool trainer::test::kReadsHeic = $<BOOL:${TRAINER_HEIC}>;
const bool trainer::test::kReadsParquet = $<BOOL:${TRAINER_PARQUET}>;
const char* const trainer::test::kSourceRoot = \"${PROJECT_SOURCE_DIR}\";
")
  add_executable(${name} ${CMAKE_CURRENT_BINARY_DIR}/${name}_paths.cpp)
  target_link_libraries(${name} PRIVATE test_objects)
  add_dependencies(${name} ${program} trainer_faults)
  gtest_discover_tests(${name} DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 120 NO_PRETTY_VALUES ${ARGN}
    PROPERTIES TIMEOUT 900 COST ${cost})
endfunction()

add_test_program(trainer_tests trainer 1)
# LibTorch has room for one accelerator, and the simulator needs clang's sanitizers and x86-64.
if(NOT TARGET torch_cuda AND NOT TRAINER_SANITIZE AND CMAKE_CXX_COMPILER_ID STREQUAL "Clang"
   AND CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
  add_subdirectory(simulator)
  add_dependencies(trainer_tests simulated_tests)
endif()

string(REPLACE ";" ":" prefix_path "${CMAKE_PREFIX_PATH}")
add_test(NAME Install.RunsElsewhereAndTakesAnOwnModel
  COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/cli/install.sh ${CMAKE_COMMAND} ${PROJECT_SOURCE_DIR}
    ${PROJECT_BINARY_DIR} "${prefix_path}:" -G ${CMAKE_GENERATOR}
    -DCMAKE_CXX_COMPILER=${CMAKE_CXX_COMPILER} "-DCMAKE_EXE_LINKER_FLAGS=${CMAKE_EXE_LINKER_FLAGS}"
    "$<$<BOOL:${CMAKE_CUDA_COMPILER}>:-DCMAKE_CUDA_COMPILER=${CMAKE_CUDA_COMPILER};-DCUDA_TOOLKIT_ROOT_DIR=${CUDA_TOOLKIT_ROOT_DIR}>"
  COMMAND_EXPAND_LISTS)
set_tests_properties(Install.RunsElsewhereAndTakesAnOwnModel PROPERTIES COST 2)

if(TRAINER_SANITIZE MATCHES fuzzer)
  add_executable(trainer_fuzz fuzz/main.cpp fuzz/targets.cpp)
  target_include_directories(trainer_fuzz PRIVATE . ../src)
  target_link_libraries(trainer_fuzz PRIVATE trainer_lib)
  target_link_options(trainer_fuzz PRIVATE -fsanitize=fuzzer)
endif()

add_executable(trainer_shapes EXCLUDE_FROM_ALL ops/shapes_benchmark.cpp)
target_include_directories(trainer_shapes PRIVATE ../src)
target_link_libraries(trainer_shapes PRIVATE trainer_lib)
