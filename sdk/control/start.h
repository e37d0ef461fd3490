/* Starting a run, in two halves around the write, so that many starts can share one. */
#pragma once

#include "sdk/host/host.h"

typedef struct {
    const char *workflow, *name;
    val settings; /* merged with the app's */
} run_template;

typedef struct {
    store_op op;
    store_command command;
    bool has_input;
} starting;

/* These return NULL, or a failure in `a`. */
val start_template(pawl_host *h, arena *a, const char *workflow, const char *name, val settings,
                   run_template *t);
/* `s` refers to itself and to `a`, but not to `id` or `input`. */
val start_prepare(pawl_host *h, arena *a, const run_template *t, const char *id, val input, starting *s);
/* After the write. A run that was there already is no failure if it is the same. */
val start_conclude(pawl_host *h, arena *a, const starting *s);
