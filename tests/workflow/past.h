/* Reading a run's history and its pending requests, in tests. What is not found fails the test. */
#pragma once

#include "tests/workflow/rig.h"

/* The entries of pawl_history that were not dropped: those of one kind, or with NULL all. */
pawl_val past_calls(pawl_host *host, const char *run, const char *kind);
/* The position of the first of them of this kind whose input is json(input); NULL is any input. */
int64_t past_position(pawl_host *host, const char *run, const char *kind, const char *input);
/* One member of each object in a list. */
pawl_val each_member(pawl_val objects, const char *key);

/* The only request that the run and its children have pending. */
pawl_val sole_request(pawl_host *host, const char *run);
/* Decides that request, and gives the run's report from pawl_test_wait. `value` may be NULL. */
pawl_val decide_sole(pawl_host *host, const char *run, bool approve, pawl_val value);
