/* Scopes that run again and again: loops, a model's rounds, and checkpoints. */
#pragma once

#include "engine/scope/nest.h"

/* Makes calls of `kind` that pass a state along until one halts or fails. They must be all of the calls of
 * `c`: a resume skips to the last. */
val repeat_until_halt(scope *c, call_kind kind, scope_fn fn, void *data, val state);
val repeat_loop(scope *c, const char *name, scope_fn fn, val state);

val repeat_checkpoint(scope *c, const char *name, scope_fn fn, val input, int64_t max_restores,
                      bool repeat_once);
val repeat_restore(scope *c, const char *name, val input);
