#include "engine/run/commit.h"

#include "engine/calls/flight.h"
#include "engine/run/shortage.h"
#include "engine/run/trial.h"
#include "engine/scope/nest.h"
#include "engine/shared/status.h"

/* Evicting a run costs two commits and a replay, which a short wait is not worth. */
enum { SHORT_WAIT_MS = 1000, TRY_AGAIN_MS = 1000 };

typedef struct {
    int64_t timer_ms;
    bool outside; /* something beyond the run can end a wait */
    bool in_doubt, held;
    scope *lock_waiter;
} survey;

static survey survey_waits(const run *r)
{
    survey s = {0};
    LIST_EACH(&r->blocked, scope, queue_link, c) {
        s.timer_ms = time_earlier(s.timer_ms, c->wait.until_ms);
        s.outside |= c->wait.kind != WAIT_INNER && c->wait.kind != WAIT_LOCK;
        s.in_doubt |= c->wait.kind == WAIT_IN_DOUBT;
        s.held |= c->wait.kind == WAIT_DRAIN;
        if (c->wait.kind == WAIT_LOCK)
            s.lock_waiter = c;
    }
    return s;
}

static val describe_waits(run *r)
{
    arena *a = &r->batch.arena;
    val waits = NULL;
    LIST_EACH(&r->blocked, scope, queue_link, c) {
        const waiting *w = &c->wait;
        const char *kind = wait_name(w->kind);
        if (kind && val_len(waits) < DETAIL_WAITS)
            waits = val_append(a, waits,
                               val_object(a, "id", val_str(a, w->id), "kind", val_str(a, kind), "name",
                                          val_str(a, w->name), "payload", w->payload, "until",
                                          w->until_ms ? val_int(a, w->until_ms) : NULL, NULL));
    }
    return waits;
}

/* Runs scopes until none can go on, and breaks any deadlock between locks. */
static survey run_scopes(run *r)
{
    for (;;) {
        scope_run_ready(r);
        if (r->fate == FATE_DIVERGED && !r->orphaned && node_note(r->tree.root, "cancel")) {
            r->fate = FATE_GOING;
            r->orphaned = true;
            scope_abandon_all(r);
            nest_start_top(r, val_null());
            continue;
        }
        survey s = survey_waits(r);
        if (r->fate != FATE_GOING || r->must_commit)
            return s;
        if (s.timer_ms != 0 && s.timer_ms <= run_now(r)) {
            scope_wake_due(r, run_now(r));
            continue;
        }
        if (s.outside || !s.lock_waiter)
            return s;
        s.lock_waiter->wait.deadlocked = true;
        scope_wake(s.lock_waiter);
    }
}

static void set_detail(run *r, val waits, val error)
{
    r->op.commit.detail = detail_pack(
        &r->batch.arena, &(run_detail){r->spent, waits, error, r->mark, r->progressed ? 0 : r->shortages});
}

static void add_summary(run *r)
{
    buf *records = &r->batch.records;
    r->op.commit.replay_from = r->position + BUF_COUNT(records, store_record) + 1;
    if (!tree_summarise(&r->tree, &r->batch.arena, run_now(r), records))
        run_trouble(r, FATE_DROPPED, NULL);
}

static run_status choose_status(const run *r, const survey *s)
{
    if (r->guard.scope)
        return r->guard.status;
    if (r->must_commit || r->flights.count > 0)
        return RUN_RUNNING;
    if (s->held)
        return RUN_QUEUED;
    if (s->timer_ms != 0 && s->timer_ms - run_now(r) < SHORT_WAIT_MS && !r->stage->draining)
        return RUN_RUNNING;
    return s->in_doubt ? RUN_IN_DOUBT : RUN_WAITING;
}

/* False if there is nothing to write. */
static bool plan_going(run *r, const survey *s)
{
    store_commit *commit = &r->op.commit;
    const batch *b = &r->batch;
    commit->status = choose_status(r, s);
    if (commit->status == RUN_RUNNING && !r->must_commit && !r->poked && !r->detail_changed &&
        b->records.len + b->commands.len + b->changes.len == 0)
        return false;
    commit->require_empty_inbox = status_ended(commit->status);
    if (commit->status == RUN_WAITING || commit->status == RUN_IN_DOUBT)
        commit->wake_ms = s->timer_ms;
    if (r->detail_changed || (r->shortages > 0 && r->progressed))
        set_detail(r, describe_waits(r), NULL);
    if (!r->guard.scope && tree_wants_summary(&r->tree))
        add_summary(r);
    return true;
}

static void plan_trouble(run *r)
{
    store_commit *commit = &r->op.commit;
    if (r->fate == FATE_DIVERGED) {
        commit->status = RUN_DIVERGED; /* with what it took from its inbox, or it would be queued again */
        set_detail(r, NULL, r->trouble);
        run_announce(r, RUN_DIVERGED, r->tree.next_id, r->trouble);
        return;
    }
    run_clear_batch(r);
    *commit = (store_commit){.status = r->fate == FATE_BROKEN ? RUN_QUARANTINED : RUN_WAITING};
    if (r->fate == FATE_BROKEN) {
        set_detail(r, NULL, r->trouble);
        run_announce(r, RUN_QUARANTINED, r->epoch, r->trouble);
    } else {
        commit->wake_ms = run_now(r) + TRY_AGAIN_MS;
        shortage_plan_drop(r);
    }
    r->inbox_read = r->inbox_written;
    r->progressed = false;
}

static void fill_in(run *r)
{
    store_commit *commit = &r->op.commit;
    const batch *b = &r->batch;
    INVARIANT(status_may_move(RUN_RUNNING, commit->status));
    commit->run = r->id;
    commit->epoch = r->epoch;
    commit->position = r->position;
    commit->records = BUF_ITEMS(&b->records, store_record);
    commit->record_count = BUF_COUNT(&b->records, store_record);
    r->next_chain = r->chain;
    for (size_t i = 0; i < commit->record_count; i++)
        r->next_chain = store_chain(&r->next_chain, &commit->records[i]);
    commit->chain = &r->next_chain;
    commit->blobs = BUF_ITEMS(&b->blobs, store_blob);
    commit->blob_count = BUF_COUNT(&b->blobs, store_blob);
    commit->commands = BUF_ITEMS(&b->commands, store_command);
    commit->command_count = BUF_COUNT(&b->commands, store_command);
    commit->changes = BUF_ITEMS(&b->changes, row_change);
    commit->change_count = BUF_COUNT(&b->changes, row_change);
    commit->inbox_read = r->inbox_read;
    commit->progress = r->progressed;
    r->poked = false;
}

static void tell_observers(run *r)
{
    const event *events = BUF_ITEMS(&r->batch.events, event);
    /* A run that is handed back before its first call is announced by its next owner. */
    bool begun = run_has_begun(r) || status_ended(r->op.commit.status);
    for (size_t i = 0; i < BUF_COUNT(&r->batch.events, event); i++)
        if (begun || events[i].kind != EVENT_RUN_STARTED)
            r->world->notify(r->world->data, &events[i]);
    buf_truncate(&r->batch.events, 0);
}

bool commit_prepare(run *r, int64_t *timer_ms)
{
    survey s = run_scopes(r);
    trial_review(r);
    r->op = (store_op){OP_COMMIT, .arena = &r->answers};
    bool write = r->fate != FATE_GOING || plan_going(r, &s);
    if (r->fate == FATE_DIVERGED)
        plan_trouble(r);
    if (r->fate == FATE_RESTING)
        shortage_plan_rest(r);
    if (run_out_of_memory(r))
        r->fate = FATE_DROPPED;
    if (r->fate == FATE_BROKEN || r->fate == FATE_DROPPED) {
        plan_trouble(r);
        write = true;
    }
    *timer_ms = s.timer_ms;
    if (write) {
        fill_in(r);
        return true;
    }
    tell_observers(r);
    if (r->batch.blobs.len == 0)
        run_clear_batch(r);
    flight_launch_all(r);
    return false;
}

void commit_prepare_as_is(run *r, run_status status)
{
    r->op = (store_op){OP_COMMIT, .commit.status = status, .arena = &r->answers};
    set_detail(r, NULL, NULL);
    if (run_out_of_memory(r)) {
        r->fate = FATE_DROPPED;
        plan_trouble(r);
    }
    fill_in(r);
}

static void tell_parked(run *r)
{
    run_status status = r->op.commit.stored_status;
    arena *a = &r->answers;
    if (!r->world->heard || status_ended(status))
        return;
    if (r->fate == FATE_DROPPED && status != RUN_QUARANTINED) {
        const char *why = r->trouble ? val_failure_message(r->trouble) : "out of memory";
        val text = val_strf(a, "%s; the run will be tried again", why);
        r->world->notify(r->world->data, &(event){EVENT_WARNING, r->id, r->workflow, 0, text});
    }
    r->world->notify(r->world->data,
                     &(event){EVENT_RUN_PARKED, r->id, r->workflow, 0, val_str(a, status_name(status))});
}

bool commit_landed(run *r)
{
    const store_commit *commit = &r->op.commit;
    bool accepted = r->op.result == STORE_OK;
    INVARIANT(accepted || r->guard.scope);
    if (accepted)
        tell_observers(r);
    if (accepted && commit->status != RUN_RUNNING) {
        tell_parked(r);
        return false;
    }
    if (r->guard.scope)
        run_settle_guard(r, accepted);
    r->must_commit = false;
    if (accepted) {
        r->position += commit->record_count;
        r->chain = r->next_chain;
        r->inbox_written = r->inbox_read;
        r->spent_written = r->spent;
        r->shortages = r->progressed ? 0 : r->shortages;
        r->detail_changed = r->progressed = false;
        run_clear_batch(r);
    }
    /* First, so that an effect does not start if its cancel came in while its intent was being written. */
    run_absorb(r, commit->inbox, commit->inbox_count);
    if (r->answers.failed)
        run_trouble(r, FATE_DROPPED, NULL);
    arena_free(&r->answers);
    if (accepted && r->fate == FATE_GOING)
        flight_launch_all(r);
    return true;
}
