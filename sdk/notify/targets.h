/* The setting "notify" is a list of targets, each a command or a webhook, with the members that
 * docs/notifications.md gives. A run of NOTIFY_WORKFLOW sends its input to its setting "target". */
#pragma once

#include "engine/value/value.h"

#include <pawl/workflow.h>

#define NOTIFY_WORKFLOW "pawl.notify"

enum { NOTIFY_EVENT_COUNT = 6 };
extern const char *const NOTIFY_EVENTS[NOTIFY_EVENT_COUNT];

/* NULL, or an "invalid" failure. Its data, if it has any, is [the key at fault]. */
val notify_check_target(arena *a, val target);
val notify_check(arena *a, val targets);
pawl_val notify_workflow(pawl_ctx *c, pawl_val notification);
