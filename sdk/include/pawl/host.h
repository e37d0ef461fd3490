/* Running workflows: from Pawl's command line, or embedded in a program that has its own loop.
 *
 * A host works on threads of its own, and leaves the program's loop, signals and locale alone. Its
 * functions may be called from any thread that has a frame open (see pawl_frame_open), but not from a
 * workflow. They return a failure when they cannot do what was asked, and then have changed nothing:
 *   "not_found", "ambiguous"  no id, or more than one, starts with what was given
 *   "invalid"                 a bad argument
 *   "too_late"                the run has ended, or another decision or cancel came first
 *   "store"                   the store cannot be opened, read or written
 *   "timeout", "stopped"      a wait ended early
 * Where a function takes the id of a run or request, a unique prefix will do. */
#ifndef PAWL_HOST_H
#define PAWL_HOST_H

#include <pawl/approval.h>

typedef struct pawl_app pawl_app;
typedef struct pawl_host pawl_host;
typedef void (*pawl_setup_fn)(pawl_app *app);

/* The function that a program or plugin defines to register its workflows. */
PAWL_API void pawl_setup(pawl_app *app);

/* Gives a program the whole `pawl` command line. The only function that prints or handles signals. */
PAWL_API int pawl_main(int argc, char **argv, pawl_setup_fn setup);

/* During setup. A mistake here, such as a name used twice, makes pawl_open fail and say so. Names of
 * workflows, settings and locals that start with "pawl." are Pawl's own. */

PAWL_API void pawl_add_workflow(pawl_app *app, const char *name, pawl_fn fn);
PAWL_API void pawl_add_step(pawl_app *app, const pawl_step_def *step);
/* Application state for step bodies (pawl_state). Before setup sets it, it is that of pawl_open_opts. */
PAWL_API void pawl_set_state(pawl_app *app, void *state);
PAWL_API void *pawl_app_state(pawl_app *app);
/* A setting that each new run keeps a copy of, unless its start gives another. Pawl reads "model", "budget",
 * "policy", "queue", "notify", "session", "agent", "opener", "profile" and "history", each in the form that
 * `pawl check --json` prints. Any other name is the program's. */
PAWL_API void pawl_set_setting(pawl_app *app, const char *name, pawl_val value);

typedef enum {
    PAWL_EVENT_RUN_STARTED,  /* value: its input */
    PAWL_EVENT_RUN_PARKED,   /* it left memory; value: its status */
    PAWL_EVENT_RUN_ENDED,    /* value: its output or failure */
    PAWL_EVENT_STEP_STARTED, /* each attempt; value: its input */
    PAWL_EVENT_STEP_ENDED,   /* value: its result or failure */
    PAWL_EVENT_MODEL_STARTED,
    PAWL_EVENT_MODEL_ENDED,       /* value: {"message", "finish"} or a failure */
    PAWL_EVENT_TOOL_STARTED,      /* value: its arguments */
    PAWL_EVENT_TOOL_ENDED,        /* value: its result or failure */
    PAWL_EVENT_RETRYING,          /* value: {"error", "at"} */
    PAWL_EVENT_DELTA,             /* value: text from a model, as it arrives */
    PAWL_EVENT_ASKED,             /* value: the request, as pawl_requests gives it */
    PAWL_EVENT_WARNING,           /* value: a line of text; `run` is NULL if it is about the store */
    PAWL_EVENT_RESET,             /* this attempt's deltas are void: a failure, a cancel or a check */
    PAWL_EVENT_PROGRESS,          /* value: what a tool has to say while it works */
    PAWL_EVENT_LATER_ = INT32_MAX /* no event: later versions add kinds, so give a switch a default */
} pawl_event_kind;

typedef struct {
    pawl_event_kind kind;
    pawl_host *host; /* with `run`, all that pawl_cancel needs */
    const char *run;
    const char *name; /* of the workflow, step, model, tool or request */
    int64_t attempt;
    pawl_val value;
    PAWL_RESERVED;
} pawl_event;

/* `observer` is called on the host's thread once what it reports is on disk, and never for replayed work.
 * It should return quickly, and must not call pawl_wait, pawl_batch or pawl_close. The one event that
 * comes from another thread is the warning "stuck", about a workflow that is holding the host's. */
PAWL_API void pawl_observe(pawl_app *app, void (*observer)(const pawl_event *event, void *data), void *data);

/* Opening and closing */

typedef struct {
    const char *store; /* a folder, a postgres:// URL or "memory:". NULL: $PAWL_STORE, else ./.pawl */
    void *state;
    bool must_exist; /* fail rather than create the store */
    /* Drive a run only while pawl_wait or pawl_batch waits for it. Otherwise the host drives every run in
     * the store whose workflow it has, including those that a crash left behind. */
    bool on_demand;
    PAWL_RESERVED;
} pawl_open_opts;

/* NULL on failure, which pawl_error() then gives if a frame is open. `setup` may be NULL. */
PAWL_API pawl_host *pawl_open(pawl_setup_fn setup, const pawl_open_opts *opts);
/* Starts no more work, and makes every wait on this host return "stopped". Needs no frame. */
PAWL_API void pawl_stop(pawl_host *host);
/* Stops; aborts model calls and programs that may run again; waits for step bodies and `once` programs
 * and records their results; then frees the host. Unfinished runs stay resumable. No other thread may be
 * using the host. Needs no frame. */
PAWL_API void pawl_close(pawl_host *host);

/* Starting and waiting */

typedef struct {
    /* Letters, digits and `-_.:@+=`. If a run of the same workflow and name has it, that run is meant, and
     * its input must be equal to this one unless this one is NULL. */
    const char *id;
    const char *name;  /* for lists, in place of the workflow's or the agent's */
    pawl_val settings; /* an object, laid over those of pawl_set_setting */
    PAWL_RESERVED;
} pawl_start_opts;

/* Returns the run's id, once the run is on disk. */
PAWL_API pawl_val pawl_start(pawl_host *host, const char *workflow, pawl_val input,
                             const pawl_start_opts *opts);

typedef struct {
    int64_t timeout_ms; /* 0 for none; -1 does not wait */
    bool until_end;     /* keep waiting while the run needs someone */
    PAWL_RESERVED;
} pawl_wait_opts;

/* Drives the run and its children, or watches whoever does, until it ends or needs someone. A diverged run
 * is tried against this program's code once more. Returns its report. Fails with "no_workflow" if nobody
 * is driving the run and this program cannot. */
PAWL_API pawl_val pawl_wait(pawl_host *host, const char *run, const pawl_wait_opts *opts);

typedef struct {
    const char *id; /* may be NULL, unless the batch has no workflow */
    pawl_val input;
    void *tag; /* handed back to `settled` */
    PAWL_RESERVED;
} pawl_batch_item;

/* The callbacks run on the caller's thread, each in a frame that lasts until Pawl has used what it gave. */
typedef struct {
    bool (*next)(pawl_batch_item *item, void *data); /* fills in the next one; false when there are no more */
    void (*settled)(void *tag, pawl_val report, void *data); /* or a failure, as from pawl_start or _wait */
    void *data;
    size_t parallel; /* runs at once; 0 means 256 */
    bool detach;     /* only start them, and report each as it then stands */
    const char *name;
    pawl_val settings;
    PAWL_RESERVED;
} pawl_batch_opts;

/* pawl_start and pawl_wait for many runs, with their starts sharing commits. With `workflow` NULL it waits
 * for existing runs. Returns null when all have settled. */
PAWL_API pawl_val pawl_batch(pawl_host *host, const char *workflow, const pawl_batch_opts *opts);

/* Commands. Each returns once it is on disk. */

typedef struct {
    const char *by; /* who gives the command, for the record */
    const char *reason;
    /* With PAWL_APPROVE: an answer, or the payload as edited. With PAWL_RESOLVE_DONE: the step's result. */
    pawl_val value;
    PAWL_RESERVED;
} pawl_command_opts;

/* `verdict` is PAWL_APPROVE or PAWL_REJECT. Returns the request as decided. "too_late" carries the request as
 * it stands as its data. */
PAWL_API pawl_val pawl_decide(pawl_host *host, const char *request, pawl_verdict verdict,
                              const pawl_command_opts *opts);
/* Says what became of a `once` step in doubt. `run` is a run whose family has just one such step, or the id
 * of the request. Returns as pawl_decide does. */
PAWL_API pawl_val pawl_resolve(pawl_host *host, const char *run, pawl_resolution resolution,
                               const pawl_command_opts *opts);
/* Permanent. The run ends as `cancelled`, with a failure of code "cancelled" whose message gives the reason,
 * and then who cancelled it. Returns the run's id. */
PAWL_API pawl_val pawl_cancel(pawl_host *host, const char *run, const pawl_command_opts *opts);
/* The run keeps the signal until pawl_receive_signal reads it. Returns the run's id. */
PAWL_API pawl_val pawl_signal(pawl_host *host, const char *run, const char *name, pawl_val value);

/* Going back. Both go further back where a step was undone, and fail with "refused" rather than repeat a
 * `once` step. Work done anew gets new idempotency keys and new approvals. Both return {"id", "from"}: the
 * run, now queued, and the position of the first call that it makes again (0 if none). */

typedef struct {
    bool repeat_once; /* allow `once` steps to run again */
    PAWL_RESERVED;
} pawl_retry_opts;

/* Continues a failed or quarantined run from the call that failed. */
PAWL_API pawl_val pawl_retry(pawl_host *host, const char *run, const pawl_retry_opts *opts);

typedef struct {
    bool repeat_once;
    const char *id;  /* of the new run; may be NULL */
    pawl_val result; /* do not make the call at `from` again, but take this as its result */
    PAWL_RESERVED;
} pawl_rerun_opts;

/* Starts a new run that has the history of `run` before the call at position `from`. */
PAWL_API pawl_val pawl_rerun(pawl_host *host, const char *run, int64_t from, const pawl_rerun_opts *opts);
/* Runs this program's code against the run's whole history, with no effects and no writes. Returns
 * {"id", "calls", "warnings"}, or fails with "diverged" or "no_workflow". */
PAWL_API pawl_val pawl_replay(pawl_host *host, const char *run);

/* Looking. docs/objects.md gives the members of each object. */

PAWL_API pawl_val pawl_report(pawl_host *host, const char *run);

typedef struct {
    const char *status; /* NULL for any */
    bool unfinished;    /* only runs that have not ended */
    size_t limit;       /* 0 for all */
    const char *before; /* for the next page: only runs that were started before this one */
    PAWL_RESERVED;
} pawl_runs_opts;

/* Newest first, without the notifications that have been delivered. */
PAWL_API pawl_val pawl_runs(pawl_host *host, const pawl_runs_opts *opts);
/* The requests that wait for a person, oldest first: those of a run and its children, or with NULL all. */
PAWL_API pawl_val pawl_requests(pawl_host *host, const char *run);
/* Calls `visit` for each of the run's durable calls, parents before their children, until it returns false.
 * Each entry lasts for its visit only. Returns null. */
PAWL_API pawl_val pawl_history(pawl_host *host, const char *run, bool (*visit)(pawl_val entry, void *data),
                               void *data);

#endif
