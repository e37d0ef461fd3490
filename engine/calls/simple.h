/* The calls that need no effect and no scope: facts, sleep and signals. */
#pragma once

#include "engine/scope/call.h"

val simple_now(scope *c);
val simple_random(scope *c, int64_t below);
val simple_uuid(scope *c);
bool simple_patched(scope *c, const char *name);

val simple_sleep(scope *c, int64_t duration_ms);
val simple_receive(scope *c, const char *name, int64_t timeout_ms);
val simple_send(scope *c, const char *run, const char *name, val value);
