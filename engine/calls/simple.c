#include "engine/calls/simple.h"

static val fact(scope *c, const char *name, val input, val (*find)(scope *c, val input))
{
    val result = NULL;
    node *n = call_enter(c, &(call){CALL_FACT, name, input}, &result);
    return n ? call_finish(c, n, &(outcome){find(c, input)}) : result;
}

static uint64_t draw(const scope *c)
{
    return c->run->world->random(c->run->world->data);
}

static val find_now(scope *c, val input)
{
    (void)input;
    return val_int(&c->run->batch.arena, run_now(c->run));
}

static val find_random(scope *c, val input)
{
    uint64_t below = (uint64_t)val_int_or(input, 1);
    uint64_t bits = draw(c);
    while (bits < -below % below) /* these would make the low numbers likelier */
        bits = draw(c);
    return val_int(&c->run->batch.arena, (int64_t)(bits % below));
}

static val find_uuid(scope *c, val input)
{
    (void)input;
    unsigned long long high = draw(c);
    unsigned long long low = draw(c);
    return val_strf(&c->run->batch.arena, "%08llx-%04llx-4%03llx-%04llx-%012llx", high >> 32,
                    high >> 16 & 0xffff, high & 0xfff, (low >> 48 & 0x3fff) | 0x8000, low & 0xffffffffffff);
}

val simple_now(scope *c)
{
    return fact(c, "now", NULL, find_now);
}

val simple_random(scope *c, int64_t below)
{
    return fact(c, "random", val_int(&c->arena, below), find_random);
}

val simple_uuid(scope *c)
{
    return fact(c, "id", NULL, find_uuid);
}

/* A note and not a call, so that it takes no sequence number from the runs that began without it. */
bool simple_patched(scope *c, const char *name)
{
    const char *tag = arena_printf(&c->arena, "patched:%s", name);
    scope_stop_if_troubled(c);
    val known = scope_local(c, tag, false);
    if (known)
        return val_is_true(known);
    bool patched = node_note(c->node, tag) != NULL;
    if (!patched && !call_next(c) && !c->node->undo && !c->node->end) {
        scope_go_live(c);
        run_note(c->run, c->node, tag, NULL);
        patched = true;
    }
    scope_set_local(c, tag, val_bool(patched));
    return patched;
}

static int64_t deadline_of(const node *n, int64_t duration_ms)
{
    return add_saturating(n->begin->record.time_ms, duration_ms);
}

/* These wait even for a time that has passed, so that timers fire in order however late the run resumes. */
val simple_sleep(scope *c, int64_t duration_ms)
{
    val result = NULL;
    node *n = call_enter(c, &(call){CALL_SLEEP, "sleep", val_int(&c->arena, duration_ms)}, &result);
    if (!n)
        return result;
    int64_t until_ms = deadline_of(n, duration_ms);
    for (bool due = duration_ms == 0; !due && !c->cancelled; due = run_now(c->run) >= until_ms)
        scope_wait(c, (waiting){WAIT_SLEEP, until_ms, .name = "sleep"});
    return call_finish(c, n, &(outcome){c->cancelled});
}

/* The oldest signal of this name, unless it was sent after `until_ms`. */
static const entry *signal_in_time(const run *r, const char *name, int64_t until_ms)
{
    const entry *signal = tree_signal(&r->tree, name);
    return signal && (until_ms == 0 || signal->record.time_ms <= until_ms) ? signal : NULL;
}

/* A signal that is there counts as a timer that fell due when it was sent, so that of several signals and
 * timers in a race the earliest wins, and not the first branch. */
static void take_turn(scope *c, const entry *signal, const char *name)
{
    int64_t now_ms = run_now(c->run);
    scope_wait(c, (waiting){WAIT_SIGNAL, time_earlier(signal->record.time_ms, now_ms), .name = name,
                            .rank = signal->arrival});
}

/* NULL after a cancel or the timeout. */
static const entry *await_signal(scope *c, const char *name, int64_t until_ms)
{
    run *r = c->run;
    for (bool due = false; !c->cancelled;) {
        const entry *signal = signal_in_time(r, name, until_ms);
        if (signal) {
            take_turn(c, signal, name);
            signal = c->cancelled ? NULL : signal_in_time(r, name, until_ms);
            if (signal)
                return signal;
        } else if (due) {
            break;
        } else {
            scope_wait(c, (waiting){WAIT_SIGNAL, until_ms, .name = name});
            due = until_ms != 0 && run_now(r) >= until_ms;
        }
    }
    return NULL;
}

val simple_receive(scope *c, const char *name, int64_t timeout_ms)
{
    run *r = c->run;
    val result = NULL;
    node *n = call_enter(
        c, &(call){CALL_RECEIVE, name, timeout_ms > 0 ? val_int(&c->arena, timeout_ms) : NULL}, &result);
    if (!n)
        return result;
    const entry *signal = await_signal(c, name, timeout_ms > 0 ? deadline_of(n, timeout_ms) : 0);
    outcome o = {c->cancelled};
    if (signal)
        o = (outcome){record_field(&r->batch.arena, signal->record.body, SIGNAL_VALUE), ENDED_SIGNALLED};
    else if (!c->cancelled)
        o.result = val_fail(&c->arena, "timeout", "no signal \"%s\" came within %lld ms", name,
                            (long long)timeout_ms);
    return call_finish(c, n, &o);
}

val simple_send(scope *c, const char *run_id, const char *name, val value)
{
    arena *a = &c->arena;
    val result = NULL;
    val input = val_object(a, "run", val_str(a, run_id), "value", value, NULL);
    node *n = call_enter(c, &(call){CALL_SEND, name, input}, &result);
    if (!n)
        return result;
    run_send(c->run, message_signal(&c->run->batch.arena, run_id, name, value));
    return call_finish(c, n, &(outcome){0});
}
