/* A run in memory: its tree, its scopes, and the batch that its next commit will write.
 *
 *  1. No scope runs while a commit is on its way, so a batch never changes under the writer.
 *  2. An effect starts, and an observer hears, only after the batch that holds its cause is on disk.
 *  3. No scope does anything new until every scope has replayed what it has on record.
 *  4. When memory runs out, nothing more is written: the run is handed back as it is on disk. */
#pragma once

#include "engine/base/fiber.h"
#include "engine/run/world.h"
#include "engine/shared/message.h"
#include "engine/tree/tree.h"

typedef struct {
    arena arena;
    buf records, blobs, commands, changes, events; /* arrays of store_record, ... and event */
} batch;

/* How much a batch held at some point. */
typedef struct {
    size_t records, commands, changes, events;
} batch_mark;

/* What the runs of one driver share. */
typedef struct {
    const world *world;
    fiber_pool fibers;
    list ready;             /* runs that have something to do */
    bool draining;          /* start nothing new */
    size_t bodies, writing; /* step bodies that are waited for, and commits on their way */

    struct run *stand; /* these are trial.c's */
    list held;
    int64_t patience_ms;
    bool in_session, needs_mark, adjourning;

    /* For another thread to look at: how often a scope has been resumed, and the one that is running. */
    _Atomic uint64_t resumes;
    _Atomic(scope *) running;
} stage;

typedef enum {
    FATE_GOING,
    FATE_DIVERGED, /* `trouble` says where */
    FATE_BROKEN,   /* its records make no sense; `trouble` says why */
    FATE_RESTING,  /* see shortage.h */
    FATE_DROPPED   /* it ran out of memory, or could not read the store */
} run_fate;

typedef struct run {
    stage *stage;
    const world *world;
    arena arena;
    const char *id, *workflow, *name, *root, *parent;
    int64_t created_ms;
    uint64_t number; /* in the order of starts */
    val settings, packed_settings, family;
    tree tree;
    spend spent, spent_written;

    scope *top;
    list runnable, blocked, at_barrier; /* its scopes */
    list flights;
    list locks;
    bool replaying; /* the barrier is down */
    bool checking;  /* it replays ended scopes too, and never gets past the barrier */
    bool orphaned;  /* it diverged and was cancelled, so it winds down from its records alone */
    bool warned;
    bool suspect;
    uint32_t crashes;
    int64_t mark;
    int64_t shortages, rest_until_ms;
    run_fate fate;
    val trouble;

    batch batch;
    uint64_t epoch, position, inbox_read, inbox_written;
    digest chain, next_chain; /* at `position`, and after the commit that is on its way */
    bool detail_changed, progressed, poked;
    bool must_commit; /* before another scope runs */
    struct {
        scope *scope; /* waits to hear if the batch past `mark` was accepted */
        batch_mark mark;
        run_status status;
        bool accepted;
    } guard;

    /* The driver's */
    store_op op;
    arena answers; /* the results of `op` */
    bool writing, disowned;
    int64_t timer_ms;
    list_link ready_link, timer_link;
} run;

/* NULL if not even that much memory is left. Any other trouble sets its fate. */
run *run_new(stage *s, const claimed_run *claimed, bool checking);
void run_free(run *r);
void run_absorb(run *r, const inbox_entry *inbox, size_t count);

bool run_has_begun(const run *r); /* it has made a call */
void run_make_ready(run *r);
int64_t run_now(const run *r);
/* True if it must begin nothing new, and go back to the store once nothing of it is in flight. */
bool run_is_held_back(const run *r);
/* An id that is the same whenever this call of this run asks for this purpose, and for nothing else. */
const char *run_derive_id(const run *r, arena *a, uint64_t call_id, char purpose, uint64_t round);
/* `why` is copied, and may be NULL. Only the first trouble counts. */
void run_trouble(run *r, run_fate fate, val why);
/* Quarantines a run that holds what this version does not know, and leaves it as it is. */
void run_refuse_newer(run *r);
bool run_out_of_memory(const run *r);

/* Adding to the batch. Values are copied; what a command or change points to must be in the batch's arena.
 * After a failure these do nothing, and the run is dropped before its next commit. */

void run_append(run *r, record_type type, slice body);
void run_note(run *r, const node *n, const char *tag, val value);
/* A note that stops counting if a rewind takes back the call `by`. */
void run_note_by(run *r, const node *n, const char *tag, val value, const node *by);
void run_send(run *r, store_command command);
void run_change(run *r, row_change change);
void run_keep_blob(run *r, store_blob blob);
void run_emit(run *r, event_kind kind, const char *name, int64_t attempt, val value);
/* Has its notifications tell of a new status, once for each `round`. */
void run_announce(run *r, run_status status, uint64_t round, val about);
void run_bill(run *r, spend spent);

/* A guarded part of the batch begins at a mark, holds at most one record, which is staged rather than
 * appended, and ends with scope_commit_guarded. */
batch_mark run_mark(const run *r);
void run_stage(run *r, record_type type, slice body);
slice run_note_body(run *r, const node *n, const char *tag, val value, const node *by);
void run_settle_guard(run *r, bool accepted);
void run_clear_batch(run *r);

/* A shared row as it will be once the batch is written. The body lives in `a`. */
store_row run_read_row(run *r, arena *a, const char *key);
