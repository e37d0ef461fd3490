/* Runs that run out of memory. Such a run goes back to the store as it is on disk, and rests: for a second,
 * and twice as long each time that it runs out again with no progress between. In the end it is quarantined.
 *
 * A command queues a run that rests. It then records what came and goes back, without running its code. */
#pragma once

#include "engine/run/run.h"

/* For a run whose records are loaded and whose inbox is read, before its scopes are started. */
void shortage_judge(run *r);
/* Both fill in the status and detail of the run's commit. The first is for a dropped run with an empty batch,
 * and leaves the commit alone if the run was dropped for another cause, or if even this takes too much. */
void shortage_plan_drop(run *r);
void shortage_plan_rest(run *r);
