#include "engine/calls/meter.h"

#include "engine/scope/call.h"

/* Reservations of other runs end without a word to this one, so it looks again, less and less often. */
enum { FIRST_LOOK_MS = 20, LAST_LOOK_MS = 2000 };

const char *const MEASURE_NAMES[MEASURE_COUNT] = {"cost", "tokens", "time_ms"};

static bool limits(const budget *b, measure m)
{
    return b->limited & (1U << m);
}

int64_t meter_amount(spend s, measure m)
{
    return m == MEASURE_COST ? s.cost : m == MEASURE_TOKENS ? spend_tokens(s) : 0;
}

const char *meter_key(run *r, const char *id, const char *what, const char *suffix)
{
    const char *key = arena_printf(&r->batch.arena, "budget/%s/%s%s", id, what, suffix);
    return key ? key : "budget/";
}

static store_row read_row(run *r, const budget *b, const char *what, const char *suffix)
{
    return run_read_row(r, &r->batch.arena, meter_key(r, b->id, what, suffix));
}

static void change(run *r, const budget *b, row_action how, measure m, const char *suffix, int64_t amount)
{
    if (amount != 0)
        run_change(
            r, (row_change){how, .row = {meter_key(r, b->id, MEASURE_NAMES[m], suffix), .count = amount}});
}

static int64_t left_of(run *r, const budget *b, measure m)
{
    store_row row = read_row(r, b, MEASURE_NAMES[m], "");
    return row.version > 0 ? row.count : INT64_MAX;
}

int64_t meter_unspent(run *r, const budget *b, measure m)
{
    int64_t held = m == MEASURE_TIME ? 0 : read_row(r, b, MEASURE_NAMES[m], "-held").count;
    return add_saturating(left_of(r, b, m), held);
}

bool meter_has_rows(run *r, const budget *b)
{
    for (measure m = 0; m < MEASURE_COUNT; m++)
        if (limits(b, m))
            return read_row(r, b, MEASURE_NAMES[m], "").version > 0;
    return false;
}

bool meter_was_refused(run *r, const budget *b)
{
    return read_row(r, b, "refused", "").version > 0;
}

/* Cleaning up is charged, but it cannot be made to wait for a budget that will not grow. */
static bool holds_back(const scope *c, const budget *b)
{
    return !c->undoing && !(c->shielded && meter_was_refused(c->run, b));
}

static void tell_keeper(scope *c, const budget *b, measure m, int64_t need)
{
    run *r = c->run;
    arena *a = &r->batch.arena;
    const char *tag = arena_printf(a, NEED_TAG "%s", r->id);
    val note = VAL_LIST_OF(a, val_int(a, m), val_int(a, need));
    scope_stop_if_troubled(c);
    if (meter_was_refused(r, b))
        return; /* a cancel is on its way */
    if (!b->keeper)
        run_send(r, message_note(a, b->run, b->call, tag, note));
    else if (val_is_null(node_note_value(a, b->keeper->node, tag)))
        run_note(r, b->keeper->node, tag, note);
    scope_wake(b->keeper);
}

/* False if it had to wait. Every budget must have `least` unspent, even for work that costs nothing. */
static bool pass_gate(scope *c, spend worst, int64_t least, int64_t *look_ms)
{
    run *r = c->run;
    bool reserved_by_others = false;
    for (const budget *b = c->budget; b; b = b->outer) {
        for (measure m = 0; m < MEASURE_COUNT; m++) {
            int64_t need = meter_amount(worst, m);
            if (!limits(b, m) || !holds_back(c, b))
                continue;
            if (meter_unspent(r, b, m) < (need > least ? need : least)) {
                tell_keeper(c, b, m, need);
                scope_wait(c, (waiting){WAIT_BUDGET, .name = b->name});
                return false;
            }
            reserved_by_others |= need > 0 && left_of(r, b, m) < need;
        }
    }
    if (reserved_by_others) {
        *look_ms = *look_ms == 0 ? FIRST_LOOK_MS : *look_ms * 2 < LAST_LOOK_MS ? *look_ms * 2 : LAST_LOOK_MS;
        scope_wait(c, (waiting){WAIT_SHARE, run_now(r) + *look_ms});
    }
    return !reserved_by_others;
}

/* True if any of the changes has a condition. */
static bool take(scope *c, spend worst, bool force)
{
    bool conditional = false;
    for (const budget *b = c->budget; b; b = b->outer) {
        for (measure m = 0; m < MEASURE_COUNT; m++) {
            int64_t need = meter_amount(worst, m);
            if (!limits(b, m) || need == 0)
                continue;
            bool checked = !force && holds_back(c, b) && left_of(c->run, b, m) != INT64_MAX;
            change(c->run, b, checked ? ROW_TAKE : ROW_ADD, m, "", checked ? need : -need);
            change(c->run, b, ROW_ADD, m, "-held", need);
            conditional |= checked;
        }
    }
    return conditional;
}

bool budget_reserve(scope *c, const node *n, spend worst, val note, bool force)
{
    run *r = c->run;
    for (int64_t look_ms = 0; force || (!c->cancelled && !r->stage->draining);) {
        if (!force && !pass_gate(c, worst, 1, &look_ms))
            continue;
        batch_mark mark = run_mark(r);
        if (!take(c, worst, force)) {
            run_note(r, n, "attempt", note);
            return true;
        }
        run_stage(r, RECORD_NOTE, run_note_body(r, n, "attempt", note, NULL));
        if (scope_commit_guarded(c, mark, RUN_RUNNING))
            return true;
    }
    return false;
}

void budget_settle(scope *c, spend reserved, spend spent)
{
    for (const budget *b = c->budget; b; b = b->outer) {
        for (measure m = 0; m < MEASURE_COUNT; m++) {
            if (!limits(b, m))
                continue;
            change(c->run, b, ROW_ADD, m, "", meter_amount(reserved, m) - meter_amount(spent, m));
            change(c->run, b, ROW_ADD, m, "-held", -meter_amount(reserved, m));
        }
    }
    if (!spend_is_zero(reserved))
        scope_wake_waiting(c->run, WAIT_SHARE, NULL);
}

val budget_spend(scope *c, spend spent)
{
    val result = NULL;
    arena *a = &c->arena;
    val input =
        val_object(a, "cost", val_int(a, spent.cost), "tokens", val_int(a, spend_tokens(spent)), NULL);
    node *n = call_enter(c, &(call){CALL_SPEND, "spend", input}, &result);
    if (!n)
        return result;
    if (!node_note(n, "billed")) {
        budget_settle(c, (spend){0}, spent);
        run_bill(c->run, spent);
        if (c->budget)
            run_note(c->run, n, "billed", NULL);
    }
    for (int64_t look_ms = 0; !c->cancelled && !pass_gate(c, (spend){0}, 0, &look_ms);)
        continue;
    return call_finish(c, n, &(outcome){c->cancelled, .spent = spent});
}

const char *budget_limiting_cost(const scope *c)
{
    const budget *b = c->budget;
    while (b && !limits(b, MEASURE_COST))
        b = b->outer;
    return b ? b->name : NULL;
}

static void charge_time(run *r, budget *b)
{
    int64_t now_ms = run_now(r);
    if (limits(b, MEASURE_TIME) && b->at_work > 0 && now_ms > b->since_ms)
        change(r, b, ROW_ADD, MEASURE_TIME, "", b->since_ms - now_ms);
    b->since_ms = now_ms;
}

void budget_start_clock(scope *c)
{
    for (budget *b = c->budget; b; b = b->outer) {
        charge_time(c->run, b);
        b->at_work++;
    }
}

void budget_stop_clock(scope *c)
{
    for (budget *b = c->budget; b; b = b->outer) {
        charge_time(c->run, b);
        b->at_work--;
    }
}

int64_t budget_watch_time(scope *c)
{
    run *r = c->run;
    int64_t next_ms = 0;
    for (budget *b = c->budget; b; b = b->outer) {
        if (!limits(b, MEASURE_TIME) || b->at_work == 0 || c->cancelled || !holds_back(c, b))
            continue;
        int64_t up_ms = add_saturating(b->since_ms, left_of(r, b, MEASURE_TIME));
        if (up_ms > run_now(r)) {
            next_ms = time_earlier(next_ms, up_ms);
            continue;
        }
        /* At every wake, because a grant may be less than what has run out while it was awaited. */
        charge_time(r, b);
        tell_keeper(c, b, MEASURE_TIME, 0);
    }
    return next_ms;
}

static val describe_from(const budget *b, arena *a)
{
    if (!b)
        return NULL;
    val one = VAL_LIST_OF(a, val_str(a, b->id), val_str(a, b->name), val_str(a, b->run),
                          val_int(a, (int64_t)b->call), val_int(a, b->limited));
    return val_append(a, describe_from(b->outer, a), one);
}

val budget_describe(const scope *c, arena *a)
{
    return describe_from(c->budget, a);
}

void budget_inherit(scope *top, val described)
{
    for (size_t i = 0; i < val_len(described); i++) {
        val one = val_at(described, i);
        budget *b = ARENA_NEW(&top->arena, budget);
        scope_stop_if_troubled(top);
        *b = (budget){top->budget,
                      val_str_or(val_at(one, 0), ""),
                      val_str_or(val_at(one, 1), ""),
                      val_str_or(val_at(one, 2), ""),
                      (uint64_t)val_int_or(val_at(one, 3), 0),
                      (unsigned)val_int_or(val_at(one, 4), 0)};
        top->budget = b;
    }
}
