#include "sdk/app/plugins.h"

#include "engine/base/fiber.h"
#include "sdk/flow/step.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The list only grows, at its front, so readers need no lock. */
typedef struct plugin {
    struct plugin *next;
    const char *path;
    const void *base;
    pawl_app app;
} plugin;

/* The loader's words follow the locale, so only the symbol at their end is looked at. */
static void explain_refusal(const char *path, const char *said, problem *p)
{
    const char *last = strrchr(said, ' ');
    if (last && strncmp(last, " pawl_", strlen(" pawl_")) == 0)
        problem_set(p, "the plugin %s needs%s, which Pawl %s lacks; use the later Pawl that it was built for",
                    path, last, PAWL_VERSION);
    else
        problem_set(p, "cannot load the plugin: %s", said);
}

pawl_setup_fn plugin_open(const char *path, problem *p)
{
    /* Without a slash, dlopen would search the system's folders instead of this one. */
    char place[PATH_MAX + 3];
    (void)snprintf(place, sizeof place, "%s%s", strchr(path, '/') ? "" : "./", path);
    void *library = dlopen(place, RTLD_NOW | RTLD_LOCAL);
    if (!library) {
        explain_refusal(path, dlerror(), p);
        return NULL;
    }
    fiber_find_exceptions_with((exceptions_fn)dlsym(library, "__cxa_get_globals"));
    pawl_setup_fn setup = (pawl_setup_fn)dlsym(library, "pawl_setup");
    if (!setup)
        problem_set(p, "%s is no plugin: it must define `void pawl_setup(pawl_app *app)`", path);
    return setup;
}

static const void *base_of(const void *address)
{
    Dl_info info;
    return dladdr(address, &info) ? info.dli_fbase : NULL;
}

static plugin *set_up(pawl_app *app, const char *path, problem *p)
{
    pawl_setup_fn setup = plugin_open(path, p);
    if (!setup)
        return NULL;
    plugin *added = calloc(1, sizeof *added);
    val failure = added ? app_set_up(&added->app, setup, app->state) : val_out_of_memory();
    if (added && !failure && (added->path = arena_str(&added->app.arena, path))) {
        added->base = base_of((const void *)setup);
        added->next = atomic_load(&app->plugins);
        atomic_store(&app->plugins, added);
        return added;
    }
    problem_set(p, "the plugin %s: %s", path, failure ? val_failure_message(failure) : "out of memory");
    if (added)
        app_free(&added->app);
    free(added);
    return NULL;
}

const pawl_app *plugins_get(pawl_app *app, const char *path, problem *p)
{
    pthread_mutex_lock(&app->plugin_mutex);
    plugin *found = atomic_load(&app->plugins);
    while (found && strcmp(found->path, path) != 0)
        found = found->next;
    if (!found)
        found = set_up(app, path, p);
    pthread_mutex_unlock(&app->plugin_mutex);
    return found ? &found->app : NULL;
}

const pawl_step_def *plugins_find_step(pawl_app *app, const char *name)
{
    const pawl_step_def *step = app_step(app, name);
    for (const plugin *next = atomic_load(&app->plugins); next && !step; next = next->next)
        step = app_step(&next->app, name);
    return step;
}

/* The state of the plugin that the step's code is in, or else the program's. */
void *pawl_state(pawl_io *io)
{
    pawl_app *app = io->app;
    const pawl_step_def *step = io->effect->code;
    const plugin *next = atomic_load(&app->plugins);
    const void *base = next ? base_of((const void *)step->fn) : NULL;
    while (next && next->base != base)
        next = next->next;
    return next ? next->app.state : app->state;
}

void plugins_free(pawl_app *app)
{
    for (plugin *next = atomic_exchange(&app->plugins, NULL); next;) {
        plugin *freed = next;
        next = next->next;
        app_free(&freed->app);
        free(freed);
    }
}
