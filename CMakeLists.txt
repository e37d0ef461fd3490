cmake_minimum_required(VERSION 3.20)
project(pawl VERSION 0.1.0 DESCRIPTION "Durable workflows for AI agents" LANGUAGES C)

option(PAWL_TESTS "Build the tests and examples" ON)
option(PAWL_WERROR "Treat warnings as errors" OFF)
set(PAWL_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "" FORCE)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

add_compile_definitions(_GNU_SOURCE)
add_compile_options(-Wall -Wextra -Wshadow -Wconversion -Wformat=2 -Wvla -Wno-missing-field-initializers
                    -fstack-clash-protection)
if(PAWL_WERROR)
  add_compile_options(-Werror)
endif()
if(PAWL_SANITIZE)
  add_compile_options(-fsanitize=${PAWL_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${PAWL_SANITIZE})
endif()

find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)

# One object library a folder, from all the C files below it.
function(pawl_layer name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
  list(FILTER sources EXCLUDE REGEX "/main\\.c$")
  add_library(${name} OBJECT ${sources})
  target_include_directories(${name} PUBLIC ${PROJECT_SOURCE_DIR})
  target_link_libraries(${name} PUBLIC ${ARGN})
endfunction()

add_subdirectory(journal)
add_subdirectory(engine)
add_subdirectory(sdk)
add_subdirectory(workers)

# Every symbol, hidden ones too, for the program and the tests.
add_library(pawl_internal STATIC)
target_link_libraries(pawl_internal PUBLIC pawl_journal pawl_engine pawl_sdk pawl_workers)

if(PAWL_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
