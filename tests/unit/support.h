/* What the unit tests share: an arena for each test, JSON in and out, seeded values, failing allocations. */
#pragma once

#include "engine/value/json.h"
#include "tests/unit/unit.h"

#include <string.h>

extern arena *const A; /* emptied after each UNIT_TEST */

int unit_teardown(void **state);
#define UNIT_TEST(test) cmocka_unit_test_teardown(test, unit_teardown)
#define UNUSED __attribute__((unused))
#define SLICE(literal) ((slice){literal, sizeof(literal) - 1})

val parsed(const char *json);                /* fails the test for bad JSON */
const char *double_quoted(const char *text); /* with " for each ' */
val loose(const char *json);                 /* written with single quotes */
const char *printed(val v);
val repacked(val v); /* packed and read back */
slice repeated(const char *piece, size_t count);
val nested(size_t depth); /* that many lists, one inside another */
void assert_failure(val v, const char *code, const char *part_of_message);

/* The .json files of a folder of the public test data, as an object of bytes by name. Skips if it is absent.
 */
val public_files(const char *folder);

/* Runs `work` on a stack as small as a scope's. It must not assert. */
void on_scope_stack(void (*work)(void *), void *context);

/* Calls `work` with its first allocation failing, then its second, until none does. It must return the
 * failure "memory" or what it returns when nothing fails, and leak nothing. */
void sweep_allocations(val (*work)(arena *a, val input), val input);

/* The same sequence from the same seed, everywhere. */
size_t random_below(uint64_t *seed, size_t bound);
uint64_t random_bits(uint64_t *seed);
val random_value(uint64_t *seed, size_t depth, bool json_only);
