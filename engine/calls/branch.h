/* Scopes that run side by side: the branches of a fork or race, and the tool calls of a model's reply. */
#pragma once

#include "engine/scope/nest.h"

/* Waits until the scope may start one more call, with at most `parallel` at work (0 for the most). */
void branch_wait_for_room(scope *c, size_t parallel);

val branch_fork(scope *c, const char *name, scope_fn fn, val items, size_t parallel, bool keep_failures);
val branch_race(scope *c, const char *name, scope_fn fn, val items, size_t parallel);
