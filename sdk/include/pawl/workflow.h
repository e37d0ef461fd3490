/* Workflows: plain C functions whose durable calls are recorded. Resuming calls the function again and
 * hands each durable call its recorded result, so between those calls it must be deterministic.
 *
 * A durable call that fails makes its failure the scope's sticky error. Later durable calls then do nothing
 * and return it, and the scope fails with it whatever the function returns. */
#ifndef PAWL_WORKFLOW_H
#define PAWL_WORKFLOW_H

#include <pawl/step.h>

/* A workflow, or the body of a scope. */
typedef pawl_val (*pawl_fn)(pawl_ctx *c, pawl_val input);

/* Scopes. Each takes a value and returns one, and once finished it replays as a single record. One that
 * fails first runs the undo steps of what it did, last first. */

typedef enum {
    PAWL_THREAD_SAME, /* it continues its caller's conversation */
    PAWL_THREAD_COPY, /* it starts from that conversation, and its caller sees nothing that it adds */
    PAWL_THREAD_FRESH /* it starts an empty one */
} pawl_thread_mode;

typedef struct {
    const char *lock; /* scopes of a run that name the same lock take turns */
    pawl_thread_mode thread;
    const char *thread_name; /* instead, continue the run's conversation of this name; these take turns too */
    bool always;             /* run even if the caller has failed or is cancelled, and ignore a cancel */
    /* Instead, continue the stored conversation of this name, at which all runs take turns. Its head moves
     * when the scope ends, however it ends. A name is like a run's id. */
    const char *session;
    PAWL_RESERVED;
} pawl_scope_opts;

PAWL_API pawl_val pawl_scope(pawl_ctx *c, const char *name, pawl_fn fn, pawl_val input,
                             const pawl_scope_opts *opts);
/* Ends this scope with `result`: later durable calls do nothing. In an iteration, it ends the loop. */
PAWL_API pawl_val pawl_halt(pawl_ctx *c, pawl_val result);
/* Calls `fn` with `state`, then with what it returned, and so on until it halts or fails. Each iteration is a
 * scope, and resuming starts at the last one. */
PAWL_API pawl_val pawl_loop(pawl_ctx *c, const char *name, pawl_fn fn, pawl_val state);
/* Clears the sticky error and returns it. NULL if there is none, or it is a cancel, halt or restore. */
PAWL_API pawl_val pawl_catch(pawl_ctx *c);
/* Calls `fn` when this scope's function returns or its run leaves memory, last first. It is for freeing
 * what the function holds: `fn` must not call Pawl, and `data` must not point to the function's stack. */
PAWL_API void pawl_defer(pawl_ctx *c, void (*fn)(void *data), void *data);
/* A local is seen by this scope and those inside it. Reading one that was never set gives null. */
PAWL_API void pawl_set_local(pawl_ctx *c, const char *name, pawl_val value);
PAWL_API pawl_val pawl_local(pawl_ctx *c, const char *name);

/* The current run, from a workflow or a step body: {"id", "workflow", "cost", "tokens", "attempt",
 * "settings"}. Elsewhere the first fails with "no_run", and the second returns NULL. */
PAWL_API pawl_val pawl_current(void);
PAWL_API pawl_val pawl_current_maybe(void);
/* One of its settings; null if it has none of that name. */
PAWL_API pawl_val pawl_setting(const char *name);

/* Recorded facts. In a failed scope they return 0 or "". */

PAWL_API int64_t pawl_now(pawl_ctx *c);                   /* milliseconds since 1970, UTC */
PAWL_API int64_t pawl_random(pawl_ctx *c, int64_t below); /* from 0 to below - 1 */
PAWL_API const char *pawl_new_id(pawl_ctx *c);            /* a version 4 UUID */
/* False where this scope went past this point before the call was in the code, else true. */
PAWL_API bool pawl_patched(pawl_ctx *c, const char *name);

/* Branches. Each calls `fn` with one item, as a scope with a copy of the conversation. */

typedef struct {
    size_t parallel;    /* branches at once; 0 means 1,024, which is also the most */
    bool keep_failures; /* pawl_fork: a failed branch puts its failure in the list and fails nothing */
    PAWL_RESERVED;
} pawl_fork_opts;

/* Waits for every branch. Returns their results in the order of `items`, or the first failure in it. */
PAWL_API pawl_val pawl_fork(pawl_ctx *c, const char *name, pawl_fn fn, pawl_val items,
                            const pawl_fork_opts *opts);
/* Returns the result of the first branch to succeed, once the others are cancelled and undone. */
PAWL_API pawl_val pawl_race(pawl_ctx *c, const char *name, pawl_fn fn, pawl_val items,
                            const pawl_fork_opts *opts);

/* Checkpoints */

typedef struct {
    int64_t max_restores; /* 0 means 10 */
    bool repeat_once;     /* allow a restore to go back past a `once` step */
    PAWL_RESERVED;
} pawl_checkpoint_opts;

/* Runs `fn` as a scope that pawl_restore_checkpoint can start over. */
PAWL_API pawl_val pawl_checkpoint(pawl_ctx *c, const char *name, pawl_fn fn, pawl_val input,
                                  const pawl_checkpoint_opts *opts);
/* Unwinds to the enclosing checkpoint of this name, undoing what was done and said since, and starts it over
 * with `input`. Past the cap, or past a `once` step, it fails with "refused" instead. */
PAWL_API pawl_val pawl_restore_checkpoint(pawl_ctx *c, const char *name, pawl_val input);

/* Time, signals and other runs */

PAWL_API pawl_val pawl_sleep(pawl_ctx *c, int64_t duration_ms);

typedef struct {
    int64_t timeout_ms; /* 0 waits for ever */
    PAWL_RESERVED;
} pawl_receive_opts;

/* Returns the value of the oldest unread signal of this name, waiting for one. Fails with "timeout". */
PAWL_API pawl_val pawl_receive_signal(pawl_ctx *c, const char *name, const pawl_receive_opts *opts);
/* Signals the run with exactly this id. One that has ended, or does not exist, hears nothing. */
PAWL_API pawl_val pawl_send_signal(pawl_ctx *c, const char *run, const char *name, pawl_val value);

typedef struct {
    const char *name;  /* for lists, in place of the workflow's */
    pawl_val settings; /* laid over this run's */
    PAWL_RESERVED;
} pawl_child_opts;

/* Runs a registered workflow as a run of its own, under this scope's approvers, budgets and cancel, and
 * returns its output. If someone cancels just the child, this fails with "child_cancelled". */
PAWL_API pawl_val pawl_child(pawl_ctx *c, const char *workflow, pawl_val input, const pawl_child_opts *opts);

#endif
