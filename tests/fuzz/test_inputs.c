/* Gives each fuzz target its saved inputs: the seeds, and all that once made it fail. */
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

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(every_target_has_inputs_and_passes_them)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
