# Tests are found by name, in any folder here:
#   FOLDER/test_NAME.c    a cmocka program, which may use Pawl's internals
#   FOLDER/test_NAME.py   a pytest file, which finds what was built under $PAWL_BUILD
# Either is the test FOLDER_NAME. A folder's other C files are linked into its cmocka programs; where it has
# none, each is a program or plugin of its own, as in examples/.

pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)
set(PAWL_PYTHON /usr/bin/python3 CACHE FILEPATH "A Python that has pytest")
set(PAWL_TEST_DATA "${PROJECT_SOURCE_DIR}/../shared/data" CACHE PATH
    "Folder with public JSON test suites; the tests that read them skip without it")

set(environment PAWL_BUILD=${PROJECT_BINARY_DIR} PAWL_TEST_DATA=${PAWL_TEST_DATA}
                PAWL_SANITIZE=${PAWL_SANITIZE} PYTHONDONTWRITEBYTECODE=1)

# Optimising the tests' own code under a sanitizer takes longer than it saves.
if(PAWL_SANITIZE)
  add_compile_options(-O0)
endif()

function(pawl_test_name result file)
  string(REGEX REPLACE "^.*/([^/]+)/test_([^/]+)\\.[a-z]+$" "\\1_\\2" name ${file})
  set(${result} ${name} PARENT_SCOPE)
endfunction()

function(pawl_cmocka_tests folder programs support)
  set(libraries pawl_internal PkgConfig::CMOCKA)
  if(support)
    add_library(${folder}_support STATIC ${support})
    target_link_libraries(${folder}_support PUBLIC ${libraries})
    set(libraries ${folder}_support)
  endif()
  foreach(program IN LISTS programs)
    pawl_test_name(name ${program})
    add_executable(${name} ${program})
    target_link_libraries(${name} PRIVATE ${libraries})
    add_test(NAME ${name} COMMAND ${name})
    set_tests_properties(${name} PROPERTIES TIMEOUT 300 ENVIRONMENT "${environment}")
  endforeach()
endfunction()

file(GLOB sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */*.c */*.cpp)
list(TRANSFORM sources REPLACE "/.*" "" OUTPUT_VARIABLE folders)
list(REMOVE_DUPLICATES folders)
foreach(folder IN LISTS folders)
  file(GLOB programs ${folder}/test_*.c)
  file(GLOB others ${folder}/*.c ${folder}/*.cpp)
  list(FILTER others EXCLUDE REGEX "/test_[^/]*$")
  if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/${folder}/CMakeLists.txt)
    add_subdirectory(${folder})
  elseif(programs)
    pawl_cmocka_tests(${folder} "${programs}" "${others}")
  else()
    set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/${folder})
    set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/${folder})
    pawl_user_programs(${folder} ${others})
    unset(CMAKE_RUNTIME_OUTPUT_DIRECTORY)
    unset(CMAKE_LIBRARY_OUTPUT_DIRECTORY)
  endif()
endforeach()

file(GLOB scripts CONFIGURE_DEPENDS */test_*.py)
if(NOT PAWL_SERVER)
  list(FILTER scripts EXCLUDE REGEX "/test_(server|console)[^/]*$")
endif()
foreach(script IN LISTS scripts)
  pawl_test_name(name ${script})
  add_test(NAME ${name} COMMAND ${PAWL_PYTHON} -m pytest -q -ra -p no:cacheprovider ${script})
  # The cost starts these, the slowest, first.
  set_tests_properties(${name} PROPERTIES TIMEOUT 600 COST 10 ENVIRONMENT "${environment}")
endforeach()

# Each public header compiles alone, as strict C11 and as strict C++17.
set(include ${PROJECT_SOURCE_DIR}/sdk/include)
file(GLOB headers CONFIGURE_DEPENDS RELATIVE ${include} ${include}/pawl/*.h)
add_library(header_check OBJECT)
foreach(header IN LISTS headers)
  foreach(language c cpp)
    file(CONFIGURE OUTPUT headers/${header}.${language} CONTENT "#include <${header}>\n")
    target_sources(header_check PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/headers/${header}.${language})
  endforeach()
endforeach()
target_include_directories(header_check PRIVATE ${include})
target_compile_options(header_check PRIVATE -pedantic-errors -Werror)
set_target_properties(header_check PROPERTIES C_EXTENSIONS OFF CXX_EXTENSIONS OFF EXPORT_COMPILE_COMMANDS OFF)
