/* Carries out EFFECT_MODEL on a libuv loop, with the provider that its settings name. One call is one
 * attempt: retries are the engine's, so that they survive a restart. Use it on the loop's thread only. */
#pragma once

#include "engine/effect.h"

#include <uv.h>

typedef struct models models;

/* Cheap: libcurl is set up at the first request. NULL if out of memory. */
models *models_open(uv_loop_t *loop);
void models_start(models *m, effect *e);
/* Every effect must have finished. The loop must run once more to free what is left. */
void models_close(models *m);
