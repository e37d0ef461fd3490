/* The clean environment that a tool's program gets. */
#pragma once

#include "engine/base/effect.h"
#include "journal/base/problem.h"
#include "workers/base/secrets.h"

/* A few harmless variables of ours, then the input's "env" and "pass_env", then PAWL_RUN, PAWL_ATTEMPT and
 * PAWL_IDEMPOTENCY_KEY if the effect has a key; the later of two with one name wins. Values that "pass_env"
 * and "hide" name are added to `hidden`. Returns an array in `a` that ends with NULL, or NULL with `why` set.
 */
char **environment_for(arena *a, const effect *e, secrets *hidden, problem *why);
