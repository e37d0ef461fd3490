/* Steps: the places where a workflow touches the world. A step's body is ordinary blocking C, runs on a
 * thread of Pawl's, and never runs again once its result is recorded. */
#ifndef PAWL_STEP_H
#define PAWL_STEP_H

#include <pawl/value.h>

typedef struct pawl_ctx pawl_ctx; /* a scope of a running workflow */
typedef struct pawl_io pawl_io;   /* an attempt at a step */

/* What became of a `once` step that was cut short. */
typedef enum {
    PAWL_RESOLVE_UNKNOWN, /* cannot tell: ask a person */
    PAWL_RESOLVE_DONE,    /* it took effect; go on with this result */
    PAWL_RESOLVE_RETRY,   /* it did not; run it again */
    PAWL_RESOLVE_FAIL     /* fail the step */
} pawl_resolution;

/* Waits double after each failed attempt, less up to a quarter at random, and survive a restart. */
typedef struct {
    int64_t attempts;     /* in all; 0 means 1. An attempt lost to a crash does not count. */
    int64_t delay_ms;     /* before the second attempt; 0 means 500 */
    int64_t max_delay_ms; /* 0 means 60,000 */
    PAWL_RESERVED;
} pawl_retries;

/* A definition must outlive the program's runs: make it static. */
typedef struct pawl_step_def {
    const char *name;
    pawl_val (*fn)(pawl_io *io, pawl_val input);
    /* Runs, with this step's result as its input, if the scope later fails or is cancelled. It must be
     * registered with pawl_add_step. If an attempt may have acted but gave no result, a cancel allows one
     * more attempt to get one; a step that still has none is not undone, and its failure says so. */
    const struct pawl_step_def *undo;
    /* After a crash or timeout in mid-call, wait as `in_doubt` instead of running again. */
    bool once;
    /* Run each attempt in a forked process, which its timeout kills and whose crash is only a failure, with
     * the code "crashed". It has a copy of the program's memory, no other thread, and only the standard
     * descriptors. */
    bool isolate;
    /* For a `once` step in doubt: looks at the world before a person is asked, but not after a timeout, when
     * the body may still be running. After pawl_unsure, PAWL_RESOLVE_RETRY is followed `retry.attempts` times
     * at most; after a crash, always. */
    pawl_resolution (*probe)(pawl_io *io, pawl_val input, pawl_val *result);
    pawl_retries retry;
    int64_t timeout_ms; /* for each attempt, from when its body gets a thread; 0 for none */
    PAWL_RESERVED;
} pawl_step_def;

/* Runs the step, or returns its recorded result. A failure also fails the scope. */
PAWL_API pawl_val pawl_step(pawl_ctx *c, const pawl_step_def *step, pawl_val input);

/* Inside a step body */

/* The same for every attempt at this step of this run, and for nothing else. */
PAWL_API const char *pawl_idempotency_key(pawl_io *io);
/* What the program gave to pawl_set_state. */
PAWL_API void *pawl_state(pawl_io *io);
/* True once the attempt is cancelled or has timed out. Pawl never unwinds a body, so long ones should ask. */
PAWL_API bool pawl_stopping(pawl_io *io);
/* These qualify a failure: `return pawl_give_up(io, pawl_fail(...))`. */
PAWL_API pawl_val pawl_give_up(pawl_io *io, pawl_val failure); /* make no more attempts */
PAWL_API pawl_val pawl_retry_after(pawl_io *io, int64_t delay_ms, pawl_val failure);
PAWL_API pawl_val pawl_unsure(pawl_io *io, pawl_val failure); /* it may have taken effect */

/* Programs as steps */

typedef struct {
    pawl_val command; /* a list of strings: the program and its arguments. There is no shell. */
    pawl_val input;   /* for standard input: a string or bytes as they are, anything else as JSON */
    const char *directory;
    pawl_val env;             /* an object of variables to set */
    pawl_val pass_env;        /* a list of names to pass on from this process, read at each attempt */
    int64_t timeout_ms;       /* 0 means 60,000 */
    int64_t max_output_bytes; /* 0 means 32 MiB */
    bool once;
    pawl_retries retry;
    PAWL_RESERVED;
} pawl_exec_opts;

/* Runs a program as a step, and returns what it wrote to standard output. */
PAWL_API pawl_val pawl_exec(pawl_ctx *c, const char *name, const pawl_exec_opts *opts);

#endif
