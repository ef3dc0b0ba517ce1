cmake_minimum_required(VERSION 3.25)
project(trainer VERSION 0.1.0 LANGUAGES C CXX)

option(TRAINER_TESTS "Offer the target trainer_tests" ON)
option(TRAINER_FUZZ "Build with ASan and UBSan, and offer the libFuzzer target trainer_fuzz" OFF)
option(TRAINER_VIDEO "Read video files, if FFmpeg is found" ON)
option(TRAINER_UNITY "Compile each part as one unit, which halves a full build and its lint" ON)
option(TRAINER_WERROR "Treat compiler warnings as errors" OFF)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()

# CUDA must be enabled before LibTorch is found. A CUDA build of LibTorch makes this a CUDA build.
if(CMAKE_CUDA_COMPILER)
  enable_language(CUDA)
endif()
if(NOT DEFINED TORCH_CUDA_ARCH_LIST AND NOT DEFINED ENV{TORCH_CUDA_ARCH_LIST})
  set(TORCH_CUDA_ARCH_LIST "7.5;8.0;9.0;10.0;12.0+PTX")
endif()
set(chosen_cuda_host "${CMAKE_CUDA_HOST_COMPILER}")
find_package(Torch 2.10 REQUIRED)
# LibTorch makes clang nvcc's host compiler, even if it is too new for that.
set(CMAKE_CUDA_HOST_COMPILER "${chosen_cuda_host}")
find_package(CLI11 2 REQUIRED)
find_package(CURL 7.85 REQUIRED)
find_package(JPEG REQUIRED)
find_package(OpenCV 4 REQUIRED COMPONENTS core imgcodecs)
find_package(OpenMP REQUIRED COMPONENTS CXX)
find_package(OpenSSL 3 REQUIRED COMPONENTS Crypto)
find_package(Threads REQUIRED)
find_package(ZLIB REQUIRED)
find_package(nlohmann_json 3.12 REQUIRED)
find_package(spdlog REQUIRED)
find_package(yaml-cpp 0.8 REQUIRED)

find_package(PkgConfig)
if(TRAINER_VIDEO AND PkgConfig_FOUND)
  pkg_check_modules(FFmpeg IMPORTED_TARGET libavformat>=60.16 libavcodec libavutil libswscale)
endif()

# No fused multiply-add unless written: pixels and random numbers are the same on every machine.
set(cxx_options -Wall -Wextra -Wshadow -ffp-contract=off $<$<BOOL:${TRAINER_WERROR}>:-Werror>)
if(CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
  # The first matches the symbol names of a LibTorch built by GCC; the second lets ccache work.
  list(APPEND cxx_options -fclang-abi-compat=17 "SHELL:-Xclang -fno-pch-timestamp")
endif()
add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:${cxx_options}>")

if(TRAINER_FUZZ)
  add_compile_options(-fsanitize=address,undefined,fuzzer-no-link -fno-sanitize-recover=all -g1)
  add_link_options(-fsanitize=address,undefined)
endif()

# A target's sources from one folder become one unit, so that the large headers are read once.
function(unite_by_folder target)
  get_target_property(sources ${target} SOURCES)
  list(FILTER sources EXCLUDE REGEX "/(cuda|nccl|gloo|paths)\\.cpp$")
  foreach(source IN LISTS sources)
    cmake_path(GET source PARENT_PATH folder)
    cmake_path(GET folder FILENAME group)
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
  endforeach()
  set_target_properties(${target} PROPERTIES
    UNITY_BUILD ${TRAINER_UNITY} UNITY_BUILD_MODE GROUP UNITY_BUILD_RELOCATABLE ON)
endfunction()

function(glob_parts result)
  list(TRANSFORM ARGN REPLACE "(.+)" "src/\\1/*.cpp")
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${ARGN})
  set(${result} ${sources} PARENT_SCOPE)
endfunction()

# The parts that need no LibTorch, and so compile quickly.
glob_parts(base_sources core config media augment report hub)
if(TRAINER_VIDEO AND FFmpeg_FOUND)
  list(FILTER base_sources EXCLUDE REGEX "/video_absent\\.cpp$")
  add_library(trainer_base STATIC ${base_sources})
  target_link_libraries(trainer_base PRIVATE PkgConfig::FFmpeg)
else()
  message(WARNING "Building without FFmpeg, and so without video files")
  list(FILTER base_sources EXCLUDE REGEX "/media/ffmpeg/")
  add_library(trainer_base STATIC ${base_sources})
endif()
target_include_directories(trainer_base PUBLIC include PRIVATE src)
target_link_libraries(trainer_base
  PUBLIC nlohmann_json::nlohmann_json spdlog::spdlog Threads::Threads
  PRIVATE CURL::libcurl JPEG::JPEG OpenSSL::Crypto opencv_core opencv_imgcodecs yaml-cpp::yaml-cpp
          ZLIB::ZLIB)

# CPU kernels, which the program calls only on processors that have these instructions. The library
# is linked last, so that no other code gets an inline function from it.
glob_parts(simd_sources ops/simd)
add_library(trainer_simd STATIC ${simd_sources})
target_include_directories(trainer_simd PRIVATE include src)
target_compile_options(trainer_simd PRIVATE -ffp-contract=fast -Wno-psabi)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
  target_compile_options(trainer_simd PRIVATE -mavx2 -mfma)
endif()
target_link_libraries(trainer_simd PRIVATE OpenMP::OpenMP_CXX)

glob_parts(torch_sources device ops dist data loss optim models checkpoint engine)
list(REMOVE_ITEM torch_sources ${simd_sources})
if(TARGET torch_cuda)
  list(FILTER torch_sources EXCLUDE REGEX "_absent\\.cpp$")
else()
  list(FILTER torch_sources EXCLUDE REGEX "/(cuda|nccl)\\.cpp$")
endif()
add_library(trainer_lib STATIC ${torch_sources})
target_include_directories(trainer_lib PRIVATE src)
target_link_libraries(trainer_lib PUBLIC trainer_base torch OpenMP::OpenMP_CXX PRIVATE trainer_simd)
target_precompile_headers(trainer_lib PRIVATE src/precompiled.h)
if(NOT EXISTS "${TORCH_INSTALL_PREFIX}/include/gloo/context.h")
  set_source_files_properties(src/dist/gloo.cpp PROPERTIES
    INCLUDE_DIRECTORIES "${PROJECT_SOURCE_DIR}/src/dist/gloo_declarations")
endif()

if(TARGET torch_cuda)
  file(GLOB kernel_sources CONFIGURE_DEPENDS src/ops/*.cu)
  add_library(trainer_kernels STATIC ${kernel_sources})
  target_include_directories(trainer_kernels PRIVATE include src)
  target_compile_options(trainer_kernels PRIVATE --expt-relaxed-constexpr)
  target_link_libraries(trainer_kernels PRIVATE torch)
  target_compile_definitions(trainer_kernels PUBLIC TRAINER_CUDA)
  target_link_libraries(trainer_lib PRIVATE trainer_kernels)
endif()

glob_parts(cli_sources cli)
add_executable(trainer ${cli_sources})
target_include_directories(trainer PRIVATE src)
target_compile_options(trainer PRIVATE -O0) # nothing here is hot, and CLI11 is slow to optimise
target_compile_definitions(trainer PRIVATE TRAINER_VERSION="${PROJECT_VERSION}")
target_link_libraries(trainer PRIVATE trainer_lib CLI11::CLI11)

foreach(target trainer_base trainer_simd trainer_lib trainer)
  unite_by_folder(${target})
endforeach()

if(TRAINER_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
