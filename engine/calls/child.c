#include "engine/calls/child.h"

#include "engine/calls/budget.h"
#include "engine/calls/interrupt.h"
#include "engine/scope/queue.h"
#include "journal/base/limits.h"

#include <stdlib.h>
#include <string.h>

static const char ASK[] = "ask:";

typedef struct {
    const char *name;
    val settings;
} child_options;

val settings_merge(arena *a, val under, val over)
{
    for (size_t i = 0; i < val_len(over); i++)
        under = val_with(a, under, val_key_at(over, i).data, val_at(over, i));
    return under;
}

static val flag(bool set)
{
    return set ? val_bool(true) : NULL;
}

static val start(scope *c, val input)
{
    const child_options *options = c->data;
    run *r = c->run;
    arena *a = &r->batch.arena;
    int64_t depth = val_int_or(val_get(r->family, "depth"), 0) + 1;
    if (!r->world->find_workflow(r->world->data, c->name))
        return val_fail(&c->arena, "no_workflow", "no workflow \"%s\" is registered", c->name);
    if (depth > LIMIT_SCOPE_DEPTH)
        return val_fail(&c->arena, "limit", "child \"%s\" is nested more than %d runs deep", c->name,
                        LIMIT_SCOPE_DEPTH);
    /* The parent's budget and policy reach the child as the parent's own, and not as copies. */
    val settings = val_len(r->settings) > 0 ? r->settings : NULL;
    settings = val_with(a, val_with(a, settings, "budget", NULL), "policy", NULL);
    settings = val_with(a, val_with(a, settings, "session", NULL), "opener", NULL);
    settings = settings_merge(a, val_with(a, settings, "queue", NULL), options->settings);
    if (val_failed(settings))
        return val_copy(&c->arena, settings);
    val family = val_object(a, "call", val_int(a, (int64_t)c->node->id), "depth", val_int(a, depth), "heard",
                            flag(interrupt_is_heard(c)), "always", flag(c->shielded), "budgets",
                            budget_describe(c, a), "queues", queue_lineage(r, a), NULL);
    const char *id = run_derive_id(r, a, c->node->id, 'c', 0);
    store_command command = message_start(a, run_now(r), id, c->name, input, settings, family);
    command.name = arena_str(a, options->name);
    command.parent = r->id;
    run_send(r, command);
    run_note(r, c->node, "child", val_str(a, id));
    scope_stop_if_troubled(c);
    return NULL;
}

static const char *child_id(const scope *c, arena *a)
{
    return val_str_or(node_note_value(a, c->node, "child"), "");
}

static void reply(scope *hearing, val answer)
{
    run *r = hearing->run;
    arena *a = &r->batch.arena;
    uint64_t asker = strtoull(hearing->name + strlen(ASK), NULL, 10);
    if (failure_unwinds(answer))
        answer = val_fail(a, "rejected", "the parent run could not answer: %s", val_failure_message(answer));
    run_send(r, message_note(a, child_id(hearing->parent, a), asker, "reply", answer));
}

/* Even a cancelled parent answers, since the child's clean-up may depend on it. */
static void hear(scope *c, const char *tag, val raised)
{
    nested hearing = {{CALL_HEARING, tag, raised, .always = true}, interrupt_hear, .thread = THREAD_COPY};
    node *n = nest_spawn(c, &hearing);
    if (n && n->waiter)
        n->waiter->ended = reply;
    if (n && c->fresh)
        run_note(c->run, c->node, tag, NULL);
    scope_stop_if_troubled(c);
}

/* False if the child has asked nothing new. */
static bool hear_next(scope *c)
{
    LIST_EACH(&c->node->notes, entry, link, note) {
        val raised = strncmp(note->tag, ASK, strlen(ASK)) == 0
                         ? record_field(&c->arena, note->record.body, NOTE_VALUE)
                         : NULL;
        if (!val_is_null(raised)) {
            hear(c, arena_str(&c->arena, note->tag), raised);
            return !c->frame.error;
        }
    }
    return false;
}

static void wait_until_done(scope *c)
{
    run *r = c->run;
    const char *id = child_id(c, &c->arena);
    for (node *n = NULL; (n = call_next(c));)
        hear(c, node_name(&c->arena, n), node_input(&c->arena, n));
    if (!node_note(c->node, "done"))
        scope_go_live(c);
    while (!node_note(c->node, "done")) {
        if (c->cancelled && !node_note(c->node, "cancelling")) {
            run_send(r, message_cancel(&r->batch.arena, id, val_failure_message(c->cancelled)));
            run_note(r, c->node, "cancelling", NULL);
        }
        if (!hear_next(c))
            scope_wait(c, (waiting){WAIT_CHILD, .id = id, .name = c->name});
    }
}

val child_await(scope *c)
{
    run *r = c->run;
    arena *a = &c->arena;
    if (!node_note(c->node, "child"))
        return c->cancelled;
    wait_until_done(c);
    outcome o = {0};
    record_outcome(a, val_slice(node_note_value(a, c->node, "done")), &o);
    if (!node_note(c->node, "billed")) {
        scope_go_live(c);
        run_bill(r, o.spent);
        run_note(r, c->node, "billed", NULL);
        LIST_EACH(&c->node->children, node, link, hearing)
            scope_cancel_call(r, hearing, val_str(a, "the child run has ended"));
    }
    scope_wait_for_children(c);
    LIST_EACH(&c->node->children, node, link, hearing)
        call_adopt(c, hearing, a);
    spend_add(&c->spent, o.spent);
    c->once |= (o.flags & ENDED_ONCE) != 0;
    for (size_t i = 0; i < val_len(o.undo); i++) {
        val theirs = val_at(o.undo, i);
        val step = VAL_LIST_OF(a, val_int(a, (int64_t)c->node->id), val_at(theirs, 1), val_at(theirs, 2));
        buf_add(&c->undo, &step, sizeof step);
    }
    if (!failure_unwinds(o.result))
        return o.result;
    return val_fail(a, "child_cancelled", "child run %s was cancelled: %s", child_id(c, a),
                    val_failure_message(o.result));
}

static val run_child(scope *c, val input)
{
    if (!node_note(c->node, "child")) {
        scope_go_live(c);
        val failure = c->cancelled ? c->cancelled : start(c, input);
        if (failure)
            return failure;
    }
    return child_await(c);
}

val child_call(scope *c, const char *workflow, val input, const char *name, val settings)
{
    child_options options = {name, settings};
    return nest_call(c, &(nested){{CALL_CHILD, workflow, input}, run_child, &options, THREAD_COPY});
}

void child_report(run *r, slice end_body)
{
    arena *a = &r->batch.arena;
    if (!r->parent || !end_body.data)
        return;
    val end = val_bytes(a, end_body);
    if (val_refused(end)) {
        outcome too_large = {val_fail(a, "limit", "the output of child run %s is too large to return", r->id),
                             ENDED_ONCE, r->spent};
        end = val_bytes(a, record_end_body(a, 0, &too_large));
    }
    run_send(r, message_note(a, r->parent, (uint64_t)val_int_or(val_get(r->family, "call"), 0), "done", end));
}
