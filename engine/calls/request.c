#include "engine/calls/request.h"

#include "engine/shared/requests.h"

static val made_in(scope *c, const node *n, int64_t round)
{
    val note = node_note_value(&c->arena, n, "request");
    return val_int_or(val_get(note, "round"), -1) == round ? note : NULL;
}

bool request_was_made(scope *c, const node *n, int64_t round)
{
    return made_in(c, n, round) != NULL;
}

val request_value(scope *c, val decision, val otherwise)
{
    val value = decision_value(&c->arena, decision);
    return value ? value : otherwise;
}

static void apply(run *r, const row_change changes[REQUEST_CHANGES])
{
    for (size_t i = 0; i < REQUEST_CHANGES; i++)
        run_change(r, changes[i]);
}

static val make(scope *c, node *n, int64_t round, const question *q)
{
    run *r = c->run;
    arena *a = &c->arena;
    int64_t now_ms = run_now(r);
    val id = val_str(a, run_derive_id(r, a, n->id, 'r', (uint64_t)round));
    val kind = val_str(a, wait_name(q->kind));
    val deadline = q->timeout_ms > 0 ? val_int(a, add_saturating(now_ms, q->timeout_ms)) : NULL;
    val message = q->message && *q->message ? val_text(a, slice_of(q->message)) : NULL;
    request made = {val_object(a, "id", id, "kind", kind, "name", val_str(a, q->name), "run",
                               val_str(a, r->id), "root", val_str(a, r->root), "call",
                               val_int(a, (int64_t)n->id), "created", val_int(a, now_ms), "deadline",
                               deadline, "message", message, "schema", q->schema, "key",
                               q->key ? val_str(a, q->key) : NULL, "shielded",
                               q->shielded || c->shielded ? val_bool(true) : NULL, NULL),
                    q->payload ? q->payload : val_null()};
    row_change changes[REQUEST_CHANGES];
    request_create(&r->batch.arena, &made, changes);
    apply(r, changes);
    val note = val_object(a, "id", id, "kind", kind, "round", val_int(a, round), "deadline", deadline, NULL);
    run_note(r, n, "request", note);
    val view = request_view(a, &made, NULL);
    run_emit(r, EVENT_ASKED, q->name, 0, view);
    r->world->announce(r->world->data, r, "request", val_str_or(id, ""), view);
    scope_stop_if_troubled(c);
    return note;
}

static val decision_on(scope *c, const node *n, val made)
{
    val decision = node_note_value(&c->arena, n, "decision");
    return decision && val_equal(val_get(decision, "id"), val_get(made, "id")) ? decision : NULL;
}

/* Adds the rows' changes to the batch, and returns the body of the note. */
static slice decide(scope *c, const node *n, val made, const char *state, bool exclusive)
{
    run *r = c->run;
    arena *a = &r->batch.arena;
    val decision = decision_new(a, val_str_or(val_get(made, "id"), ""), state, NULL, NULL, NULL, run_now(r));
    row_change changes[REQUEST_CHANGES];
    decision_record(a, r->id, r->root, decision, exclusive, changes);
    apply(r, changes);
    return run_note_body(r, n, "decision", decision, NULL);
}

void request_withdraw(scope *c, node *n)
{
    val made = node_note_value(&c->arena, n, "request");
    if (made && !decision_on(c, n, made))
        run_append(c->run, RECORD_NOTE, decide(c, n, made, "withdrawn", false));
}

/* If a person got in first, this commit is refused, and their decision comes back with the refusal. */
static void expire(scope *c, const node *n, val made)
{
    batch_mark mark = run_mark(c->run);
    run_stage(c->run, RECORD_NOTE, decide(c, n, made, "expired", true));
    scope_commit_guarded(c, mark, RUN_RUNNING);
}

/* A decision counts as a timer that fell due when it was made, so that in a race the earliest wins, however
 * late the run hears of it. */
static void take_turn(scope *c, val made, val decision)
{
    scope_go_live(c);
    int64_t made_ms =
        time_earlier(val_int_or(val_get(decision, "decided"), 0), val_int_or(val_get(made, "deadline"), 0));
    scope_wait(c, (waiting){WAIT_INNER, time_earlier(made_ms, run_now(c->run)), .rank = 1});
}

val request_ask(scope *c, node *n, int64_t round, const question *q)
{
    val made = made_in(c, n, round);
    for (bool expiring = false;;) {
        val decision = made ? decision_on(c, n, made) : NULL;
        if (decision && !n->end)
            take_turn(c, made, decision);
        if (decision)
            return val_is_str(val_get(decision, "state"), "withdrawn") ? NULL : decision;
        scope_go_live(c);
        if (c->cancelled && !q->shielded) {
            request_withdraw(c, n);
            return NULL;
        }
        if (!made)
            made = make(c, n, round, q);
        int64_t deadline_ms = expiring ? 0 : val_int_or(val_get(made, "deadline"), 0);
        if (decision_on(c, n, made))
            continue;
        scope_wait(c, (waiting){q->kind, deadline_ms, val_str_or(val_get(made, "id"), ""), q->name});
        if (deadline_ms != 0 && run_now(c->run) >= deadline_ms && !c->cancelled && !decision_on(c, n, made)) {
            expiring = true;
            expire(c, n, made);
        }
    }
}
