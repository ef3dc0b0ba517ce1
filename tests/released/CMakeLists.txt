cmake_minimum_required(VERSION 3.25)
project(released LANGUAGES CXX)

find_package(trainer 0.1 REQUIRED)

file(STRINGS headers.txt headers)
list(TRANSFORM headers REPLACE "(.+)" "#include <trainer/\\1>\n")
list(JOIN headers "" includes)
file(CONFIGURE OUTPUT released_headers.h CONTENT "${includes}")

add_executable(pins pins.cpp)
target_compile_options(pins PRIVATE -include ${CMAKE_CURRENT_BINARY_DIR}/released_headers.h)
target_link_libraries(pins PRIVATE trainer::trainer)
