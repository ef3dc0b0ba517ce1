cmake_minimum_required(VERSION 3.25.2)
project(trainer VERSION 0.1.0 LANGUAGES C CXX)

option(TRAINER_TESTS "Offer the target trainer_tests" ON)
option(TRAINER_VIDEO "Read video files, if FFmpeg is found" ON)
option(TRAINER_HEIC "Read HEIC files, if libheif is found" ON)
option(TRAINER_PARQUET "Read Parquet files, if Arrow is found" ON)
option(TRAINER_ONNX_RUNTIME "Run each ONNX export, if ONNX Runtime is found" ON)
option(TRAINER_UNITY "Compile each part as one unit, which halves a full build and its lint" ON)
option(TRAINER_WERROR "Treat compiler warnings as errors" OFF)
set(TRAINER_SANITIZE "" CACHE STRING "For -fsanitize. With fuzzer-no-link, offers the target trainer_fuzz")

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()

include(cmake/dependencies.cmake)
include(cmake/resources.cmake)
find_package(CLI11 2 REQUIRED)

# No fused multiply-add unless written: pixels and random numbers are the same on every machine.
set(cxx_options -Wall -Wextra -Wshadow -ffp-contract=off $<$<BOOL:${TRAINER_WERROR}>:-Werror>)
if(CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
  list(APPEND cxx_options "SHELL:-Xclang -fno-pch-timestamp") # lets ccache work
endif()
add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:${cxx_options}>")

if(TRAINER_SANITIZE)
  add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:-fsanitize=${TRAINER_SANITIZE};-fno-sanitize-recover=all;-g1>")
  add_link_options(-fsanitize=${TRAINER_SANITIZE})
endif()

# A target's sources from one folder become one unit, so that the large headers are read once.
function(unite_by_folder target)
  get_target_property(sources ${target} SOURCES)
  # The simulator links in the place of those that need CUDA, or stand in for them.
  list(FILTER sources EXCLUDE REGEX "/simd/|/((cuda|nccl|launch)_absent|cuda|nccl|gloo|resources)\\.cpp$")
  foreach(source IN LISTS sources)
    cmake_path(ABSOLUTE_PATH source)
    cmake_path(GET source PARENT_PATH folder)
    string(REGEX REPLACE "/src/tools/[^/]+$" "/src/tools" folder "${folder}") # those folders are small
    cmake_path(GET folder FILENAME group)
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
  endforeach()
  set_target_properties(${target} PROPERTIES
    UNITY_BUILD ${TRAINER_UNITY} UNITY_BUILD_MODE GROUP UNITY_BUILD_RELOCATABLE ON)
endfunction()

# A static library of these parts, without the sources that match `excluded`.
function(add_parts target excluded)
  list(TRANSFORM ARGN REPLACE "(.+)" "src/\\1/*.cpp")
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${ARGN})
  list(FILTER sources EXCLUDE REGEX "${excluded}")
  add_library(${target} STATIC ${sources})
  target_include_directories(${target} PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> PRIVATE src)
  unite_by_folder(${target})
  set(trainer_libraries ${trainer_libraries} ${target} PARENT_SCOPE)
endfunction()

# The parts that need no LibTorch, and so compile quickly.
add_parts(trainer_base "/(ffmpeg|heif|parquet)/|_absent\\.cpp$" core config media augment dataset report pretrained/hub)

# The sources in `folder` need a large library, and `stand_in` refuses their work without it.
macro(add_optional_part target option library folder stand_in)
  if(${option} AND TARGET ${library})
    file(GLOB sources CONFIGURE_DEPENDS src/${folder}/*.cpp)
    target_sources(${target} PRIVATE ${sources})
    target_link_libraries(${target} PRIVATE ${library})
  else()
    message(WARNING "Building without ${library}, and so with ${option} off")
    set(${option} OFF)
    target_sources(${target} PRIVATE src/${stand_in})
  endif()
endmacro()
add_optional_part(trainer_base TRAINER_VIDEO PkgConfig::FFmpeg media/ffmpeg media/video_absent.cpp)
add_optional_part(trainer_base TRAINER_HEIC PkgConfig::Heif media/heif media/heic_absent.cpp)
add_optional_part(trainer_base TRAINER_PARQUET PkgConfig::Parquet core/parquet core/archives/parquet_absent.cpp)
unite_by_folder(trainer_base)
embed_resources(${PROJECT_BINARY_DIR}/resources.cpp configs/*/config.yaml src/*/*.html src/*/*.css src/*/*.js src/tools/init/*.yaml)
target_sources(trainer_base PRIVATE ${PROJECT_BINARY_DIR}/resources.cpp)
target_compile_features(trainer_base PUBLIC cxx_std_20)
# This matches the symbol names of a LibTorch built by GCC.
target_compile_options(trainer_base PUBLIC $<$<COMPILE_LANG_AND_ID:CXX,Clang>:-fclang-abi-compat=17>)
target_link_libraries(trainer_base
  PUBLIC nlohmann_json::nlohmann_json spdlog::spdlog Threads::Threads
  PRIVATE Crc32c::crc32c CURL::libcurl ICU::uc JPEG::JPEG LibArchive::LibArchive OpenSSL::Crypto
          libdeflate::libdeflate_shared opencv_core opencv_imgcodecs PNG::PNG pugixml::pugixml
          TIFF::TIFF yaml-cpp::yaml-cpp ZLIB::ZLIB)

# The CPU kernels, on raw memory. Highway compiles ops/simd for AVX2, AVX-512,
# AVX-512 with bfloat16 and the compiler's baseline; its other targets would add nothing.
add_parts(trainer_simd "^$" ops/cpu ops/simd)
set(unused_targets "HWY_SSSE3|HWY_SSE4|HWY_AVX3_DL|HWY_AVX3_SPR|HWY_AVX10_2|HWY_ALL_SVE")
if(TRAINER_SANITIZE)
  # Unoptimised, the kernels would take hours. And they are slow to build, so only what can run here is.
  target_compile_options(trainer_simd PRIVATE -O1 -Wno-pass-failed)
  file(READ /proc/cpuinfo processor)
  if(NOT processor MATCHES avx512f)
    string(APPEND unused_targets "|HWY_AVX3|HWY_AVX3_ZEN4")
  endif()
endif()
if(TRAINER_SANITIZE MATCHES fuzzer)
  # No parser calls the kernels, and instrumenting them would take most of the build.
  target_compile_options(trainer_simd PRIVATE -fno-sanitize=all)
endif()
target_compile_options(trainer_simd PRIVATE -Wno-psabi)
set_source_files_properties(src/ops/simd/update.cpp PROPERTIES COMPILE_OPTIONS -fno-math-errno) # for sqrt
target_compile_definitions(trainer_simd PRIVATE "HWY_DISABLED_TARGETS=(${unused_targets})")
target_link_libraries(trainer_simd PRIVATE trainer_base c10 hwy::hwy OpenMP::OpenMP_CXX)

set(torch_parts device ops dist loss loader optim models task checkpoint onnx pretrained runtime resolve infer train tools)
if(TARGET torch_cuda)
  add_parts(trainer_lib "/ops/(cpu|simd)/|/pretrained/hub/|/onnxruntime/|_absent\\.cpp$" ${torch_parts})
  add_library(trainer_kernels STATIC src/ops/gpu/launch.cu)
  list(APPEND trainer_libraries trainer_kernels)
  target_include_directories(trainer_kernels PRIVATE include src)
  set_target_properties(trainer_kernels PROPERTIES CUDA_STANDARD 20)
  target_compile_options(trainer_kernels PRIVATE --expt-relaxed-constexpr -lineinfo
    -Xptxas=--warn-on-spills,--warn-on-local-memory-usage$<$<BOOL:${TRAINER_WERROR}>:,--warning-as-error>)
  target_link_libraries(trainer_kernels PRIVATE torch)
  target_link_libraries(trainer_lib PRIVATE trainer_kernels)
  # pip keeps the headers of NCCL and of CUDA's libraries in packages beside torch. Its NCCL comes
  # before any other, since the size of NCCL's options changes with the version.
  if(EXISTS "${TORCH_INSTALL_PREFIX}/../nvidia/nccl/include/nccl.h")
    target_include_directories(trainer_lib SYSTEM BEFORE PRIVATE "${TORCH_INSTALL_PREFIX}/../nvidia/nccl/include")
  endif()
  file(GLOB pip_headers "${TORCH_INSTALL_PREFIX}/../nvidia/*/include")
  list(TRANSFORM pip_headers PREPEND "-idirafter")
  target_compile_options(trainer_lib PRIVATE ${pip_headers})
else()
  add_parts(trainer_lib "/ops/(cpu|simd)/|/pretrained/hub/|/onnxruntime/|/(cuda|nccl|session_absent)\\.cpp$" ${torch_parts})
endif()
add_optional_part(trainer_lib TRAINER_ONNX_RUNTIME onnxruntime::onnxruntime onnx/onnxruntime onnx/session_absent.cpp)
target_link_libraries(trainer_lib PUBLIC trainer_base torch OpenMP::OpenMP_CXX
  PRIVATE trainer_simd)
# pip's LibTorch exports a copy of std::filesystem whose remove_all crashes, so the real one goes first.
target_link_options(trainer_lib INTERFACE "LINKER:--push-state,--no-as-needed,-lstdc++,--pop-state")
target_precompile_headers(trainer_lib PRIVATE src/precompiled.h)
if(NOT EXISTS "${TORCH_INSTALL_PREFIX}/include/gloo/context.h")
  set_source_files_properties(src/dist/gloo.cpp PROPERTIES
    INCLUDE_DIRECTORIES "${PROJECT_SOURCE_DIR}/src/dist/gloo_declarations")
endif()

add_parts(trainer_cli "^$" cli)
target_compile_options(trainer_cli PRIVATE -O0) # nothing here is hot, and CLI11 is slow to optimise
target_compile_definitions(trainer_cli PRIVATE TRAINER_VERSION="${PROJECT_VERSION}")
target_include_directories(trainer_cli SYSTEM PRIVATE $<TARGET_PROPERTY:CLI11::CLI11,INTERFACE_INCLUDE_DIRECTORIES>)
target_link_libraries(trainer_cli PUBLIC trainer_lib)

add_executable(trainer src/main.cpp)
target_link_libraries(trainer PRIVATE trainer_cli)

include(cmake/install.cmake)

if(TRAINER_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
