/* The `skills:` of an agent file, which become tools in the form that sdk/agent/tools/skill.h gives. */
#pragma once

#include "workers/yaml/keys.h"

key_reader skills_read;
/* Moves the agent's "skills" to the end of its "tools", or fails if two of them share a name. */
val skills_join(arena *a, val agent, const node *root);
/* What a model would be told of the skill in `folder`. It fails only for what no agent file could mend. */
val skill_read_alone(arena *a, const char *folder);
