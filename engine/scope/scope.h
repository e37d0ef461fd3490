/* A scope is one open call that has calls of its own, carried out by a function on a fiber. This file is how
 * scopes take turns, wait and are cancelled. A scope outlives its children, so they may borrow from it.
 *
 * Any function here that yields may never return: the run can leave memory at any wait. So whatever a scope
 * holds across one must be in its arenas or be deferred, and never in the batch's arena. */
#pragma once

#include "engine/base/frame.h"
#include "engine/run/run.h"

typedef enum {
    WAIT_INNER, /* for other scopes of the run */
    WAIT_LOCK,
    WAIT_EFFECT,
    WAIT_DRAIN, /* for the next owner */
    WAIT_SHARE, /* for budget that others have reserved */
    WAIT_REPLY, /* for the parent run's approvers */
    /* People are shown the rest. */
    WAIT_APPROVAL,
    WAIT_IN_DOUBT,
    WAIT_BLOCKED,
    WAIT_SIGNAL,
    WAIT_SLEEP,
    WAIT_RETRY,
    WAIT_CHILD,
    WAIT_BUDGET,
    WAIT_SESSION,
    WAIT_QUEUE,
    WAIT_KIND_COUNT
} wait_kind;

typedef struct {
    wait_kind kind;
    int64_t until_ms; /* 0 for no timer */
    const char *id, *name;
    val payload;
    size_t rank;     /* of waits that fall due at the same time, the lowest wakes first */
    bool deadlocked; /* set on a lock's waiter when nothing else can move */
} waiting;

typedef enum { THREAD_SAME, THREAD_COPY, THREAD_FRESH } thread_mode;

struct pawl_ctx { // NOLINT(clang-analyzer-optin.performance.Padding): fields are in reading order
    run *run;
    scope *parent;
    scope *outer; /* whose locals it sees */
    node *node;
    const char *name;
    scope_fn fn;
    void *data; /* for a function of Pawl's own */
    val input;
    void (*ended)(scope *c, val result); /* called live, in the batch that holds its END */
    unsigned depth;
    bool done;

    fiber *fiber;
    frame frame;
    arena arena;
    arena scratch; /* for what one call needs and the next does not */
    list children;
    list_link child_link, queue_link, lock_link;
    waiting wait;

    uint64_t sequence; /* calls made, skipped ones too */
    node *cursor;      /* the last of them that has a record */
    bool fresh;        /* that record was made just now */
    uint64_t ignored;
    val cancelled; /* the failure, once a cancel has reached it */
    val halt;      /* the result that pawl_halt gave */

    bool always;   /* a cancel of its parent does not reach it */
    bool shielded; /* it, or a scope around it, is `always` */
    bool undoing, in_tool;
    const char *lock, *thread_name, *session;
    struct approver *approvers;
    struct budget *budget;
    struct local *locals;
    struct deferred *deferred;

    /* What its END will hand to its caller */
    spend spent;
    bool once;
    buf undo; /* of val */
    val queued;
    thread_mode thread_mode;
    digest thread, first_thread;
};

const char *wait_name(wait_kind kind);            /* NULL for those that people are not shown */
int64_t time_earlier(int64_t a_ms, int64_t b_ms); /* 0 is never */

/* From outside any scope */

/* Makes a runnable scope for `n` that inherits from `parent`. NULL, and the run is dropped, if it cannot. */
scope *scope_new(run *r, scope *parent, node *n, void (*enter)(void *c));
void scope_run_ready(run *r);
void scope_abandon_all(run *r);
/* A woken scope looks again at what it waits for. These take NULL. */
void scope_wake(scope *c);
void scope_wake_all(scope *c);
void scope_wake_waiting(run *r, wait_kind kind, const char *name); /* NULL for any name */
int64_t scope_next_due_ms(const run *r);                           /* 0 if no scope waits for a time */
void scope_wake_due(run *r, int64_t now_ms);
/* Records the cancel of an open scope's call, and spreads it. `reason` is a string. */
void scope_cancel_call(run *r, node *n, val reason);

/* From the scope's own fiber */

void scope_wait(scope *c, waiting w);
void scope_wait_for_children(scope *c);
/* Returns once the whole run has replayed. Call it before deciding anything that has no record. */
void scope_go_live(scope *c);
void scope_commit_now(scope *c);
/* Commits at once. False if a condition failed, and then what was added past `mark` is gone. */
bool scope_commit_guarded(scope *c, batch_mark mark, run_status status);
void scope_stop_if_troubled(scope *c);
_Noreturn void scope_exit(scope *c);

/* Makes `failure` the sticky error unless there is one, and returns the sticky error. */
val scope_fail(scope *c, val failure);
void scope_defer(scope *c, void (*fn)(void *data), void *data);
void scope_run_deferred(scope *c);
void scope_set_local(scope *c, const char *name, val value);
val scope_local(const scope *c, const char *name, bool inherited); /* NULL if it was never set */
/* What the calls that have returned to it and its callers cost. It is the same on replay. */
spend scope_spent_so_far(const scope *c);
