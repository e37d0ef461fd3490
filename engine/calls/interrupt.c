#include "engine/calls/interrupt.h"

#include "engine/value/json.h"

typedef struct approver {
    struct approver *outer;
    scope *home;
    const char *name;
    scope_fn fn;
    void *data;
} approver;

static const char *const VERDICT_NAMES[VERDICT_COUNT] = {"pass", "approve", "reject", "propagate"};

val interrupt_vote(arena *a, verdict v, val value)
{
    return val_object(a, "verdict", val_str(a, VERDICT_NAMES[v]), "value", value, NULL);
}

/* VERDICT_COUNT if it is no answer. */
static verdict verdict_of(val answer)
{
    verdict v = VERDICT_PASS;
    while (!val_is_null(answer) && v < VERDICT_COUNT &&
           !val_is_str(val_get(answer, "verdict"), VERDICT_NAMES[v]))
        v++;
    return v;
}

void interrupt_use_approver(scope *c, const char *name, scope_fn fn, void *data)
{
    const char *copy = arena_str(&c->arena, name);
    approver *h = ARENA_NEW(&c->arena, approver);
    scope_stop_if_troubled(c);
    *h = (approver){c->approvers, c, copy, fn, data};
    c->approvers = h;
}

bool interrupt_is_heard(const scope *c)
{
    return c->approvers || val_is_true(val_get(c->run->family, "heard"));
}

/* An approver works where it was installed, and not where approval was asked. */
static val ask_approver(scope *c, const approver *h, val raised)
{
    node *n = nest_spawn(
        c, &(nested){{CALL_APPROVER, h->name, raised, .lenient = true}, h->fn, h->data, THREAD_COPY});
    if (n && n->waiter) {
        n->waiter->outer = h->home;
        n->waiter->approvers = h->outer;
        n->waiter->budget = h->home->budget;
        n->waiter->thread = h->home->thread;
    }
    val answer = nest_result(c, n);
    if (val_failed(answer))
        return answer;
    if (verdict_of(answer) == VERDICT_COUNT)
        return val_fail(&c->arena, "invalid", "approver \"%s\" returned %s; it must return pawl_vote or null",
                        h->name, json_excerpt(&c->arena, answer));
    return val_is_null(answer) ? answer : val_with(&c->arena, answer, "by", val_str(&c->arena, h->name));
}

static val ask_parent(scope *c, val raised)
{
    run *r = c->run;
    while (!node_note(c->node, "reply")) {
        scope_go_live(c);
        if (c->cancelled)
            return c->cancelled;
        if (!node_note(c->node, "asked")) {
            arena *a = &r->batch.arena;
            const char *tag = arena_printf(a, "ask:%llu", (unsigned long long)c->node->id);
            run_send(r, message_note(a, r->parent, (uint64_t)val_int_or(val_get(r->family, "call"), 0), tag,
                                     raised));
            run_note(r, c->node, "asked", NULL);
        }
        if (!node_note(c->node, "reply"))
            scope_wait(c, (waiting){WAIT_REPLY});
    }
    return node_note_value(&c->arena, c->node, "reply");
}

static bool is_final(val answer)
{
    return val_failed(answer) || verdict_of(answer) == VERDICT_REJECT;
}

static val combine(val inner, val outer)
{
    if (is_final(outer))
        return outer;
    return verdict_of(outer) == VERDICT_PASS || verdict_of(inner) == VERDICT_PROPAGATE ? inner : outer;
}

val interrupt_hear(scope *c, val raised)
{
    val answer = val_null();
    for (const approver *h = c->approvers; h && !is_final(answer); h = h->outer)
        answer = combine(answer, ask_approver(c, h, raised));
    if (!is_final(answer) && val_is_true(val_get(c->run->family, "heard")))
        answer = combine(answer, ask_parent(c, raised));
    return answer;
}

static val rejection(scope *c, const char *by, val reason)
{
    arena *a = &c->arena;
    const char *text = val_is_null(reason) ? "" : val_str_or(reason, json_excerpt(a, reason));
    val failure = val_fail(a, "rejected", "\"%s\" was rejected%s%s%s%s", c->name, by ? " by " : "",
                           by ? by : "", *text ? ": " : "", text);
    return val_fail_with(
        a, failure,
        val_object(a, "by", by ? val_str(a, by) : NULL, "reason", *text ? val_str(a, text) : NULL, NULL));
}

static val ask_person(scope *c, const question *q)
{
    val decision = request_ask(c, c->node, 0, q);
    val state = val_get(decision, "state");
    if (!decision)
        return c->cancelled;
    if (val_is_str(state, "approved"))
        return request_value(c, decision, c->input);
    if (val_is_str(state, "expired"))
        return val_fail(&c->arena, "expired", "nobody decided \"%s\" before its deadline", c->name);
    return rejection(c, val_str_or(val_get(decision, "by"), NULL), val_get(decision, "reason"));
}

/* Once a person has been asked, the answer is theirs, whatever approvers the code has gained since. */
static bool went_straight_to_a_person(const scope *c)
{
    return node_note(c->node, "request") && !call_next(c);
}

static val approve(scope *c, val payload)
{
    const question *q = c->data;
    arena *a = &c->arena;
    if (!interrupt_is_heard(c) || went_straight_to_a_person(c))
        return ask_person(c, q);
    val raised = val_object(a, "name", val_str(a, q->name), "message",
                            val_text(a, slice_of(q->message ? q->message : "")), "payload", payload, NULL);
    val answer = val_refused(raised) ? raised : interrupt_hear(c, raised);
    val value = val_get(answer, "value");
    if (val_failed(answer))
        return answer;
    if (verdict_of(answer) == VERDICT_REJECT)
        return rejection(c, arena_printf(a, "approver \"%s\"", val_str_or(val_get(answer, "by"), "")), value);
    if (verdict_of(answer) == VERDICT_APPROVE)
        return value ? value : payload;
    return ask_person(c, q);
}

node *interrupt_spawn(scope *c, const question *q)
{
    return nest_spawn(c, &(nested){{CALL_APPROVAL, q->name, q->payload}, approve, (void *)q, THREAD_COPY});
}
