/* Carries out EFFECT_MODEL on a libuv loop, with the provider that its settings name. One call is one
 * attempt: retries are the engine's, so that they survive a restart. Use it on the loop's thread only. */
#pragma once

#include "engine/base/effect.h"

#include <uv.h>

typedef struct models models;

/* Runs a custom client, which may block: gives `body` to step_perform on another thread, and then calls its
 * `finished` on the loop's. */
typedef struct {
    void (*run)(void *data, effect *body);
    void *data;
} body_runner;

/* Cheap: libcurl is set up at the first request. NULL if out of memory. */
models *models_open(uv_loop_t *loop, body_runner runner);
void models_start(models *m, effect *e);
/* Every effect and body must have finished. The loop must run once more to free what is left. */
void models_close(models *m);
