/* The test kit: a host that runs your workflows on the calling thread, with a store in memory, virtual time,
 * a scripted model and scripted people. It is not part of <pawl/pawl.h>.
 *
 * Every function of <pawl/host.h> works on it. Nothing moves except inside a wait or pawl_test_advance, and
 * time jumps straight to the next timer, so a week's sleep takes no time. The same seed gives the same run.
 */
#ifndef PAWL_TEST_H
#define PAWL_TEST_H

#include <pawl/pawl.h>

typedef struct {
    /* Settings of the script provider, such as {"rules": [...], "price": {...}}. It is the default model,
     * and also answers in place of any other. Without it, custom clients run. */
    pawl_val model;
    /* What people do, for pawl_test_wait. Whenever the run needs someone, the first unused answer that names
     * something it waits for is given. With "always": true, an answer is never used up.
     *   {"approve": NAME, "value"?}  {"reject": NAME, "reason"?}  {"signal": NAME, "value"?}
     *   {"done": STEP, "value"?}     {"retry": STEP}              {"fail": STEP}
     *   {"cancel": NAME, "reason"?}  cancels the run, once it waits for NAME */
    pawl_val answers;
    /* Stands in for the programs of pawl_exec and command tools; the kit starts none. Its input is
     * {"command", "input", ...}. */
    pawl_val (*exec)(pawl_io *io, pawl_val program);
    void *state;
    uint64_t seed;
    PAWL_RESERVED;
} pawl_test_opts;

/* As pawl_open. Close it with pawl_close. */
PAWL_API pawl_host *pawl_test_open(pawl_setup_fn setup, const pawl_test_opts *opts);
/* As pawl_wait, but gives the scripted answers, and lets deadlines pass. Returns the run's report once it has
 * ended, or once nothing more can happen to it. */
PAWL_API pawl_val pawl_test_wait(pawl_host *host, const char *run);
/* Does all that falls due in the next `duration_ms`; with 0, all that can be done now. */
PAWL_API void pawl_test_advance(pawl_host *host, int64_t duration_ms);
/* Loses all that is not in the store, as kill -9 would, lets `downtime_ms` pass, and starts again: with
 * `setup` as the new build, unless it is NULL. Returns null, or the failure of `setup`. */
PAWL_API pawl_val pawl_test_crash(pawl_host *host, int64_t downtime_ms, pawl_setup_fn setup);
PAWL_API int64_t pawl_test_now(pawl_host *host);
/* In a step body: its result comes this much virtual time later. On a real host it does nothing. */
PAWL_API void pawl_test_elapse(pawl_io *io, int64_t duration_ms);

typedef struct {
    pawl_test_opts test;
    pawl_val settings;          /* of the run */
    void (*reset)(void *state); /* before each trial */
    /* After each trial: return a failure if the world or the report is not as it should be. */
    pawl_val (*check)(pawl_host *host, pawl_val report, void *state);
    bool output_varies; /* it holds times, ids or random numbers, so do not compare it */
    PAWL_RESERVED;
} pawl_sweep_opts;

/* Runs the workflow undisturbed, then once with a crash and once with an eviction at each of its positions:
 * before and after every commit, and after every effect. A `once` step that a crash leaves in doubt is
 * resolved with what really happened. Each trial must come to the same status, output and failure code, pass
 * `check`, and replay. Returns {"positions", "trials", "report": the undisturbed one}, or a failure with the
 * code "sweep" that names the fault and what went wrong. */
PAWL_API pawl_val pawl_test_sweep(pawl_setup_fn setup, const char *workflow, pawl_val input,
                                  const pawl_sweep_opts *opts);

#endif
