cmake_minimum_required(VERSION 3.21)
project(assistant LANGUAGES CXX)

find_package(pawl 1.0 REQUIRED)

add_executable(assistant main.cpp)
set_target_properties(assistant PROPERTIES CXX_STANDARD 17 CXX_STANDARD_REQUIRED ON CXX_EXTENSIONS OFF)
target_compile_options(assistant PRIVATE -Wall -Wextra -pedantic)
target_link_libraries(assistant PRIVATE pawl::pawl)
