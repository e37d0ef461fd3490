/* Finding the run that crashes its process. A run that has lost two owners with no progress between is a
 * suspect, and until it makes some, its code runs only while it is alone on the stand:
 *
 *  1. The other runs begin nothing new, and record what their step bodies bring.
 *  2. The suspect commits a mark: the count of crashes that it will have if this process dies now.
 *  3. Its scopes and step bodies run, and nobody else's. The commit that follows them takes the mark off.
 *
 * A run that is claimed with the count that its mark foretold is quarantined. */
#pragma once

#include "engine/run/run.h"

/* For a run whose records are loaded, and whose scopes are not yet started. */
void trial_judge(run *r, const run_info *info, const run_detail *detail);

typedef enum {
    TRIAL_GO,   /* its scopes may run */
    TRIAL_HOLD, /* not now; the stage keeps it, if it has anything to do */
    TRIAL_MARK  /* it must commit its mark first */
} trial_ruling;

trial_ruling trial_admit(run *r);
/* After its scopes have run: takes the mark off, unless step bodies are still to come. */
void trial_review(run *r);
/* Once its commit has landed, or before it is freed. True if the others may now go on. */
bool trial_adjourn(run *r, bool leaving);
/* Calls the suspect once the stage is quiet. Returns when to look again, or 0. */
int64_t trial_call(stage *s, int64_t now_ms);
