/* The setting "agent", whose form sdk/agent/agent.h gives. A program may make or edit it, and a key that
 * nothing reads would turn off a guard or an approval in silence. */
#pragma once

#include "engine/value/value.h"

#include <pawl/agent.h>

extern const char *const HOOK_NAMES[PAWL_PRE_RESPONSE + 1];
extern const char *const TOOL_EFFECTS[3];

/* NULL, or an "invalid" failure. It looks at keys, hooks and effects; other values are their readers'. */
val agent_setting_check(arena *a, val agent);
