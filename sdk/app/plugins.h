/* The plugins that agents' definitions name. Each is set up once for each host, as an app of its own, so that
 * what it registers reaches only the agents that name it. Any thread may use these. */
#pragma once

#include "sdk/app/app.h"

/* A plugin is never unloaded: threads that it started may outlive the host. NULL on failure. */
pawl_setup_fn plugin_open(const char *path, problem *p);
const pawl_app *plugins_get(pawl_app *app, const char *path, problem *p);
/* The step of this name in the app, or else in a plugin that has been set up. */
const pawl_step_def *plugins_find_step(pawl_app *app, const char *name);
void plugins_free(pawl_app *app);
