#include "engine/run/driver.h"

#include "engine/calls/flight.h"
#include "engine/run/commit.h"
#include "engine/run/trial.h"
#include "journal/base/limits.h"

#include <stdlib.h>

enum { WRITE_AGAIN_MS = 1000 };

struct driver {
    stage stage;
    map runs;
    list timed;       /* runs whose timer_ms is set */
    int64_t timer_ms; /* no later than the earliest of them */
    int64_t trial_ms;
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
    if (d->stage.draining || d->stage.stand || d->stage.fibers.live_count >= LIMIT_LIVE_SCOPES / 2)
        return 0;
    return d->runs.count < LIMIT_RESIDENT_RUNS ? LIMIT_RESIDENT_RUNS - d->runs.count : 0;
}

size_t driver_run_count(const driver *d)
{
    return d->runs.count;
}

void driver_shed(driver *d)
{
    fiber_pool_free(&d->stage.fibers);
}

bool driver_holds(const driver *d, const char *id)
{
    return map_get(&d->runs, slice_of(id)) != NULL;
}

static void adjourn(driver *d, run *r, bool leaving)
{
    if (!trial_adjourn(r, leaving))
        return;
    size_t cursor = 0;
    for (run *other = NULL; (other = map_next(&d->runs, &cursor));)
        scope_wake_waiting(other, WAIT_DRAIN, NULL);
}

static void forget(driver *d, run *r)
{
    adjourn(d, r, true);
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
    run_make_ready(r);
    /* At once, so that the runs which were claimed with it start no step first. */
    if (r->suspect && r->fate == FATE_GOING) {
        list_remove(&r->ready_link);
        trial_admit(r);
        d->trial_ms = 1;
    }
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
    run_make_ready(r);
}

void driver_disown(driver *d)
{
    const world *w = d->stage.world;
    list idle = {0};
    size_t cursor = 0;
    for (run *r = NULL; (r = map_next(&d->runs, &cursor));) {
        r->disowned = true;
        LIST_EACH(&r->flights, flight, link, f)
            flight_stop(f);
        list_remove(&r->timer_link);
        if (!r->writing) /* else it goes when its commit comes back */
            list_push(&idle, &r->timer_link);
    }
    for (run *r = NULL; (r = LIST_POP(&idle, run, timer_link));) {
        w->released(w->data, r->root, RUN_RUNNING);
        forget(d, r);
    }
}

void driver_drain(driver *d)
{
    d->stage.draining = true;
    list_move_all(&d->stage.ready, &d->stage.held);
    size_t cursor = 0;
    for (run *r = NULL; (r = map_next(&d->runs, &cursor));) {
        scope_wake_all(r->top);
        run_make_ready(r);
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
        run_make_ready(r);
    }
}

static bool write_failed(const run *r)
{
    return r->op.result == STORE_FAILED || r->op.result == STORE_DAMAGED;
}

/* True if `r->op` must now be written. */
static bool cycle(driver *d, run *r)
{
    /* A commit that could not be written goes again as it is, and until then nothing runs. */
    if (write_failed(r))
        return r->timer_ms == 0 || d->stage.draining;
    if (r->suspect && d->stage.draining && r->fate == FATE_GOING && !r->mark) {
        commit_prepare_as_is(r, RUN_QUEUED);
        return true;
    }
    trial_ruling ruling = trial_admit(r);
    if (ruling == TRIAL_MARK)
        commit_prepare_as_is(r, RUN_RUNNING);
    /* Its timer may have fired before the clock went back, and nothing else would wake it. */
    if (ruling == TRIAL_HOLD && !r->ready_link.in)
        set_timer(d, r, scope_next_due_ms(r));
    if (ruling != TRIAL_GO)
        return ruling == TRIAL_MARK;
    int64_t timer_ms = 0;
    bool write = commit_prepare(r, &timer_ms);
    set_timer(d, r, timer_ms);
    /* An effect that was just launched may have finished already, and woken its scope. */
    if (write || r->runnable.count == 0)
        list_remove(&r->ready_link);
    return write;
}

void driver_turn(driver *d, size_t most_runs, buf *ops)
{
    fire_timers(d);
    for (size_t due = d->stage.ready.count < most_runs ? d->stage.ready.count : most_runs;
         due > 0 && d->stage.ready.count > 0; due--) {
        store_op **slot = buf_extend(ops, sizeof *slot);
        if (!slot)
            return;
        run *r = LIST_POP(&d->stage.ready, run, ready_link);
        *slot = &r->op;
        if (r->writing || !cycle(d, r)) {
            buf_truncate(ops, ops->len - sizeof *slot);
            continue;
        }
        r->writing = true;
        d->stage.writing++;
    }
    if (d->stage.stand)
        d->trial_ms = trial_call(&d->stage, d->stage.world->now_ms(d->stage.world->data));
}

void driver_written(driver *d, store_op *op)
{
    run *r = (run *)(void *)((char *)op - offsetof(run, op));
    const world *w = d->stage.world;
    r->writing = false;
    d->stage.writing--;
    if (r->disowned && (op->result != STORE_OK || op->commit.status == RUN_RUNNING))
        op->result = STORE_FENCED;
    if (op->result == STORE_FAILED && !d->stage.draining) {
        set_timer(d, r, run_now(r) + WRITE_AGAIN_MS);
    } else if (op->result == STORE_DAMAGED && r->fate == FATE_GOING) {
        run_trouble(r, FATE_BROKEN,
                    val_fail(&r->answers, "damaged", "%s", op->why ? op->why : "the store is damaged"));
        op->result = STORE_OK;
        run_make_ready(r);
    } else if (op->result != STORE_OK && op->result != STORE_CONFLICT) {
        w->released(w->data, r->root, RUN_RUNNING);
        forget(d, r);
    } else if (commit_landed(r)) {
        run_make_ready(r);
        adjourn(d, r, false);
    } else {
        w->released(w->data, r->root, op->commit.stored_status);
        forget(d, r);
    }
}

int64_t driver_next_turn_ms(const driver *d)
{
    if (d->stage.ready.count > 0)
        return 1;
    return time_earlier(d->timed.count > 0 ? d->timer_ms : 0, d->stage.stand ? d->trial_ms : 0);
}

uint64_t driver_running(driver *d)
{
    return atomic_load(&d->stage.running) ? atomic_load(&d->stage.resumes) : 0;
}

const char *driver_name_running(driver *d, arena *a, const char **run_id)
{
    scope *c = atomic_exchange(&d->stage.running, NULL);
    if (!c)
        return NULL;
    const char *name = arena_str(a, c->name);
    *run_id = arena_str(a, c->run->id);
    atomic_store(&d->stage.running, c);
    return name;
}

val driver_check(const world *w, arena *a, const claimed_run *history, val *warnings)
{
    world listening = *w;
    listening.heard = ALL_EVENTS; /* the batch keeps them, and nobody is told, since it is never committed */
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
