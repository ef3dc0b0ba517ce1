cmake_minimum_required(VERSION 3.25)
project(released LANGUAGES CXX)

find_package(trainer 0.1 REQUIRED)

add_executable(pins pins.cpp)
target_link_libraries(pins PRIVATE trainer::trainer)
