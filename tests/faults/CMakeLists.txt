add_library(failing_allocator OBJECT allocator.c)
target_include_directories(failing_allocator PRIVATE ${PROJECT_SOURCE_DIR})
target_link_options(failing_allocator INTERFACE
  LINKER:--wrap=malloc,--wrap=calloc,--wrap=realloc,--undefined=__wrap_malloc)

# As in any other folder, but with the calls wrapped through which a test injects faults and hurries time.
file(GLOB programs CONFIGURE_DEPENDS test_*.c)
if(NOT PAWL_SERVER)
  list(FILTER programs EXCLUDE REGEX "/test_server\\.c$")
endif()
pawl_cmocka_tests(faults "${programs}" "faults.c;hurry.c;ledger.c;trial.c")
target_compile_definitions(faults_support PUBLIC SOURCE_DIR="${PROJECT_SOURCE_DIR}")
target_link_libraries(faults_support PUBLIC failing_allocator)
target_link_options(faults_support INTERFACE
  LINKER:--wrap=runs_open,--wrap=clock_now_ms,--wrap=uv_timer_start,--undefined=__wrap_clock_now_ms)
target_link_options(faults_watchdog PRIVATE LINKER:--wrap=sem_clockwait)
