/* Undo steps. A scope gathers those of the calls that it has adopted. If it succeeds they pass to its caller,
 * and if it fails they run, last first, in a scope that no cancel reaches. Each is kept as
 * [call, name of the undo step, packed input]. */
#pragma once

#include "engine/scope/scope.h"

/* A list of one, for the END of a step. */
val undo_entry(arena *a, uint64_t call, const char *step, val input);
/* What the scope would hand on: NULL for nothing, or a failure if it is too large. */
val undo_list(scope *c);
/* Runs them, or goes on running them, because of `*failure`, which becomes the one on record.
 * Returns NULL, or a failure that names the undo steps that failed. */
val undo_run(scope *c, val *failure);
/* `failure`, with what undo_run returned added to its message. */
val undo_explain(scope *c, val failure, val undo_failure);
