#include "engine/run/driver.h"

#include "engine/calls/flight.h"
#include "engine/run/commit.h"
#include "journal/base/limits.h"

#include <stdlib.h>

enum { WRITE_AGAIN_MS = 1000 };

struct driver {
    stage stage;
    map runs;
    list timed;       /* runs whose timer_ms is set */
    int64_t timer_ms; /* no later than the earliest of them */
};

driver *driver_new(const world *w)
{
    driver *d = calloc(1, sizeof *d);
    if (d)
        d->stage.world = w;
    return d;
}

void driver_free(driver *d)
{
    if (!d)
        return;
    size_t cursor = 0;
    for (run *r = NULL; (r = map_next(&d->runs, &cursor));)
        run_free(r);
    map_free(&d->runs);
    fiber_pool_free(&d->stage.fibers);
    free(d);
}

size_t driver_room(const driver *d)
{
    if (d->stage.draining || d->stage.fibers.live_count >= LIMIT_LIVE_SCOPES / 2)
        return 0;
    return d->runs.count < LIMIT_RESIDENT_RUNS ? LIMIT_RESIDENT_RUNS - d->runs.count : 0;
}

size_t driver_run_count(const driver *d)
{
    return d->runs.count;
}

static void forget(driver *d, run *r)
{
    if (map_get(&d->runs, slice_of(r->id)) == r)
        map_remove(&d->runs, slice_of(r->id));
    run_free(r);
}

bool driver_adopt(driver *d, const claimed_run *claimed)
{
    /* A claim comes after the commits of its batch, so an earlier copy can only be one that was fenced. */
    run *earlier = map_get(&d->runs, slice_of(claimed->info.id));
    if (earlier && earlier->writing)
        map_remove(&d->runs, slice_of(earlier->id)); /* its commit will be refused, which frees it */
    else if (earlier)
        forget(d, earlier);
    run *r = run_new(&d->stage, claimed, false);
    if (!r)
        return false;
    if (!map_put(&d->runs, slice_of(r->id), r)) {
        run_free(r);
        return false;
    }
    list_push(&d->stage.ready, &r->ready_link);
    return true;
}

void driver_finished(driver *d, effect *e)
{
    (void)d;
    flight_finished(e);
}

void driver_poke(driver *d, const char *id)
{
    run *r = map_get(&d->runs, slice_of(id));
    if (!r)
        return;
    r->poked = true;
    list_push(&d->stage.ready, &r->ready_link);
}

void driver_drain(driver *d)
{
    d->stage.draining = true;
    size_t cursor = 0;
    for (run *r = NULL; (r = map_next(&d->runs, &cursor));) {
        scope_wake_all(r->top);
        list_push(&d->stage.ready, &r->ready_link);
    }
}

static void set_timer(driver *d, run *r, int64_t timer_ms)
{
    r->timer_ms = timer_ms;
    if (timer_ms == 0) {
        list_remove(&r->timer_link);
        return;
    }
    list_push(&d->timed, &r->timer_link);
    d->timer_ms = time_earlier(d->timer_ms, timer_ms);
}

static void fire_timers(driver *d)
{
    int64_t now_ms = d->stage.world->now_ms(d->stage.world->data);
    if (d->timer_ms == 0 || d->timer_ms > now_ms)
        return;
    d->timer_ms = 0;
    LIST_EACH(&d->timed, run, timer_link, r) {
        if (r->timer_ms > now_ms) {
            d->timer_ms = time_earlier(d->timer_ms, r->timer_ms);
            continue;
        }
        set_timer(d, r, 0);
        list_push(&d->stage.ready, &r->ready_link);
    }
}

static bool write_failed(const run *r)
{
    return r->op.result == STORE_FAILED || r->op.result == STORE_DAMAGED;
}

void driver_turn(driver *d, buf *ops)
{
    fire_timers(d);
    for (size_t due = d->stage.ready.count; due > 0 && d->stage.ready.count > 0; due--) {
        run *r = LIST_POP(&d->stage.ready, run, ready_link);
        if (r->writing || (write_failed(r) && r->timer_ms != 0 && !d->stage.draining))
            continue;
        store_op **slot = buf_extend(ops, sizeof *slot);
        if (!slot) {
            list_push(&d->stage.ready, &r->ready_link);
            return;
        }
        *slot = &r->op;
        /* A commit that could not be written goes again as it is, and until then nothing runs. */
        if (!write_failed(r)) {
            int64_t timer_ms = 0;
            r->writing = commit_prepare(r, &timer_ms);
            set_timer(d, r, timer_ms);
            /* An effect that was just launched may have finished already, and woken its scope. */
            if (r->writing || r->runnable.count == 0)
                list_remove(&r->ready_link);
        } else {
            r->writing = true;
        }
        if (!r->writing)
            buf_truncate(ops, ops->len - sizeof *slot);
    }
}

void driver_written(driver *d, store_op *op)
{
    run *r = (run *)(void *)((char *)op - offsetof(run, op));
    const world *w = d->stage.world;
    r->writing = false;
    if (write_failed(r) && op->result == STORE_FAILED && !d->stage.draining) {
        set_timer(d, r, run_now(r) + WRITE_AGAIN_MS);
    } else if (op->result != STORE_OK && op->result != STORE_CONFLICT) {
        w->released(w->data, r->root, RUN_RUNNING);
        forget(d, r);
    } else if (commit_landed(r)) {
        list_push(&d->stage.ready, &r->ready_link);
    } else {
        w->released(w->data, r->root, op->commit.stored_status);
        forget(d, r);
    }
}

int64_t driver_next_turn_ms(const driver *d)
{
    return d->stage.ready.count > 0 ? 1 : d->timed.count > 0 ? d->timer_ms : 0;
}

static void tell_nobody(void *data, const event *e)
{
    (void)data;
    (void)e;
}

val driver_check(const world *w, arena *a, const claimed_run *history, val *warnings)
{
    world listening = *w;
    listening.notify = tell_nobody; /* so that the batch keeps its events */
    stage s = {&listening};
    run *r = run_new(&s, history, true);
    val failure = val_out_of_memory();
    if (r) {
        scope_run_ready(r);
        if (r->fate == FATE_GOING && !run_out_of_memory(r))
            failure = NULL;
        else if (r->trouble)
            failure = val_copy(a, r->trouble);
        const event *events = BUF_ITEMS(&r->batch.events, event);
        for (size_t i = 0; i < BUF_COUNT(&r->batch.events, event); i++)
            if (events[i].kind == EVENT_WARNING)
                *warnings = val_append(a, *warnings, val_copy(a, events[i].value));
        run_free(r);
    }
    fiber_pool_free(&s.fibers);
    return failure;
}
