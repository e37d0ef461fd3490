#include "engine/calls/budget.h"

#include "engine/calls/interrupt.h"
#include "engine/calls/meter.h"
#include "engine/value/json.h"

#include <string.h>

static const char ANSWER_SCHEMA[] = "{\"type\":[\"integer\",\"object\"],\"minimum\":1,\"required\":[\"add\"],"
                                    "\"properties\":{\"add\":{\"type\":\"integer\",\"minimum\":1}}}";

typedef struct {
    scope_fn fn;
    val input;
    budget budget;
    int64_t limit[MEASURE_COUNT]; /* as it began */
    node *body;
} keeper;

/* The note "granted" is [the last approval that was acted on, then what was added to each measure]. */
static int64_t granted(scope *c, size_t index)
{
    return val_int_or(val_at(node_note_value(&c->arena, c->node, "granted"), index), 0);
}

static int64_t limit_now(scope *c, const keeper *k, measure m)
{
    return add_saturating(k->limit[m], granted(c, 1 + m));
}

static void put_row(scope *c, row_action how, const char *what, const char *suffix, int64_t count)
{
    run *r = c->run;
    const char *id = run_derive_id(r, &r->batch.arena, c->node->id, 'b', 0);
    run_change(r, (row_change){how, .row = {meter_key(r, id, what, suffix), .count = count}, r->id});
}

/* After a retry or a rerun it may have no rows and yet have a past, whose cost still counts. */
static void open_rows(scope *c, const keeper *k)
{
    if (c->node->end || meter_has_rows(c->run, &k->budget))
        return;
    const node *body = call_next(c);
    spend spent = body ? node_spent(&c->scratch, body) : (spend){0};
    scope_stop_if_troubled(c);
    arena_free(&c->scratch);
    for (measure m = 0; m < MEASURE_COUNT; m++) {
        if (k->limit[m] > 0)
            put_row(c, ROW_CREATE, MEASURE_NAMES[m], "", limit_now(c, k, m) - meter_amount(spent, m));
        if (k->limit[m] > 0 && m != MEASURE_TIME)
            put_row(c, ROW_CREATE, MEASURE_NAMES[m], "-held", 0);
    }
}

void budget_discard(scope *c)
{
    for (measure m = 0; m < MEASURE_COUNT; m++) {
        put_row(c, ROW_DELETE, MEASURE_NAMES[m], "", 0);
        put_row(c, ROW_DELETE, MEASURE_NAMES[m], "-held", 0);
    }
}

/* A retry of a failed budget goes on from what was left. */
static void close_rows(scope *c, val result)
{
    put_row(c, ROW_DELETE, "refused", "", 0);
    if (!val_failed(result))
        budget_discard(c);
}

static val describe_trip(scope *c, const keeper *k, measure m, int64_t need, int64_t unspent)
{
    arena *a = &c->arena;
    int64_t limit = limit_now(c, k, m);
    int64_t short_by = add_saturating(need > 0 ? need : 1, -unspent);
    return val_object(a, "budget", val_str(a, c->name), "what", val_str(a, MEASURE_NAMES[m]), "limit",
                      val_int(a, limit), "spent", val_int(a, add_saturating(limit, -unspent)), "need",
                      val_int(a, need), "add", val_int(a, short_by > k->limit[m] ? short_by : k->limit[m]),
                      NULL);
}

/* Wakes those whose need is met or will never be. Returns the trip of the first other need, or NULL. */
static val serve_needs(scope *c, const keeper *k)
{
    run *r = c->run;
    arena *a = &r->batch.arena;
    bool refused = meter_was_refused(r, &k->budget);
    val trip = NULL;
    LIST_EACH(&c->node->notes, entry, link, note) {
        bool is_need = strncmp(note->tag, NEED_TAG, strlen(NEED_TAG)) == 0;
        val need = is_need ? record_field(a, note->record.body, NOTE_VALUE) : NULL;
        if (val_is_null(need))
            continue;
        measure m = (measure)((uint64_t)val_int_or(val_at(need, 0), 0) % MEASURE_COUNT);
        int64_t amount = val_int_or(val_at(need, 1), 0);
        int64_t unspent = meter_unspent(r, &k->budget, m);
        if (!refused && (unspent < amount || unspent <= 0)) {
            trip = trip ? trip : describe_trip(c, k, m, amount, unspent);
            continue;
        }
        const char *tag = arena_str(a, note->tag);
        scope_stop_if_troubled(c);
        if (strcmp(tag + strlen(NEED_TAG), r->id) == 0)
            scope_wake_all(k->body->waiter);
        else
            run_send(r, message_wake(tag + strlen(NEED_TAG)));
        run_note(r, c->node, tag, NULL);
    }
    return trip;
}

static const char *explain(arena *a, val trip, bool asking)
{
    const char *name = val_str_or(val_get(trip, "budget"), "");
    const char *what = val_str_or(val_get(trip, "what"), "");
    long long numbers[] = {val_int_or(val_get(trip, "spent"), 0), val_int_or(val_get(trip, "limit"), 0),
                           val_int_or(val_get(trip, "need"), 0), val_int_or(val_get(trip, "add"), 0)};
    const char *texts[COUNT_OF(numbers)];
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        if (strcmp(what, "cost") == 0)
            texts[i] = arena_printf(a, "$%lld.%06lld", numbers[i] / 1000000, numbers[i] % 1000000);
        else
            texts[i] = arena_printf(a, "%lld %s", numbers[i], strcmp(what, "tokens") == 0 ? "tokens" : "ms");
    }
    if (a->failed)
        return "";
    const char *text =
        arena_printf(a, "budget \"%s\" has used %s of %s%s%s%s%s", name, texts[0], texts[1],
                     numbers[2] > 0 ? ", and the next call may take " : "", numbers[2] > 0 ? texts[2] : "",
                     asking ? "; approving adds " : "", asking ? texts[3] : "");
    return text ? text : "";
}

static void grant(scope *c, const node *approval, val trip, int64_t amount)
{
    arena *a = &c->arena;
    val note = val_append(a, NULL, val_int(a, (int64_t)approval->id));
    for (measure m = 0; m < MEASURE_COUNT; m++) {
        int64_t added = val_is_str(val_get(trip, "what"), MEASURE_NAMES[m]) ? amount : 0;
        note = val_append(a, note, val_int(a, add_saturating(granted(c, 1 + m), added)));
        if (added > 0)
            put_row(c, ROW_ADD, MEASURE_NAMES[m], "", added);
    }
    run_note_by(c->run, c->node, "granted", note, approval);
}

static void refuse(scope *c, const keeper *k, val trip, const char *why)
{
    put_row(c, ROW_CREATE, "refused", "", 0);
    scope_cancel_call(c->run, k->body, val_strf(&c->arena, "%s; %s", explain(&c->arena, trip, false), why));
    scope_wake_all(k->body->waiter);
}

static void ask_for_more(scope *c, const keeper *k, val trip)
{
    arena *a = &c->arena;
    question q = {WAIT_APPROVAL, "budget", explain(a, trip, true), trip,
                  json_parse(a, slice_of(ANSWER_SCHEMA))};
    node *approval = interrupt_spawn(c, &q);
    while (approval && approval->waiter) {
        if (k->body->end && !approval->end) {
            scope_go_live(c);
            scope_cancel_call(c->run, approval, val_str(a, "the work ended without it"));
        }
        if (approval->waiter)
            scope_wait(c, (waiting){WAIT_INNER});
    }
    val answer = approval ? node_result(a, approval) : c->frame.error;
    c->frame.error = NULL;
    if (k->body->end || call_next(c) || (approval && granted(c, 0) >= (int64_t)approval->id))
        return;
    scope_go_live(c);
    int64_t amount = val_int_or(val_is_number(answer) ? answer : val_get(answer, "add"), 0);
    if (approval && amount > 0)
        grant(c, approval, trip, amount);
    else
        refuse(c, k, trip,
               val_failed(answer) ? val_failure_message(answer) : "the approval added nothing to it");
}

const char *budget_asked_for(arena *a, const request *q)
{
    val schema = val_get(q->about, "schema");
    if (!schema || !val_key_is(q->about, "name", "budget") ||
        !val_equal(schema, json_parse(a, slice_of(ANSWER_SCHEMA))))
        return NULL;
    return val_str_or(val_get(q->payload, "what"), NULL);
}

static val conclude(scope *c, const keeper *k)
{
    arena *a = &c->arena;
    val result = NULL;
    val trip = NULL;
    val answer = NULL;
    scope_wait_for_children(c);
    LIST_EACH(&c->node->children, node, link, n) {
        val adopted = call_adopt(c, n, a).result;
        if (n == k->body) {
            result = adopted;
        } else {
            trip = node_input(a, n);
            answer = adopted;
        }
    }
    if (!val_failed_as(result, "cancelled") || !trip)
        return result;
    if (val_failed_as(answer, "restore"))
        return answer;
    val draft = node_note_value(a, c->node, "draft");
    return draft ? draft : val_fail_with(a, val_fail(a, "budget", "%s", val_failure_message(result)), trip);
}

static val keep(scope *c, val limits)
{
    run *r = c->run;
    keeper *k = c->data;
    k->budget =
        (budget){c->budget,  run_derive_id(r, &c->arena, c->node->id, 'b', 0), c->name, r->id, c->node->id,
                 .keeper = c};
    for (measure m = 0; m < MEASURE_COUNT; m++) {
        k->limit[m] = val_int_or(val_get(limits, MEASURE_NAMES[m]), 0);
        k->budget.limited |= k->limit[m] > 0 ? 1U << m : 0;
    }
    c->ended = close_rows;
    open_rows(c, k);
    k->body = nest_spawn(c, &(nested){{CALL_SCOPE, c->name, k->input}, k->fn});
    if (!k->body)
        return c->frame.error;
    if (k->body->waiter)
        k->body->waiter->budget = &k->budget;
    for (node *n = NULL; (n = call_next(c));)
        ask_for_more(c, k, node_input(&c->arena, n));
    if (!k->body->end)
        scope_go_live(c);
    while (!k->body->end) {
        val trip = serve_needs(c, k);
        if (trip)
            ask_for_more(c, k, trip);
        else
            scope_wait(c, (waiting){WAIT_INNER});
    }
    return conclude(c, k);
}

val budget_call(scope *c, const char *name, scope_fn fn, val input, val limits)
{
    keeper k = {fn, input};
    /* The limits are those that it began with: its rows exist by then. */
    node *n = nest_spawn(c, &(nested){{CALL_BUDGET, name, limits, .lenient = true}, keep, &k});
    if (n && n->waiter)
        n->waiter->input = node_input(&n->waiter->arena, n);
    return nest_result(c, n);
}

val budget_draft(scope *c, val draft)
{
    val result = NULL;
    node *n = call_enter(c, &(call){CALL_DRAFT, "draft", draft}, &result);
    if (!n)
        return result;
    if (c->budget && c->budget->keeper && !c->budget->keeps_no_draft)
        run_note_by(c->run, c->budget->keeper->node, "draft", draft, n);
    return call_finish(c, n, &(outcome){0});
}
