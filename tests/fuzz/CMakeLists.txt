# The targets are a test in every build. In one that counts coverage they also make the program `fuzz`.
file(GLOB targets CONFIGURE_DEPENDS *.c)
list(FILTER targets EXCLUDE REGEX "/test_[^/]*$")
pawl_cmocka_tests(fuzz ${CMAKE_CURRENT_SOURCE_DIR}/test_inputs.c "${targets}")
target_link_options(fuzz_support INTERFACE LINKER:--wrap=textfile_read,--undefined=__wrap_textfile_read)
set_tests_properties(fuzz_inputs PROPERTIES WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})

if(CMAKE_C_FLAGS MATCHES "-fsanitize=fuzzer-no-link|-fsanitize-coverage=inline-8bit-counters")
  add_executable(fuzz libfuzzer.c)
  target_link_libraries(fuzz PRIVATE fuzz_support -fsanitize=fuzzer)
endif()
