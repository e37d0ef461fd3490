/* A host: an app, a store and a pump, with a clock and a way to carry out effects. workers/host makes the
 * real one and sdk/test a simulated one, and every function of <pawl/host.h> works on both.
 *
 * Functions here that return a val return NULL for success, or else a failure in the arena. */
#pragma once

#include "engine/tree/tree.h"
#include "sdk/app/app.h"
#include "sdk/host/board.h"
#include "sdk/host/screens.h"
#include "sdk/pump/pump.h"

typedef struct {
    int64_t (*now_ms)(pawl_host *h); /* these two from any thread */
    uint64_t (*random)(pawl_host *h);
    void (*launch)(pawl_host *h, effect *e);
    void (*stop)(pawl_host *h, effect *e);
    /* Asks for a turn of the pump, from any thread. NULL if the host has no thread of its own. */
    void (*nudge)(pawl_host *h);
    bool (*is_pumping)(pawl_host *h); /* on this thread, right now */
    /* Lets time pass until one of the watcher's watches fires, or `until_ms` (0 for no limit).
     * False if nothing will ever happen. */
    bool (*idle)(pawl_host *h, watcher *w, int64_t until_ms);
    void (*close)(pawl_host *h);
    void (*released)(pawl_host *h, const char *root, bool ended); /* it has left memory; may be NULL */
} host_ops;

struct pawl_host {
    const host_ops *ops;
    pawl_app app;
    store *store;
    bool on_demand;
    board board;
    pump pump;
    screen_cache screens;
};

/* Sets up the app, opens the store and readies the pump. False, with the failure in the current frame, if it
 * cannot. Either way host_free undoes it. */
bool host_init(pawl_host *h, const host_ops *ops, pawl_setup_fn setup, const pawl_open_opts *opts);
void host_free(pawl_host *h);

/* What every public function starts with: it gives the caller's arena. */
val host_enter(pawl_host *h, const char *function, arena **a);
int64_t host_now(pawl_host *h);
/* Returns once they are on disk. They share the pump's next commit if there is one to share. */
void host_write(pawl_host *h, store_op *const *ops, size_t count);
store_op host_submit(pawl_host *h, arena *a, store_submission s);
void host_look_for_work(pawl_host *h);
/* Queues a failed or quarantined run, if it is still as `info` says, with the records and detail of `change`.
 */
val host_requeue(pawl_host *h, arena *a, const run_info *info, store_commit change);

val host_store_failure(arena *a, const char *why);
/* By id, or by a prefix that only one has. */
val host_find_run(pawl_host *h, arena *a, const char *id, run_info *info);
/* The members of a family that have not ended, oldest first. */
val host_list_family(pawl_host *h, arena *a, const char *root, run_info **members, size_t *count);
/* The caller frees the tree, whatever the result. `records` may be NULL. */
val host_load_history(pawl_host *h, arena *a, const run_info *info, tree *t, claimed_run *records);
/* `given` if it is a valid id, a new one for NULL, or a failure. */
val host_run_id(pawl_host *h, arena *a, const char *given);
