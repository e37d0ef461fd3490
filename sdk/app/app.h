/* What a program registers during setup. But for its plugins it does not change afterwards, so any thread may
 * read it. */
#pragma once

#include "engine/run/world.h"
#include "journal/base/map.h"

#include <pawl/host.h>
#include <pthread.h>

struct pawl_app {
    arena arena;
    map workflows, steps, clients;
    buf workflow_names; /* of const char * */
    buf observers;
    unsigned heard; /* the EVENT_BITs that any of them needs */
    val settings;
    val schedules;        /* an object of definitions, by name */
    val scheduled_agents; /* the sources of the agents whose schedules were added, even if there were none */
    void *state;
    buf extensions;
    _Atomic(struct plugin *) plugins;
    pthread_mutex_t plugin_mutex;
    val mistake; /* the first */
};

/* Calls `setup`, which may be NULL. Returns NULL, or a failure that lives as long as the app. */
val app_set_up(pawl_app *app, pawl_setup_fn setup, void *state);
void app_note_mistake(pawl_app *app, val failure); /* NULL is none */
void app_free(pawl_app *app);
pawl_fn app_workflow(const pawl_app *app, const char *name);
const pawl_step_def *app_step(const pawl_app *app, const char *name);
/* A "no_workflow" failure, whose data is the names that there are. */
val app_lacks(const pawl_app *app, arena *a, const char *name);
/* As pawl_observe. Events of other kinds may still come, but are not made for its sake. */
void app_observe(pawl_app *app, void (*fn)(const pawl_event *event, void *data), void *data, unsigned kinds);
void app_notify(const pawl_app *app, pawl_host *host, const event *e);
