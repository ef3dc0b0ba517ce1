cmake_minimum_required(VERSION 3.25)
project(own_model LANGUAGES CXX)

find_package(trainer 0.1 REQUIRED)
add_executable(own_trainer main.cpp)
target_link_libraries(own_trainer PRIVATE trainer::trainer)
