/* Whether a run can have these settings. Each function returns NULL, or an "invalid" failure. */
#pragma once

#include "engine/value/value.h"

val settings_check(arena *a, val settings);
/* The setting "queue": {"name", "limit"}. engine/scope/queue.h has what a run does with it. */
val queue_check(arena *a, val queue);
