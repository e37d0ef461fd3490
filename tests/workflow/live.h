/* For tests of the real host. Each LIVE_TEST gets what a SCRATCH_TEST does, and a store in its folder. */
#pragma once

#include "tests/workflow/rig.h"

/* A host on the test's store, which is closed after the test unless live_close came first. */
pawl_host *live_open(pawl_setup_fn setup, bool on_demand);
void live_close(pawl_host *host);
/* pawl_wait, with a timeout that only a fault reaches. */
pawl_val live_wait(pawl_host *host, const char *run);

/* A tally that threads can wait on. Both tallies are 0 at the start of a test. */
typedef enum { ARRIVED, RELEASED, TALLY_COUNT } tally;

void tally_add(tally t);
bool tally_reaches(tally t, int count); /* false if it has not after a minute */

int live_begin(void **state);
int live_end(void **state);
#define LIVE_TEST(fn) cmocka_unit_test_setup_teardown(fn, live_begin, live_end)
