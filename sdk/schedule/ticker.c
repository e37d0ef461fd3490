#include "sdk/schedule/ticker.h"

#include "engine/scope/scope.h"
#include "engine/shared/message.h"
#include "engine/shared/status.h"
#include "sdk/host/host.h"
#include "sdk/schedule/calendar.h"
#include "sdk/schedule/declared.h"
#include "sdk/schedule/stored.h"

#include <pawl/agent.h>
#include <stdlib.h>

enum { TICKS_AT_ONCE = 256, TRY_AGAIN_MS = 1000, ON_TIME_MS = 60000, WARN_EVERY_MS = 60000 };

typedef struct {
    store_op op;
    store_command start;
    schedule_changes changes;
    val news; /* for observers, once it is written; may be NULL */
} tick;

void ticker_free(ticker *t)
{
    arena_free(&t->arena);
    buf_free(&t->ticks);
}

void ticker_look_soon(ticker *t)
{
    t->next_ms = 1;
}

static int64_t time_of_tick(const store_row *row)
{
    return strtoll(row->key + strlen(TICK_ROWS), NULL, 10);
}

int64_t ticker_peek(pawl_host *h)
{
    arena a = {0};
    store_row *first = NULL;
    size_t count = 0;
    bool is_read = store_list_rows(h->store, &(store_reader){&a}, TICK_ROWS, 1, &first, &count) == STORE_OK;
    int64_t time_ms = is_read && count > 0 ? time_of_tick(first) : 0;
    arena_free(&a);
    return time_ms > 0 || (is_read && count == 0) ? time_ms : 1; /* a look will say what is wrong */
}

void ticker_expect(ticker *t, int64_t time_ms)
{
    t->next_ms = time_earlier(t->next_ms, t->declared ? time_ms : 1);
}

static void tell(pawl_host *h, val text)
{
    app_notify(&h->app, h, &(event){EVENT_WARNING, NULL, "", 0, text});
}

/* A real host looks again at its next poll. */
static void complain(ticker *t, pawl_host *h, const char *name, const char *why)
{
    if (host_now(h) < t->quiet_until_ms)
        return;
    t->quiet_until_ms = host_now(h) + WARN_EVERY_MS;
    arena a = {0};
    why = why ? why : "out of memory";
    tell(h, name ? val_strf(&a, "schedule %s is held up: %s", name, why)
                 : val_strf(&a, "schedules are held up: %s", why));
    arena_free(&a);
}

void ticker_declare(ticker *t, pawl_host *h)
{
    arena a = {0};
    val failure = declared_store(h, &a);
    t->declared = !failure;
    if (failure)
        complain(t, h, NULL, val_failure_message(failure));
    arena_free(&a);
}

static const char *time_text(arena *a, int64_t time_ms)
{
    int64_t day = calendar_day_of(time_ms / 1000);
    int second = (int)(time_ms / 1000 - day * DAY_S);
    date d = calendar_date(day);
    return val_slice(val_strf(a, "%04d-%02d-%02dT%02d:%02d:%02dZ", d.year, d.month, d.day, second / HOUR_S,
                              second / MINUTE_S % 60, second % MINUTE_S))
        .data;
}

static store_command start_of(arena *a, const schedule *s, int64_t now_ms)
{
    const char *workflow = val_str_or(val_get(s->definition, "workflow"), "");
    val input = val_get(s->definition, "input"), settings = val_get(s->definition, "settings");
    bool is_turn = strcmp(workflow, PAWL_AGENT) == 0;
    if (!input && !is_turn)
        input = val_object(a, "schedule", val_str(a, s->name), "time", s->last_ms, NULL);
    store_command start =
        message_start(a, now_ms, val_str_or(s->last_run, ""), workflow, input, settings, NULL);
    start.name = is_turn ? arena_str(a, val_str_or(val_get(val_get(settings, "agent"), "name"), NULL)) : NULL;
    return start;
}

static store_result find_run(pawl_host *h, arena *a, val id, run_info *info)
{
    return val_is_null(id) ? STORE_NOT_FOUND
                           : store_get_run(h->store, &(store_reader){a}, val_str_or(id, ""), info);
}

/* False if the schedule must wait for its last run, or to be able to read it. What `k` needs goes in `keep`.
 */
static bool plan(pawl_host *h, arena *a, const schedule *s, const timing *times, arena *keep, tick *k)
{
    int64_t now_ms = host_now(h);
    run_info info;
    store_result last =
        times->overlap == PAWL_OVERLAP_ALLOW ? STORE_NOT_FOUND : find_run(h, a, s->last_run, &info);
    bool busy = last == STORE_OK && !status_ended(info.status);
    if (last == STORE_FAILED || (busy && times->overlap == PAWL_OVERLAP_WAIT))
        return false;
    int64_t time_ms =
        times->catch_up == PAWL_CATCH_UP_ALL ? s->next_ms : timing_latest(times, s->next_ms, now_ms);
    bool late = times->catch_up == PAWL_CATCH_UP_NONE && now_ms - time_ms > ON_TIME_MS;
    schedule next = *s;
    next.next_ms = timing_next(times, time_ms);
    if (busy)
        k->news = val_strf(keep, "schedule %s skips %s, since run %s has not ended", s->name,
                           time_text(a, time_ms), info.id);
    else if (late || time_ms != s->next_ms)
        k->news = val_strf(keep, "schedule %s missed %s, and %s %s", s->name, time_text(a, s->next_ms),
                           late ? "goes on at" : "catches up with one run for",
                           time_text(a, late ? next.next_ms : time_ms));
    if (!busy && !late) {
        next.last_run = val_strf(a, "%s@%s", s->name, time_text(a, time_ms));
        next.last_ms = val_int(a, time_ms);
        /* It is there already if the clock was put back, or if someone started it by hand. */
        if (find_run(h, a, next.last_run, &info) != STORE_OK)
            k->start = start_of(keep, &next, now_ms);
    }
    k->changes = schedule_change(keep, s, &next);
    return true;
}

/* Unless the schedule has been given this time again since it was read. */
static schedule_changes clear_stray(arena *keep, const schedule *s, const char *key)
{
    row_action nothing = s->version > 0 ? ROW_CREATE : ROW_DELETE;
    return (schedule_changes){{{nothing, ROW_REQUIRE_VERSION, {schedule_key(keep, s->name), s->version}},
                               {ROW_DELETE, .row = {arena_str(keep, key)}}},
                              2};
}

static void consider(ticker *t, pawl_host *h, const char *key)
{
    arena a = {0};
    store_reader reader = {&a};
    const char *name = strrchr(key, '/') + 1;
    schedule s;
    timing times;
    tick k = {0};
    val failure = NULL;
    if (schedule_read(h->store, &reader, name, &s) != STORE_OK)
        failure = host_store_failure(&a, reader.problem.message);
    else if (s.version == 0 || strcmp(schedule_tick_key(&a, &s), key) != 0)
        k.changes = clear_stray(&t->arena, &s, key);
    else if (!(failure = definition_timing(&a, s.definition, &times)))
        t->held |= !plan(h, &a, &s, &times, &t->arena, &k);
    if (failure || a.failed)
        complain(t, h, name, a.failed ? NULL : val_failure_message(failure));
    else if (k.changes.count > 0)
        buf_add(&t->ticks, &k, sizeof k);
    arena_free(&a);
}

/* Schedules that are held stay at the front, so it reads ever further until it is past them. */
static void look(ticker *t, pawl_host *h)
{
    arena a = {0};
    const char *done = "";
    t->next_ms = 0;
    t->held = false;
    for (size_t most = 2, count = 1; t->next_ms == 0 && count >= most / 2; most *= 2) {
        store_reader reader = {&a};
        store_row *rows = NULL;
        count = 0;
        if (store_list_rows(h->store, &reader, TICK_ROWS, most, &rows, &count) != STORE_OK)
            complain(t, h, NULL, reader.problem.message);
        for (size_t i = 0; i < count && t->next_ms == 0; i++) {
            int64_t time_ms = time_of_tick(&rows[i]);
            if (time_ms > host_now(h) || BUF_COUNT(&t->ticks, tick) == TICKS_AT_ONCE)
                t->next_ms = time_ms;
            else if (strcmp(rows[i].key, done) > 0)
                consider(t, h, done = rows[i].key);
        }
    }
    arena_free(&a);
}

bool ticker_add(ticker *t, pawl_host *h, buf *ops)
{
    if (t->next_ms == 0 || t->next_ms > host_now(h))
        return false;
    if (!t->declared)
        ticker_declare(t, h);
    look(t, h);
    size_t count = t->arena.failed ? 0 : BUF_COUNT(&t->ticks, tick);
    for (size_t i = 0; i < count; i++) {
        tick *k = &BUF_ITEMS(&t->ticks, tick)[i];
        k->op = (store_op){OP_SUBMIT,
                           .submit = {&k->start, k->start.run ? 1 : 0, k->changes.items, k->changes.count},
                           &t->arena, STORE_FAILED};
        store_op *op = &k->op;
        buf_add(ops, &op, sizeof op);
    }
    if (count == 0)
        ticker_free(t);
    return count > 0;
}

static bool moves_schedules(const ticker *t, const store_op *op)
{
    if (op->result != STORE_OK)
        return false;
    for (size_t i = 0; i < op->commit.change_count; i++)
        if (strncmp(op->commit.changes[i].row.key, TICK_ROWS, strlen(TICK_ROWS)) == 0)
            return true;
    return t->held && status_ended(op->commit.status);
}

void ticker_notice(ticker *t, store_op *const *commits, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (moves_schedules(t, commits[i]))
            ticker_look_soon(t);
}

void ticker_written(ticker *t, pawl_host *h)
{
    for (size_t i = 0; i < BUF_COUNT(&t->ticks, tick); i++) {
        const tick *k = &BUF_ITEMS(&t->ticks, tick)[i];
        if (k->op.result == STORE_OK && k->news)
            tell(h, k->news);
        if (k->op.result == STORE_FAILED || k->op.result == STORE_DAMAGED)
            complain(t, h, NULL, k->op.why);
        /* A refusal most often means that another host was first. Waiting keeps any other from spinning. */
        t->next_ms = time_earlier(t->next_ms, k->op.result == STORE_OK ? 1 : host_now(h) + TRY_AGAIN_MS);
    }
    ticker_free(t);
}
