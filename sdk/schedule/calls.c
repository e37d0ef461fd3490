/* The durable calls of <pawl/schedule.h>, and what a host can ask. */
#include "engine/calls/child.h"
#include "sdk/agent/turn/extensions.h"
#include "sdk/agent/turn/pipeline.h"
#include "sdk/flow/flow.h"
#include "sdk/flow/settings.h"
#include "sdk/host/host.h"
#include "sdk/schedule/stored.h"

#include <string.h>

/* NULL if the turn can be taken. A misspelt opener would otherwise show only when its time came. */
static val check_turn(pawl_host *h, arena *a, val settings, val input)
{
    if (val_get(settings, "opener") && input && !val_is_null(input))
        return val_fail(a, "invalid", "a turn has a message or an opener, and not both");
    val extensions = extensions_list(&h->app, a, val_get(settings, "agent"));
    val pipeline = val_failed(extensions) ? extensions : pipeline_resolve(a, settings, extensions);
    return val_failed(pipeline) ? pipeline : NULL;
}

/* The run's settings go in here, and not in the call's input, so that its record stays small. */
static val complete(scope *c, arena *a, val given)
{
    const run *r = c->run;
    const char *workflow = val_str_or(val_get(given, "workflow"), r->workflow);
    if (!r->world->find_workflow(r->world->data, workflow))
        return val_fail(a, "no_workflow", "no workflow \"%s\" is registered", workflow);
    val settings = val_with(a, val_len(r->settings) > 0 ? r->settings : NULL, "opener", NULL);
    settings = settings_merge(a, settings, val_get(given, "settings"));
    bool is_turn = strcmp(workflow, PAWL_AGENT) == 0 && val_get(settings, "agent");
    val failure = is_turn ? check_turn(r->world->data, a, settings, val_get(given, "input")) : NULL;
    if (failure)
        return failure;
    return val_with(a, val_with(a, given, "workflow", val_str(a, workflow)), "settings", settings);
}

/* The rows and the call's END share a commit, so a replay can never undo a later change. False if someone
 * else changed the schedule first. `definition` is NULL to remove it. */
static bool try_to_store(scope *c, node *n, const char *name, val definition, const timing *t)
{
    run *r = c->run;
    arena *a = &r->batch.arena;
    store_row row = run_read_row(r, a, schedule_key(a, name));
    schedule old = schedule_of_row(a, name, &row), next = old;
    if (definition)
        next = schedule_define(a, &old, definition, t, val_strf(a, "run:%s", r->id), run_now(r));
    schedule_changes changes = schedule_change(a, &old, definition ? &next : NULL);
    outcome o = {definition ? schedule_view(a, &next) : val_bool(old.version > 0)};
    batch_mark mark = run_mark(r);
    for (size_t i = 0; i < changes.count; i++)
        run_change(r, changes.items[i]);
    run_stage(r, RECORD_END, record_end_body(a, n->id, &o));
    r->progressed = true;
    scope_stop_if_troubled(c);
    return scope_commit_guarded(c, mark, RUN_RUNNING);
}

/* Whether a zone exists depends on the machine, so the definition is checked live, and the verdict recorded.
 */
static val store_durably(scope *c, const char *name, val given)
{
    arena *a = &c->arena;
    val failure = NULL;
    node *n = call_enter(c, &(call){CALL_SCHEDULE, name, given}, &failure);
    if (!n)
        return failure;
    timing t = {0};
    val definition = given ? complete(c, a, given) : NULL;
    if (definition)
        failure = val_failed(definition) ? definition : definition_timing(a, definition, &t);
    scope_stop_if_troubled(c);
    if (failure)
        return call_finish(c, n,
                           &(outcome){val_fail(a, val_failure_code(failure), "schedule \"%s\": %s", name,
                                               val_failure_message(failure))});
    while (!try_to_store(c, n, name, definition, &t))
        continue;
    scope_stop_if_troubled(c);
    n->waiter = NULL;
    return call_result(c, n);
}

pawl_val pawl_set_schedule(pawl_ctx *c, const char *name, const pawl_schedule_opts *opts)
{
    val bad = FLOW_ENTER(c, opts);
    if (bad)
        return bad;
    if (!opts)
        return flow_refuse(c, __func__, "it needs options that say when");
    if ((bad = definition_check_name(&c->arena, name)) || (bad = settings_check(&c->arena, opts->settings)))
        return flow_refuse(c, __func__, "%s", val_failure_message(bad));
    if (val_failed(opts->input))
        return flow_refuse(c, __func__, "its input cannot be a failure");
    return store_durably(c, name, definition_of(&c->arena, opts));
}

pawl_val pawl_unset_schedule(pawl_ctx *c, const char *name)
{
    val bad = flow_misuse(c, __func__);
    if (bad)
        return bad;
    bad = definition_check_name(&c->arena, name);
    return bad ? flow_refuse(c, __func__, "%s", val_failure_message(bad)) : store_durably(c, name, NULL);
}

pawl_val pawl_schedules(pawl_host *h)
{
    arena *out = NULL;
    val views = host_enter(h, __func__, &out);
    if (views)
        return views;
    arena a = {0};
    store_reader reader = {&a};
    store_row *rows = NULL;
    size_t count = 0;
    store_result result = store_list_rows(h->store, &reader, SCHEDULE_ROWS, 0, &rows, &count);
    views = result == STORE_OK ? val_list(out, NULL, 0) : host_store_failure(out, reader.problem.message);
    for (size_t i = 0; i < count && !val_failed(views); i++) {
        arena one = {0};
        schedule s = schedule_of_row(&one, rows[i].key + strlen(SCHEDULE_ROWS), &rows[i]);
        val view = val_copy(out, schedule_view(&one, &s));
        views = one.failed ? val_out_of_memory() : val_append(out, views, view);
        arena_free(&one);
    }
    arena_free(&a);
    return views;
}

/* It has no condition, so that it also clears a damaged row. A tick's row that it misses goes when it is due.
 */
pawl_val pawl_unschedule(pawl_host *h, const char *name)
{
    arena *a = NULL;
    val failure = host_enter(h, __func__, &a);
    if (failure || (failure = definition_check_name(a, name)))
        return failure;
    store_reader reader = {a};
    schedule s;
    store_result result = schedule_read(h->store, &reader, name, &s);
    if (result == STORE_FAILED || a->failed)
        return host_store_failure(a, a->failed ? NULL : reader.problem.message);
    if (result == STORE_OK && s.version == 0)
        return val_fail(a, "not_found", "there is no schedule \"%s\"", name);
    schedule_changes changes = schedule_change(a, &s, NULL);
    for (size_t i = 0; i < changes.count; i++)
        changes.items[i].guard = ROW_ALWAYS;
    store_op op = host_submit(h, a, (store_submission){.changes = changes.items, changes.count});
    return op.result == STORE_OK ? val_str(a, name) : host_store_failure(a, op.why);
}
