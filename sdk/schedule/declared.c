#include "sdk/schedule/declared.h"

#include "engine/calls/child.h"
#include "journal/base/limits.h"
#include "sdk/flow/flow.h"
#include "sdk/flow/settings.h"
#include "sdk/host/host.h"
#include "sdk/schedule/stored.h"
#include "sdk/value/reserved.h"

#include <pawl/agent.h>

#define OF_WORKFLOW "workflow:"

static val agent_source(arena *a, val settings)
{
    return val_strf(a, "agent:%s", val_str_or(val_get(val_get(settings, "agent"), "name"), ""));
}

static val source_of(arena *a, val definition)
{
    val workflow = val_get(definition, "workflow");
    return val_is_str(workflow, PAWL_AGENT) ? agent_source(a, val_get(definition, "settings"))
                                            : val_strf(a, OF_WORKFLOW "%s", val_str_or(workflow, ""));
}

static void note_flaw(pawl_app *app, const char *name, val failure)
{
    app_note_mistake(app, val_fail(&app->arena, "invalid", "schedule \"%.*s\": %s", LIMIT_ID_BYTES,
                                   name ? name : "", val_failure_message(failure)));
}

static void declare(pawl_app *app, const char *name, val definition)
{
    arena *a = &app->arena;
    val failure = val_failed(definition) ? definition : definition_check_name(a, name);
    if (!failure && val_get(app->schedules, name))
        failure = val_fail(a, "invalid", "another has the same name");
    if (failure)
        note_flaw(app, name, failure);
    else
        app->schedules = val_with(a, app->schedules, name, val_copy(a, definition));
}

void pawl_add_schedule(pawl_app *app, const char *name, const pawl_schedule_opts *opts)
{
    app_note_mistake(app, RESERVED_FAILURE(&app->arena, opts));
    if (!opts || !opts->workflow)
        note_flaw(app, name, val_fail(&app->arena, "invalid", "it needs a workflow"));
    else
        declare(app, name, val_failed(opts->input) ? opts->input : definition_of(&app->arena, opts));
}

/* An agent's name, unless that cannot start an id. Then its digest keeps it apart from others like it. */
static const char *prefix_for(arena *a, const char *agent)
{
    enum { LONGEST = 90, DIGEST_LEN = 6 };
    if (flow_id_is_valid(agent) && strlen(agent) <= LONGEST)
        return agent;
    char plain[LONGEST - DIGEST_LEN] = "", mark[DIGEST_LEN + 1];
    for (size_t i = 0; agent[i] && i < sizeof plain - 1; i++)
        plain[i] = (char)(flow_id_is_valid((char[]){agent[i], '\0'}) ? agent[i] : '-');
    digest d = hash_digest((const slice[]){slice_of(agent)}, 1);
    digest_text(&d, mark, DIGEST_LEN);
    return val_slice(val_strf(a, "%s-%s", plain, mark)).data;
}

void pawl_add_agent_schedules(pawl_app *app, pawl_val settings)
{
    static const char *const OF_A_TURN[] = {"session", "profile", "opener"};
    arena *a = &app->arena;
    val agent = val_get(settings, "agent"), schedules = val_get(agent, "schedules");
    if (!agent) {
        app_note_mistake(app, val_failed(settings)
                                  ? val_copy(a, settings)
                                  : val_fail(a, "invalid", "%s needs what pawl_agent_file gives", __func__));
        return;
    }
    app->scheduled_agents = val_append(a, app->scheduled_agents, agent_source(a, settings));
    const char *prefix = prefix_for(a, val_str_or(val_get(agent, "name"), ""));
    for (size_t i = 0; i < val_len(schedules); i++) {
        val definition = val_at(schedules, i), own = settings;
        const char *name = arena_printf(a, "%s.%s", prefix, val_str_or(val_get(definition, "name"), ""));
        for (size_t j = 0; j < COUNT_OF(OF_A_TURN); j++) {
            if (val_get(definition, OF_A_TURN[j]))
                own = val_with(a, own, OF_A_TURN[j], val_get(definition, OF_A_TURN[j]));
            definition = val_with(a, definition, OF_A_TURN[j], NULL);
        }
        definition = val_with(a, val_with(a, definition, "name", NULL), "settings", own);
        if (!val_get(definition, "workflow"))
            definition = val_with(a, definition, "workflow", val_str(a, PAWL_AGENT));
        declare(app, name, definition);
    }
}

val declared_check(pawl_app *app)
{
    for (size_t i = 0; i < val_len(app->schedules) && !app->mistake; i++) {
        arena a = {0};
        timing t;
        val definition = val_at(app->schedules, i);
        const char *workflow = val_str_or(val_get(definition, "workflow"), "");
        val failure = app_workflow(app, workflow) ? definition_timing(&a, definition, &t)
                                                  : app_lacks(app, &a, workflow);
        if (failure || (failure = settings_check(&a, val_get(definition, "settings"))))
            note_flaw(app, val_key_at(app->schedules, i).data, failure);
        arena_free(&a);
    }
    return app->mistake;
}

/* Removes it if `given` is NULL. */
static val store_one(pawl_host *h, arena *a, const char *name, val given)
{
    timing t = {0};
    val settings = settings_merge(a, h->app.settings, val_get(given, "settings"));
    val definition = given ? val_with(a, given, "settings", settings) : NULL;
    val failure = !given ? NULL : val_failed(definition) ? definition : definition_timing(a, definition, &t);
    while (!failure) {
        store_reader reader = {a};
        schedule old;
        if (schedule_read(h->store, &reader, name, &old) != STORE_OK)
            return host_store_failure(a, reader.problem.message);
        schedule next =
            given ? schedule_define(a, &old, definition, &t, source_of(a, given), host_now(h)) : old;
        if (given && slice_equal(old.packed, next.packed) && val_equal(old.source, next.source))
            break;
        schedule_changes changes = schedule_change(a, &old, given ? &next : NULL);
        store_op op = {OP_SUBMIT, .submit = {.changes = changes.items, changes.count}, a, STORE_FAILED};
        if (!a->failed)
            store_write(h->store, &(store_op *){&op}, 1, host_now(h));
        if (op.result != STORE_CONFLICT)
            return op.result == STORE_OK ? NULL : host_store_failure(a, op.why);
    }
    return failure;
}

static bool was_dropped(const pawl_app *app, const schedule *s)
{
    const char *source = val_str_or(s->source, "");
    if (val_get(app->schedules, s->name))
        return false;
    if (strncmp(source, OF_WORKFLOW, strlen(OF_WORKFLOW)) == 0)
        return app_workflow(app, source + strlen(OF_WORKFLOW)) != NULL;
    return val_has_item(app->scheduled_agents, s->source);
}

val declared_store(pawl_host *h, arena *a)
{
    pawl_app *app = &h->app;
    store_reader reader = {a};
    store_row *rows = NULL;
    size_t count = 0;
    val failure = NULL;
    if (store_list_rows(h->store, &reader, SCHEDULE_ROWS, 0, &rows, &count) == STORE_FAILED)
        return host_store_failure(a, reader.problem.message);
    for (size_t i = 0; i < count && !failure; i++) {
        schedule s = schedule_of_row(a, rows[i].key + strlen(SCHEDULE_ROWS), &rows[i]);
        if (was_dropped(app, &s))
            failure = store_one(h, a, s.name, NULL);
    }
    for (size_t i = 0; i < val_len(app->schedules) && !failure; i++)
        failure = store_one(h, a, val_key_at(app->schedules, i).data, val_at(app->schedules, i));
    return failure;
}
