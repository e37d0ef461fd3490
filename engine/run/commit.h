/* One cycle of a run: let its scopes run, decide whether it stays in memory, and act on what was written.
 * This is the one place where a run's status changes. */
#pragma once

#include "engine/run/run.h"

/* True if `r->op` must now be written. `timer_ms` is when the run wants another cycle; 0 for never. */
bool commit_prepare(run *r, int64_t *timer_ms);
/* Makes `r->op` without running any scope. */
void commit_prepare_as_is(run *r, run_status status);
/* After `r->op` gave STORE_OK or STORE_CONFLICT. False if the run has been given up. */
bool commit_landed(run *r);
