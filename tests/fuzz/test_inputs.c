/* Gives each fuzz target its saved inputs: the seeds, and all that once made it fail. */
#include "journal/kv/kv.h"
#include "tests/fuzz/fuzz.h"
#include "tests/unit/unit.h"

#include <glob.h>
#include <stdio.h>

static void run_file(fuzz_target *target, const char *path)
{
    static char bytes[64 * 1024];
    FILE *file = fopen(path, "rb");
    assert_non_null(file);
    size_t len = fread(bytes, 1, sizeof bytes, file);
    assert_true(feof(file));
    fclose(file);
    print_message("%s\n", path);
    fflush(stdout);
    fuzz_run(target, (slice){bytes, len});
}

static void every_target_has_inputs_and_passes_them(void **state)
{
    (void)state;
    for (size_t i = 0; fuzz_name(i); i++) {
        char pattern[64];
        glob_t found;
        snprintf(pattern, sizeof pattern, "inputs/%s/*", fuzz_name(i));
        if (glob(pattern, 0, NULL, &found) != 0)
            fail_msg("there is no %s", pattern);
        fuzz_run(fuzz_find(fuzz_name(i)), slice_of(""));
        for (size_t j = 0; j < found.gl_pathc; j++)
            run_file(fuzz_find(fuzz_name(i)), found.gl_pathv[j]);
        globfree(&found);
    }
}

/* A saved input would miss its byte once the format had changed. */
static void verifying_finds_each_forged_byte_of_a_head_that_a_read_refuses(void **state)
{
    (void)state;
    for (int at = 0; at < 200; at++)
        fuzz_run(fuzz_store, (slice){(char[]){TABLE_HOT, 0, (char)at, 0, 1, 5}, 6});
}

/* The last value of that table is the newest entry, whose records share a tail. */
static void verifying_finds_each_forged_byte_of_a_log_entry_that_a_read_refuses(void **state)
{
    (void)state;
    for (int at = 0; at < 200; at++)
        fuzz_run(fuzz_store, (slice){(char[]){TABLE_HOT, 15, (char)at, 0, 1, 0x7F}, 6});
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_target_has_inputs_and_passes_them),
        cmocka_unit_test(verifying_finds_each_forged_byte_of_a_head_that_a_read_refuses),
        cmocka_unit_test(verifying_finds_each_forged_byte_of_a_log_entry_that_a_read_refuses)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
