/* Which handlers, openers, checks and tools a turn has, and in what order. */
#pragma once

#include "engine/value/value.h"

#include <pawl/host.h>

/* {"handlers", "openers", "checks", "tools"}: lists in which each has a "name" and an "origin" ("file",
 * "built-in", "program" or a plugin's path). A handler or opener has "enabled", and "moved_by" or
 * "switched_by" if a key of the agent file did that. "tools" holds only those that are written in C. Fails
 * with "invalid", whose data is the path of what is wrong in the agent's definition, if it is there. */
val pipeline_resolve(arena *a, val settings, val extensions);
/* The same for a turn on this host, in the current frame. It loads the plugins that the agent names. */
val pipeline_of(pawl_host *h, val settings);
/* Just the checks, which even a turn that cannot be resolved has. */
val pipeline_checks(arena *a, val agent, val extensions);
/* NULL if each tool that a handler, opener or check names is among `tools`; else it fails as pipeline_resolve
 * does. A check on a misspelt tool would never run. */
val pipeline_check_tools(arena *a, val agent, val tools);
/* The index in such a list, or its length if none has the name. */
size_t pipeline_find(val items, const char *name);
