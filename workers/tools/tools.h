/* Carries out EFFECT_COMMAND on a libuv loop, in the way that its input calls for. Use it on the loop's
 * thread only. */
#pragma once

#include "engine/base/effect.h"

#include <uv.h>

typedef struct tools tools;

tools *tools_open(uv_loop_t *loop); /* NULL if out of memory */
void tools_start(tools *t, effect *e);
/* The family of runs under `root` has left memory. */
void tools_release(tools *t, const char *root, bool ended);
/* Every effect must have finished. The loop must then run to its end, to free what is left. It takes NULL. */
void tools_close(tools *t);
