/* libFuzzer's entry. PAWL_FUZZ_TARGET names the target; scripts/fuzz sets it. */
#include "tests/fuzz/fuzz.h"

#include <stdio.h>
#include <stdlib.h>

static fuzz_target *target;

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
    (void)argc, (void)argv;
    const char *name = getenv("PAWL_FUZZ_TARGET");
    target = fuzz_find(name ? name : "");
    if (target)
        return 0;
    fputs("Set PAWL_FUZZ_TARGET to one of:", stderr);
    for (size_t i = 0; fuzz_name(i); i++)
        fprintf(stderr, " %s", fuzz_name(i));
    fputs("\n", stderr);
    exit(2);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    fuzz_run(target, (slice){(const char *)data, size});
    return 0;
}
