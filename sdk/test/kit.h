/* The simulated host behind <pawl/test.h>. It moves in ticks, each of which is one commit, one effect carried
 * out or one effect delivered, and a planned fault strikes at a numbered position between them. */
#pragma once

#include "sdk/host/host.h"

#include <pawl/test.h>

typedef enum { FAULT_NONE, FAULT_CRASH, FAULT_EVICTION } fault_kind;

typedef struct {
    pawl_host host;
    pawl_test_opts opts; /* its values live in `arena` */
    arena arena;
    int64_t now_ms;
    uint64_t random;
    list launched, performed; /* of effect; a performed one's `executor` says when it is due */
    bool pumping;
    val used_answers; /* an object, by index */

    fault_kind fault;
    uint64_t fault_at, position;
    map once_results;   /* by idempotency key: what each `once` effect that succeeded returned */
    const char *twice;  /* the name of one that was carried out again after that */
    bool resolves_lost; /* pawl_test_wait resolves what a crash left in doubt */
} kit;

kit *kit_of(pawl_host *h); /* NULL for any other host */
/* Lets time pass to the next thing that is due, and does all that can be done then. False if there is none.
 */
bool kit_skip_ahead(kit *k);
