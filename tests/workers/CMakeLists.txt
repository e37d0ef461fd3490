# As in any other folder, but the allocator is wrapped so that a test can make it fail.
file(GLOB programs CONFIGURE_DEPENDS test_*.c)
pawl_cmocka_tests(workers "${programs}" "harness.c;canned.c")
target_link_libraries(workers_support PUBLIC failing_allocator)
