pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)

# Each FOLDER/test_*.c is a cmocka program. The folder's other C files are linked into all of them.
function(pawl_cmocka_folder folder)
  file(GLOB programs CONFIGURE_DEPENDS ${folder}/test_*.c)
  file(GLOB support CONFIGURE_DEPENDS ${folder}/*.c)
  list(FILTER support EXCLUDE REGEX "/test_[^/]*$")
  set(libraries pawl_internal PkgConfig::CMOCKA)
  if(support)
    add_library(${folder}_support STATIC ${support})
    target_link_libraries(${folder}_support PUBLIC ${libraries})
    set(libraries ${folder}_support)
  endif()
  foreach(program IN LISTS programs)
    get_filename_component(name ${program} NAME_WE)
    string(REGEX REPLACE "^test" ${folder} name ${name})
    add_executable(${name} ${program})
    target_link_libraries(${name} PRIVATE ${libraries})
    add_test(NAME ${name} COMMAND ${name})
    set_tests_properties(${name} PROPERTIES TIMEOUT 300 ENVIRONMENT "PAWL_TEST_DATA=${PAWL_TEST_DATA}")
  endforeach()
endfunction()

set(PAWL_TEST_DATA "${PROJECT_SOURCE_DIR}/../shared/data" CACHE PATH
    "Folder with public JSON test suites; the tests that read them skip without it")

foreach(folder unit store workflow workers)
  pawl_cmocka_folder(${folder})
endforeach()
