#include "engine/scope/nest.h"

#include "engine/calls/budget.h"
#include "engine/calls/child.h"
#include "engine/scope/lock.h"
#include "engine/scope/orphan.h"
#include "engine/scope/queue.h"
#include "engine/scope/session.h"
#include "engine/scope/thread.h"
#include "engine/scope/undo.h"
#include "engine/value/json.h"

#include <string.h>

static void enter(void *data)
{
    scope *c = data;
    val failure = lock_acquire(c);
    if (!failure)
        failure = session_enter(c);
    if (!failure)
        failure = queue_enter(c);
    c->first_thread = c->thread;
    nest_close(c, failure ? failure : c->fn(c, c->input));
}

static void read_cancel(scope *c)
{
    val reason = node_note_value(&c->arena, c->node, "cancel");
    if (reason)
        c->cancelled = val_fail(&c->arena, "cancelled", "%s", val_str_or(reason, ""));
    else if (c->parent && !c->always)
        c->cancelled = c->parent->cancelled;
}

void nest_start(scope *c, node *n, const nested *what)
{
    scope *child = scope_new(c->run, c, n, enter);
    scope_stop_if_troubled(c);
    bool orphan = c->run->orphaned && n->kind != CALL_UNDO;
    child->name = what->call.name;
    child->fn = orphan ? orphan_wind_down : what->fn;
    child->data = what->data;
    child->input = what->call.input ? what->call.input : val_null();
    child->always = what->call.always && !orphan;
    child->shielded |= child->always;
    child->lock = what->lock;
    child->thread_name = what->thread_name;
    child->session = what->session;
    child->thread_mode = what->thread_name || what->session ? THREAD_FRESH : what->thread;
    if (child->thread_mode == THREAD_FRESH)
        child->thread = (digest){0};
    read_cancel(child);
}

node *nest_spawn(scope *c, const nested *what)
{
    node *n = call_open(c, &what->call);
    /* The result of one that is "given" came from a rerun, and not from its code. */
    if (n && (!n->end || (c->run->checking && !node_note(n, "given"))))
        nest_start(c, n, what);
    return n;
}

void nest_join(scope *c, const node *n)
{
    while (n->waiter)
        scope_wait(c, (waiting){WAIT_INNER});
}

val nest_result(scope *c, node *spawned)
{
    if (!spawned)
        return c->frame.error;
    nest_join(c, spawned);
    return call_result(c, spawned);
}

val nest_call(scope *c, const nested *what)
{
    return nest_result(c, nest_spawn(c, what));
}

static val run_workflow(scope *c, val input)
{
    run *r = c->run;
    c->shielded = val_is_true(val_get(r->family, "always"));
    budget_inherit(c, val_get(r->family, "budgets"));
    if (r->orphaned)
        return orphan_wind_down(c, input);
    scope_fn workflow = r->world->find_workflow(r->world->data, r->workflow);
    if (!workflow)
        call_diverge(c, call_next(c), "has no workflow \"%s\"", r->workflow);
    r->world->install_approvers(c);
    val limits = val_get(r->settings, "budget");
    return val_len(limits) > 0 ? budget_call(c, "run", workflow, input, limits) : workflow(c, input);
}

void nest_start_top(run *r, val input)
{
    scope *c = r->fate == FATE_GOING ? scope_new(r, NULL, r->tree.root, enter) : NULL;
    if (!c)
        return;
    r->replaying = true;
    c->name = r->workflow;
    c->fn = run_workflow;
    c->input = input;
    read_cancel(c);
}

val nest_halt(scope *c, val result)
{
    if (c->frame.error)
        return c->frame.error;
    c->halt = result ? result : val_null();
    scope_fail(c, val_fail(&c->arena, "halted", "\"%s\" has halted", c->name));
    return c->halt;
}

static outcome outcome_of(scope *c, val result, val undo)
{
    arena *a = &c->arena;
    outcome o = {.result = result, .spent = c->spent, .undo = undo};
    o.flags = (c->once ? ENDED_ONCE : 0U) | (c->halt && !val_failed(result) ? ENDED_HALTED : 0U);
    if (c->always && c->parent && c->parent->frame.error)
        o.flags |= ENDED_CLEAN_UP;
    bool repeats = CALL_TRAITS[c->node->kind].repeats;
    if (c->parent && c->thread_mode == THREAD_SAME &&
        (repeats || memcmp(&c->thread, &c->parent->thread, sizeof c->thread) != 0))
        o.thread = thread_head(c, a);
    if (!val_failed(result) && !val_failed(c->queued))
        o.queued = c->queued;
    if (c->parent && repeats && (c->parent->once || !spend_is_zero(c->parent->spent)))
        o.carried = VAL_LIST_OF(a, spend_value(a, c->parent->spent), val_bool(c->parent->once));
    return o;
}

/* Returns only if a command came in first. It might be a cancel, which has been promised to win. */
static void end_run(scope *c, const outcome *o)
{
    run *r = c->run;
    batch_mark mark = run_mark(r);
    slice body = record_end_body(&r->batch.arena, 0, o);
    run_stage(r, RECORD_END, body);
    child_report(r, body);
    run_emit(r, EVENT_RUN_ENDED, r->workflow, 0, o->result);
    r->progressed = true;
    run_status status = c->cancelled ? RUN_CANCELLED : val_failed(o->result) ? RUN_FAILED : RUN_COMPLETED;
    /* The end of a child is news only to its parent. */
    if (!r->parent)
        run_announce(r, status, r->epoch, o->result);
    scope_commit_guarded(c, mark, status);
}

static void finish(scope *c, val result)
{
    val undo_failure = NULL;
    if (c->node->undo)
        undo_failure = undo_run(c, &result);
    for (;;) {
        scope_go_live(c);
        if (c->cancelled)
            result = c->cancelled;
        val undo = val_failed(result) ? NULL : undo_list(c);
        if (val_failed(undo))
            result = val_ordinary(&c->arena, undo);
        if (val_failed(result) && c->undo.len > 0) {
            undo_failure = undo_run(c, &result);
            continue;
        }
        if (val_failed_as(result, "restore"))
            c->thread = c->first_thread;
        if (session_leave(c) || queue_leave(c))
            continue;
        outcome o = outcome_of(c, undo_explain(c, result, undo_failure), val_failed(undo) ? NULL : undo);
        scope_stop_if_troubled(c);
        if (!c->parent) {
            end_run(c, &o);
            continue;
        }
        lock_release(c);
        call_end(c, c->node, &o);
        if (c->ended)
            c->ended(c, o.result);
        return;
    }
}

static void compare_with_record(scope *c, val result)
{
    val recorded = node_result(&c->arena, c->node);
    bool same = val_failed(recorded) ? val_failed_as(result, val_failure_code(recorded))
                                     : val_equal(recorded, result);
    if (!same && !val_failed_as(recorded, "cancelled") &&
        !(c->node->undo && val_failed_as(result, "restore")))
        call_warn(c, "%s \"%s\" at position %llu gave %s, and now gives %s", CALL_TRAITS[c->node->kind].name,
                  c->name, (unsigned long long)c->node->id, json_excerpt(&c->arena, recorded),
                  json_excerpt(&c->arena, result));
}

static bool is_inside_checkpoint(const scope *c, val name)
{
    while (c && (c->node->kind != CALL_CHECKPOINT || !val_is_str(name, c->name)))
        c = c->parent;
    return c != NULL;
}

/* Its caller could not catch these codes, or tell them from a real cancel, halt or restore. */
static val disarmed(scope *c, val result)
{
    if (!failure_unwinds(result) || (c->cancelled && val_failed_as(result, "cancelled")) ||
        (val_failed_as(result, "restore") &&
         is_inside_checkpoint(c, val_get(val_failure_data(result), "checkpoint"))))
        return result;
    val failure = val_fail(&c->arena, "failed", "%s", val_failure_message(result));
    return val_fail_with(&c->arena, failure, val_failure_data(result));
}

_Noreturn void nest_close(scope *c, val result)
{
    scope_run_deferred(c);
    scope_wait_for_children(c);
    if (c->halt || c->frame.error)
        result = c->halt ? c->halt : c->frame.error;
    result = result ? disarmed(c, val_ordinary(&c->arena, result)) : val_null();
    const node *left = call_next(c);
    if (left && val_failed(result))
        call_diverge(c, left, "fails before it with \"%s\"", val_failure_message(result));
    if (left)
        call_diverge(c, left, "returns before it");
    if (c->node->end)
        compare_with_record(c, result);
    else
        finish(c, result);
    scope_exit(c);
}
