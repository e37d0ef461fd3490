/* A new, empty working folder for a test. */
#pragma once

#include "tests/workflow/rig.h"

int scratch_begin(void **state);
int scratch_end(void **state);
/* Removes a file or a folder, with all that is in it, if it exists. */
void scratch_remove(const char *path);
#define SCRATCH_TEST(fn) cmocka_unit_test_setup_teardown(fn, scratch_begin, scratch_end)
