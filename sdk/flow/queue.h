/* The setting "queue": {"name", "limit"}. engine/scope/queue.h has what a run does with it. */
#pragma once

#include "engine/value/value.h"

val queue_check(arena *a, val queue); /* NULL, or an "invalid" failure */
