# These need only the journal.
add_library(store_kit STATIC kit.c cluster.c files.c model.c)
target_link_libraries(store_kit PUBLIC pawl_journal PkgConfig::CMOCKA)
set_property(SOURCE cluster.c PROPERTY COMPILE_DEFINITIONS PAWL_PYTHON="${PAWL_PYTHON}"
             PAWL_CLUSTER_SCRIPT="${PROJECT_SOURCE_DIR}/tests/postgres/cluster.py")

file(GLOB programs CONFIGURE_DEPENDS test_*.c)
foreach(program IN LISTS programs)
  pawl_test_name(name ${program})
  add_executable(${name} ${program})
  target_link_libraries(${name} PRIVATE store_kit)
  add_test(NAME ${name} COMMAND ${name})
  set_tests_properties(${name} PROPERTIES TIMEOUT 300 ENVIRONMENT "${environment}")
endforeach()
target_link_libraries(store_faults PRIVATE failing_allocator)
