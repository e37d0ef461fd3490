/* The workflows that `bench` and `app` measure, on the public API. Those in peers/ do the same work. */
#pragma once

#include <pawl/pawl.h>

enum { PAYLOAD_BYTES = 100, REPLY_BYTES = 1024, RUNS_AT_ONCE = 256 };

typedef struct {
    int64_t groups;    /* runs, or commits of raw LMDB */
    int64_t per_group; /* steps in a run, or records in a commit */
    bool once;
} workload;

/* Registers these, and the tool `look` for agents:
 *   chain   {"steps", "once"?}: returns how many bytes its steps gave
 *   parked  one step, then an approval, whose value it returns
 *   agent   a number of rounds: keeps a step's result of REPLY_BYTES for each, and returns how many */
void add_workflows(pawl_app *app);
pawl_val chain(pawl_ctx *c, pawl_val input);
/* How many step bodies this process has run. */
int64_t bodies_run(void);

typedef struct {
    const char *workflow;
    const char *prefix; /* of the ids PREFIX-0, PREFIX-1 and so on; NULL lets Pawl choose */
    int64_t count;
    size_t parallel;
    pawl_val input, settings;
    const char *status; /* that each must settle with */
    pawl_val output;
    int64_t bodies; /* that each must run */
} batch;

/* These end the program unless every run turns out as it should. */
void run_batch(pawl_host *host, const batch *b);
void run_chains(pawl_host *host, const char *prefix, workload work);
pawl_val must(pawl_val result);
_Noreturn void die(const char *format, ...) PAWL_PRINTF(1, 2);
