/* Carries out the legs of skills' calls, which sdk/agent/tools/skill.h describes, on a libuv loop. Use it on
 * the loop's thread only. A failure has the code "skill", "timeout", "limit" or "cancelled". */
#pragma once

#include "engine/base/effect.h"

#include <uv.h>

/* The processes that wait for an answer, oldest first. Zeroed, it is empty. */
typedef struct {
    list kept;
} skills;

void skills_start(skills *all, uv_loop_t *loop, effect *e);
/* Every effect must have finished. The loop must run once more to free what is left. */
void skills_close(skills *all);
