# As in any other folder, but with the unit tests' support, which can make allocations fail.
file(GLOB programs CONFIGURE_DEPENDS test_*.c)
pawl_cmocka_tests(screen "${programs}" "samples.c;ordinary.c")
target_link_libraries(screen_support PUBLIC unit_support)
