/* The screens that agents' definitions call for, kept so that each is compiled once. Any thread may use
 * these. */
#pragma once

#include "journal/base/list.h"
#include "sdk/screen/screen.h"

#include <pthread.h>

enum { BUILT_IN_CHECK_COUNT = 3 };
extern const char *const BUILT_IN_CHECKS[BUILT_IN_CHECK_COUNT];

/* A zeroed one is empty. */
typedef struct {
    pthread_mutex_t mutex;
    list entries; /* least recently used first */
} screen_cache;

/* These give checks as screen_new takes them, with secrets as the environment has them now. */
val screens_built_in(arena *a, val settings, size_t index);
val screens_pattern(arena *a, val written);
/* All the model-free response checks of a run's settings: what streams are held to, and outputs masked by. */
val screens_for_output(arena *a, val settings);

/* NULL on failure. Give it back when done. */
const screen *screens_take(screen_cache *cache, val checks, problem *p);
void screens_give_back(screen_cache *cache, const screen *s);
void screens_free(screen_cache *cache);
