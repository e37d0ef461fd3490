#include "engine/calls/attempt.h"

#include "engine/calls/budget.h"
#include "engine/calls/flight.h"
#include "engine/calls/request.h"
#include "engine/scope/undo.h"
#include "journal/base/limits.h"

enum { USUAL_DELAY_MS = 500, USUAL_MAX_DELAY_MS = 60000, STARVED_DELAY_MS = 1000 };

typedef enum { READY, STARTED, LOST, FAILED, IN_DOUBT, BLOCKED, STATE_COUNT } attempt_state;

static const char *const STATE_NAMES[STATE_COUNT] = {"ready",  "started",  "lost",
                                                     "failed", "in_doubt", "blocked"};

typedef struct {
    scope *c;
    node *n;
    const action *act;
    val input;
    /* These are on record. */
    attempt_state state;
    int64_t number, failures, at_ms;
    int64_t starved; /* attempts that ran out of memory, and did not count as failures */
    spend spent, reserved;
    val error;
    bool unsure; /* an earlier attempt of a step that may run again might have taken effect */

    bool overran;     /* the body of the attempt in doubt may still be running, so a probe could not tell */
    bool last_chance; /* this attempt began after a cancel */
} progress;

static val as_note(const progress *p)
{
    arena *a = &p->c->run->batch.arena;
    return val_object(
        a, "state", val_str(a, STATE_NAMES[p->state]), "number", val_int(a, p->number), "failures",
        p->failures ? val_int(a, p->failures) : NULL, "at", p->at_ms ? val_int(a, p->at_ms) : NULL, "spent",
        spend_value(a, p->spent), "reserved", spend_value(a, p->reserved), "error", p->error, "unsure",
        p->unsure ? val_bool(true) : NULL, "starved", p->starved ? val_int(a, p->starved) : NULL, NULL);
}

static void read_note(progress *p)
{
    val note = node_note_value(&p->c->arena, p->n, "attempt");
    if (!note) {
        p->state = p->c->fresh || p->c->budget ? READY : STARTED;
        p->number = p->state == STARTED;
        return;
    }
    scope_stop_if_troubled(p->c);
    for (p->state = 0; p->state < STATE_COUNT; p->state++)
        if (val_is_str(val_get(note, "state"), STATE_NAMES[p->state]))
            break;
    if (p->state == STATE_COUNT)
        run_refuse_newer(p->c->run);
    scope_stop_if_troubled(p->c);
    p->number = val_int_or(val_get(note, "number"), 0);
    p->failures = val_int_or(val_get(note, "failures"), 0);
    p->at_ms = val_int_or(val_get(note, "at"), 0);
    p->starved = val_int_or(val_get(note, "starved"), 0);
    p->spent = spend_of(val_get(note, "spent"));
    p->reserved = spend_of(val_get(note, "reserved"));
    p->error = val_get(note, "error");
    p->unsure = val_is_true(val_get(note, "unsure"));
}

static void move(progress *p, attempt_state state, val error)
{
    p->state = state;
    p->unsure |= state == LOST;
    p->error =
        error ? val_fail(&p->c->arena, val_failure_code(error), "%s", val_failure_message(error)) : NULL;
    run_note(p->c->run, p->n, "attempt", as_note(p));
    scope_stop_if_troubled(p->c);
}

/* It must be followed by a note or the END, with no wait between. */
static void settle(progress *p, spend spent)
{
    budget_settle(p->c, p->reserved, spent);
    run_bill(p->c->run, spent);
    spend_add(&p->spent, spent);
    p->reserved = (spend){0};
}

/* Nobody knows what a lost request was billed, so it counts as the most that it could have been. */
static void settle_lost(progress *p)
{
    spend spent = p->reserved;
    spent.estimated = !spend_is_zero(spent);
    settle(p, spent);
}

/* Only another attempt can give the result that the undo step needs, so a cancel allows one more. */
static bool owes_undo(const progress *p)
{
    return p->unsure && p->act->undo;
}

static val admit_no_undo(const progress *p, arena *a, val failure)
{
    val longer =
        val_fail(a, val_failure_code(failure), "%s (step \"%s\" may have taken effect, and was not undone)",
                 val_failure_message(failure), p->act->name);
    val data = val_failure_data(failure);
    return data ? val_fail_with(a, longer, data) : longer;
}

static void end(progress *p, val result, bool may_have_acted)
{
    run *r = p->c->run;
    arena *a = &r->batch.arena;
    if (failure_unwinds(result) && result != p->c->cancelled)
        result = val_fail(a, "failed", "%s", val_failure_message(result));
    if (val_failed(result) && owes_undo(p))
        result = admit_no_undo(p, a, result);
    outcome o = {.result = val_ordinary(a, result), .spent = p->spent};
    if (p->act->once && (may_have_acted || !val_failed(result)))
        o.flags = ENDED_ONCE;
    if (p->act->undo && !val_failed(result))
        o.undo = undo_entry(a, p->n->id, p->act->undo, result);
    if (val_failed(o.undo))
        o = (outcome){val_fail(a, "limit", "the result of step \"%s\" is too large to keep for its undo step",
                               p->act->name),
                      o.flags, o.spent};
    run_emit(r, p->act->kind == EFFECT_MODEL ? EVENT_MODEL_ENDED : EVENT_STEP_ENDED, p->act->name, p->number,
             o.result);
    call_end(p->c, p->n, &o);
}

static void prepare(progress *p, effect *e, effect_kind kind)
{
    scope *c = p->c;
    run *r = c->run;
    arena *a = &e->arena;
    e->kind = kind;
    e->run = arena_str(a, r->id);
    e->name = arena_str(a, p->act->name);
    e->derived.source = (id_source){r->created_ms, p->n->id, 'k'};
    if (e->run && kind != EFFECT_STEP)
        effect_key(e);
    e->attempt = (uint32_t)p->number;
    e->once = p->act->once;
    e->code = p->act->code;
    e->input =
        p->act->request ? p->act->request(c, a, p->act) : val_copy(a, p->input ? p->input : val_null());
    if (e->code)
        e->context = effect_context_copy(
            a, (effect_context){r->workflow, r->spent.cost, spend_tokens(r->spent), r->packed_settings});
    c->arena.failed |= a->failed;
    scope_stop_if_troubled(c);
}

typedef enum { LANDED, GROUNDED, LEFT_BEHIND, TIMED_OUT } flight_result;

/* A step's body cannot be stopped, only told. It is waited for if its outcome matters, and else left behind.
 */
static flight_result await(progress *p, flight *f)
{
    scope *c = p->c;
    const action *act = p->act;
    bool is_body = f->effect->code != NULL;
    for (;;) {
        if (flight_is_grounded(f))
            return GROUNDED;
        if ((c->cancelled && !f->despite_cancel) || (c->run->stage->draining && !act->once))
            flight_stop(f);
        if (f->finished)
            return LANDED;
        if (c->cancelled && is_body && !act->once && !act->undo)
            return LEFT_BEHIND;
        int64_t now_ms = act->timeout_ms > 0 ? run_now(c->run) : 0;
        int64_t deadline_ms = act->timeout_ms > 0 ? flight_deadline_ms(f, act->timeout_ms) : 0;
        if (deadline_ms != 0 && now_ms >= deadline_ms)
            return TIMED_OUT;
        scope_wait(c, (waiting){WAIT_EFFECT, time_earlier(deadline_ms, budget_watch_time(c))});
    }
}

static int64_t back_off_ms(const progress *p)
{
    const world *w = p->c->run->world;
    int64_t most_ms = p->act->max_delay_ms > 0 ? p->act->max_delay_ms : USUAL_MAX_DELAY_MS;
    int64_t delay_ms = p->act->delay_ms > 0 ? p->act->delay_ms : USUAL_DELAY_MS;
    for (int64_t i = 1; i < p->failures && delay_ms < most_ms; i++)
        delay_ms = add_saturating(delay_ms, delay_ms);
    if (delay_ms > most_ms)
        delay_ms = most_ms;
    return delay_ms - (int64_t)(w->random(w->data) % (uint64_t)(delay_ms / 4 + 1));
}

static void back_off(progress *p, val failure, int64_t least_wait_ms)
{
    run *r = p->c->run;
    int64_t wait_ms = back_off_ms(p);
    p->at_ms = add_saturating(run_now(r), wait_ms > least_wait_ms ? wait_ms : least_wait_ms);
    move(p, FAILED, failure);
    arena *a = &r->batch.arena;
    run_emit(r, EVENT_RETRYING, p->act->name, p->number,
             val_object(a, "error", p->error, "at", val_int(a, p->at_ms), NULL));
}

static void fail(progress *p, val failure, effect_verdict verdict, int64_t least_wait_ms)
{
    p->unsure |= verdict == EFFECT_UNKNOWN && !p->act->once;
    if (verdict == EFFECT_UNKNOWN && p->act->once) {
        move(p, IN_DOUBT, failure);
    } else if (p->c->cancelled && (p->last_chance || !owes_undo(p))) {
        end(p, p->c->cancelled, p->act->kind == EFFECT_COMMAND);
    } else if (p->act->has_fallback && verdict != EFFECT_FINAL &&
               (verdict == EFFECT_NEEDS_PERSON || p->failures + 1 >= p->act->attempts)) {
        end(p, val_fail(&p->c->arena, ATTEMPT_UNAVAILABLE, "%s", val_failure_message(failure)), false);
    } else if (verdict == EFFECT_NEEDS_PERSON) {
        move(p, BLOCKED, failure);
    } else if (++p->failures >= p->act->attempts || verdict == EFFECT_FINAL) {
        /* With these codes, it may be only the making of its result that failed. */
        end(p, failure, val_failed_as(failure, "limit") || val_failed_as(failure, "invalid"));
    } else {
        back_off(p, failure, least_wait_ms);
    }
}

/* The shortage may be the process's and not the step's, so the first few are not held against it. */
static void starve(progress *p, const flight *f)
{
    val failure = val_fail(&p->c->arena, "memory", "step \"%s\" ran out of memory", p->act->name);
    if (spend_is_zero(p->reserved))
        settle(p, flight_spent(f));
    else
        settle_lost(p);
    if (p->act->once || p->c->cancelled || p->starved >= LIMIT_STARVED_ATTEMPTS) {
        fail(p, failure, EFFECT_UNKNOWN, 0);
        return;
    }
    p->starved++;
    p->unsure = true;
    back_off(p, failure, STARVED_DELAY_MS);
}

static void land(progress *p, const flight *f)
{
    scope *c = p->c;
    const effect *e = f->effect;
    scope_stop_if_troubled(c);
    if (e->arena.failed || e->result == val_out_of_memory()) {
        starve(p, f);
        return;
    }
    settle(p, flight_spent(f));
    if (!val_failed(e->result))
        end(p, e->result ? e->result : val_null(), true);
    else if (atomic_load(&e->stopping) && (!c->cancelled || f->despite_cancel))
        move(p, LOST, NULL); /* told to stop by a host that is closing, which is no fault of the step's */
    else
        fail(p, e->result, e->verdict, e->retry_after_ms);
}

/* Records that the next attempt starts. False if it may not start after all. */
static bool announce(progress *p, bool despite_cancel)
{
    scope *c = p->c;
    progress next = *p;
    next.state = STARTED;
    next.number++;
    next.at_ms = 0;
    next.error = NULL;
    if (c->budget && p->act->worst_case) {
        bool priced = p->act->worst_case(p->act->request(c, &c->scratch, p->act), &next.reserved);
        scope_stop_if_troubled(c);
        arena_free(&c->scratch);
        const char *limited = priced ? NULL : budget_limiting_cost(c);
        if (limited) {
            end(p,
                val_fail(
                    &c->arena, "no_price",
                    "budget \"%s\" limits cost, but model \"%s\"%s has no price; give it one under `price`",
                    limited, p->act->name, p->act->has_fallback ? " or its fallback" : ""),
                false);
            return false;
        }
    }
    if (c->budget &&
        !budget_reserve(c, p->n, next.reserved, val_copy(&c->arena, as_note(&next)), despite_cancel))
        return false;
    if (!c->budget && next.number > 1)
        run_note(c->run, p->n, "attempt", as_note(&next));
    *p = next;
    return true;
}

static void try_once(progress *p)
{
    scope *c = p->c;
    const action *act = p->act;
    bool despite_cancel = owes_undo(p);
    p->last_chance = c->cancelled != NULL;
    if (c->cancelled && !despite_cancel) {
        end(p, c->cancelled, false);
        return;
    }
    if (run_is_held_back(c->run)) {
        scope_wait(c, (waiting){WAIT_DRAIN});
        return;
    }
    if (!announce(p, despite_cancel))
        return;
    flight f;
    prepare(p, flight_begin(c, &f), act->kind);
    f.despite_cancel = despite_cancel;
    if (val_refused(f.effect->input)) {
        settle(p, (spend){0});
        end(p, f.effect->input, false);
        flight_end(&f);
        return;
    }
    run_emit(c->run, act->kind == EFFECT_MODEL ? EVENT_MODEL_STARTED : EVENT_STEP_STARTED, act->name,
             p->number, p->input);
    budget_start_clock(c);
    flight_result result = await(p, &f);
    budget_stop_clock(c);
    if (result == LANDED)
        land(p, &f);
    else
        settle(p, flight_spent(&f));
    flight_end(&f);
    if (result == LANDED)
        return;
    p->overran = result == TIMED_OUT;
    if (result == TIMED_OUT)
        fail(p,
             val_fail(&c->arena, "timeout", "step \"%s\" took more than %lld ms", act->name,
                      (long long)act->timeout_ms),
             EFFECT_UNKNOWN, 0);
    else
        move(p, READY, NULL);
}

/* False if it has used up its attempts, and one more. A probe that always says so must not spin. */
static bool try_again_after_probe(progress *p)
{
    if (val_failed_as(p->error, "lost"))
        move(p, READY, NULL);
    else if (++p->failures <= (p->act->attempts > 0 ? p->act->attempts : 1))
        back_off(p, p->error, 0);
    return p->state != IN_DOUBT;
}

/* False if the probe could not settle it. */
static bool probe(progress *p)
{
    flight f;
    prepare(p, flight_begin(p->c, &f), EFFECT_PROBE);
    f.despite_cancel = true;
    flight_result result = await(p, &f);
    bool knows = result == LANDED && f.effect->verdict != EFFECT_UNKNOWN && !f.effect->arena.failed;
    spend spent = flight_spent(&f);
    settle(p, spent);
    if (knows && f.effect->verdict == EFFECT_MAY_RETRY)
        knows = try_again_after_probe(p);
    else if (knows)
        end(p, f.effect->result, true);
    if (!knows && !spend_is_zero(spent))
        move(p, IN_DOUBT, p->error);
    flight_end(&f);
    if (result == GROUNDED)
        scope_wait(p->c, (waiting){WAIT_DRAIN});
    return knows || result == GROUNDED;
}

static void resolve_doubt(progress *p)
{
    scope *c = p->c;
    const action *act = p->act;
    if (act->has_probe && !p->overran && !request_was_made(c, p->n, p->number) && probe(p))
        return;
    /* A cancel must still learn whether there is something to undo. */
    question q = {WAIT_IN_DOUBT,
                  act->name,
                  val_failure_message(p->error),
                  p->input,
                  .shielded = act->undo != NULL,
                  run_derive_id(c->run, &c->arena, p->n->id, 'k', 0)};
    val decision = request_ask(c, p->n, p->number, &q);
    val state = val_get(decision, "state");
    if (!decision)
        end(p, c->cancelled, true);
    else if (val_is_str(state, "done"))
        end(p, request_value(c, decision, val_null()), true);
    else if (val_is_str(state, "retry"))
        move(p, READY, NULL);
    else
        end(p,
            val_fail(&c->arena, "in_doubt", "step \"%s\" was in doubt, and %s failed it", act->name,
                     val_str_or(val_get(decision, "by"), "a person")),
            true);
}

static void unblock(progress *p)
{
    question q = {WAIT_BLOCKED, p->act->name, val_failure_message(p->error), p->error};
    val decision = request_ask(p->c, p->n, p->number, &q);
    if (val_is_str(val_get(decision, "state"), "approved"))
        move(p, READY, NULL);
    else
        end(p, decision ? p->error : p->c->cancelled, false);
}

static void advance(progress *p)
{
    scope *c = p->c;
    if (p->state == STARTED) {
        settle_lost(p);
        move(p, p->act->once ? IN_DOUBT : LOST, val_fail(&c->arena, "lost", ATTEMPT_LOST));
    } else if (p->state == FAILED && !c->cancelled && run_now(c->run) < p->at_ms) {
        scope_wait(c, (waiting){WAIT_RETRY, p->at_ms, .name = p->act->name, .payload = p->error});
    } else if (p->state == IN_DOUBT) {
        resolve_doubt(p);
    } else if (p->state == BLOCKED) {
        unblock(p);
    } else {
        try_once(p);
    }
}

val attempt_call(scope *c, const action *act, val input)
{
    call_kind kind = act->kind == EFFECT_MODEL     ? CALL_MODEL
                     : act->kind == EFFECT_COMMAND ? CALL_COMMAND
                                                   : CALL_STEP;
    val result = NULL;
    node *n = call_enter(c, &(call){kind, act->name, input, .lenient = kind == CALL_MODEL}, &result);
    if (!n)
        return result;
    progress p = {c, n, act, input};
    read_note(&p);
    while (!n->end)
        advance(&p);
    return call_result(c, n);
}

void attempt_close(scope *c, node *n)
{
    progress p = {c, n};
    read_note(&p);
    settle_lost(&p);
    request_withdraw(c, n);
    bool may_have_acted = n->kind == CALL_STEP || n->kind == CALL_COMMAND;
    call_end(c, n, &(outcome){c->cancelled, may_have_acted ? ENDED_ONCE : 0, p.spent});
}
