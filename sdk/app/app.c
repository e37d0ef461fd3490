#include "sdk/app/app.h"

#include "sdk/agent/agent.h"
#include "sdk/app/plugins.h"
#include "sdk/flow/flow.h"
#include "sdk/flow/settings.h"
#include "sdk/flow/step.h"
#include "sdk/notify/targets.h"
#include "sdk/schedule/declared.h"
#include "sdk/value/text.h"

#include <string.h>

typedef struct {
    pawl_fn fn;
} registered;

typedef struct {
    void (*fn)(const pawl_event *event, void *data);
    void *data;
} observer;

void app_note_mistake(pawl_app *app, val failure)
{
    if (!app->mistake)
        app->mistake = failure;
}

static void add_workflow(pawl_app *app, const char *name, pawl_fn fn)
{
    arena *a = &app->arena;
    if (app_workflow(app, name)) {
        if (app_workflow(app, name) != fn)
            app_note_mistake(app, val_fail(a, "invalid", "two workflows are registered as \"%s\"", name));
        return;
    }
    const char *copy = arena_str(a, name);
    registered *added = ARENA_NEW(a, registered);
    if (added)
        added->fn = fn;
    if (!copy || !added || !map_put(&app->workflows, slice_of(copy), added) ||
        !buf_add(&app->workflow_names, &copy, sizeof copy))
        app_note_mistake(app, val_out_of_memory());
}

void pawl_add_workflow(pawl_app *app, const char *name, pawl_fn fn)
{
    arena *a = &app->arena;
    if (!fn || !call_name_is_valid(name))
        app_note_mistake(app, val_fail(a, "invalid", "pawl_add_workflow needs a name and a function"));
    else if (flow_name_is_reserved(name))
        app_note_mistake(app, val_fail(a, "invalid", "the workflow \"%s\": " FLOW_RESERVED_RULE, name));
    else
        add_workflow(app, name, fn);
}

void pawl_add_step(pawl_app *app, const pawl_step_def *step)
{
    const char *flaw = step_flaw(step);
    const pawl_step_def *earlier = flaw ? NULL : app_step(app, step->name);
    if (flaw)
        app_note_mistake(app, val_fail(&app->arena, "invalid", "pawl_add_step: %s", flaw));
    else if (earlier && earlier != step)
        app_note_mistake(app,
                         val_fail(&app->arena, "invalid", "two steps are registered as \"%s\"", step->name));
    else if (!map_put(&app->steps, slice_of(step->name), (void *)step))
        app_note_mistake(app, val_out_of_memory());
}

void pawl_set_state(pawl_app *app, void *state)
{
    app->state = state;
}

void *pawl_app_state(pawl_app *app)
{
    return app->state;
}

void pawl_set_setting(pawl_app *app, const char *name, pawl_val value)
{
    arena *a = &app->arena;
    if (!call_name_is_valid(name))
        app_note_mistake(app, val_fail(a, "invalid", "pawl_set_setting needs a name"));
    else if (val_failed(value))
        app_note_mistake(app,
                         val_fail(a, "invalid", "the setting \"%s\": %s", name, val_failure_message(value)));
    else
        app->settings = val_with(a, app->settings, name, val_copy(a, value));
}

void app_observe(pawl_app *app, void (*fn)(const pawl_event *event, void *data), void *data, unsigned kinds)
{
    if (!buf_add(&app->observers, &(observer){fn, data}, sizeof(observer)))
        app_note_mistake(app, val_out_of_memory());
    app->heard |= kinds;
}

void pawl_observe(pawl_app *app, void (*fn)(const pawl_event *event, void *data), void *data)
{
    if (fn)
        app_observe(app, fn, data, ALL_EVENTS);
}

val app_set_up(pawl_app *app, pawl_setup_fn setup, void *state)
{
    frame f = {&app->arena};
    app->state = state;
    frame_enter(&f);
    add_workflow(app, PAWL_AGENT, agent_workflow);
    add_workflow(app, NOTIFY_WORKFLOW, notify_workflow);
    if (setup)
        setup(app);
    frame_leave(&f);
    app_note_mistake(app, f.error);
    app_note_mistake(app,
                     app->arena.failed ? val_out_of_memory() : settings_check(&app->arena, app->settings));
    return declared_check(app);
}

void app_free(pawl_app *app)
{
    plugins_free(app);
    buf_free(&app->extensions);
    map_free(&app->workflows);
    map_free(&app->steps);
    map_free(&app->clients);
    buf_free(&app->workflow_names);
    buf_free(&app->observers);
    arena_free(&app->arena);
}

pawl_fn app_workflow(const pawl_app *app, const char *name)
{
    const registered *found = map_get(&app->workflows, slice_of(name));
    return found ? found->fn : NULL;
}

const pawl_step_def *app_step(const pawl_app *app, const char *name)
{
    return map_get(&app->steps, slice_of(name));
}

val app_lacks(const pawl_app *app, arena *a, const char *name)
{
    const char *const *all = BUF_ITEMS(&app->workflow_names, const char *);
    size_t count = BUF_COUNT(&app->workflow_names, const char *);
    val names = val_list(a, NULL, 0);
    for (size_t i = 0; i < count; i++)
        if (strcmp(all[i], PAWL_AGENT) != 0 && strcmp(all[i], NOTIFY_WORKFLOW) != 0)
            names = val_append(a, names, val_str(a, all[i]));
    const char *near = text_nearest(name, all, count);
    return val_fail_with(a,
                         val_fail(a, "no_workflow", "this program has no workflow \"%s\"%s%s%s", name,
                                  near ? " (did you mean \"" : "", near ? near : "", near ? "\"?)" : ""),
                         names);
}

void app_notify(const pawl_app *app, pawl_host *host, const event *e)
{
    const pawl_event told = {(pawl_event_kind)e->kind,        host, e->run, e->name, e->attempt,
                             e->value ? e->value : val_null()};
    for (size_t i = 0; i < BUF_COUNT(&app->observers, observer); i++) {
        const observer *o = &BUF_ITEMS(&app->observers, observer)[i];
        arena values = {0};
        frame f = {&values};
        frame_enter(&f);
        o->fn(&told, o->data);
        frame_leave(&f);
        arena_free(&values);
    }
}
