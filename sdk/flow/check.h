/* Checks, as their records hold them: the input is the list below, and the result is what the function gave.
 */
#pragma once

#include "engine/run/world.h"

enum { CHECK_HOOK, CHECK_DIGEST, CHECK_DETERMINISTIC, CHECK_HANDLER };

/* {"decision", "reason"?, "matches"?, "label"?} for any result. What is not plainly an allow is a block. */
val check_verdict(arena *a, val result);
/* pawl_check for one that asks a model, which a cancel must be able to stop. */
val check_with_model(scope *c, const char *name, scope_fn fn, val subject);
