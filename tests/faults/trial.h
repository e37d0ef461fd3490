/* A sweep plays a story once with no fault, and then once for each write or allocation, with that one
 * failing. Each trial has a new host and store, and an empty working folder. After it, the store must verify,
 * every run that has ended must replay, and the ledger must show no broken promise.
 *
 * A long sweep takes a sample. PAWL_SWEEP=all takes every N, and PAWL_SWEEP=N only that one. */
#pragma once

#include "engine/value/json.h"
#include "tests/faults/faults.h"
#include "tests/faults/ledger.h"
#include "tests/unit/unit.h"

#include <pawl/test.h>
#include <string.h>

#define UNUSED __attribute__((unused))

typedef enum { ON_KIT, ON_REAL_HOST } host_kind;

typedef struct {
    pawl_setup_fn setup;
    void (*prepare)(void); /* before the faults; without it, they can strike while the host opens */
    void (*play)(void);
    void (*check)(void); /* after the faults; may be NULL */
} story;

extern pawl_host *host; /* a restart changes it */

void sweep(const story *s, host_kind where, fault kind, size_t most_trials);
/* Calls `trial` with 0, which returns how many places there are, and then with each of them. */
void sweep_places(fault kind, size_t most_trials, size_t (*trial)(size_t nth));

/* For a test that does not use `sweep`. Between these, the thread has a frame and is sheltered. */
void trial_begin(const story *s, host_kind where);
void trial_end(void);

/* Fails the test, and says which fault it met. */
void blame(const char *format, ...) __attribute__((format(printf, 1, 2)));
pawl_val json(const char *with_single_quotes);
const char *text_in(pawl_val object, const char *key); /* "" if there is none */
void expect_json(pawl_val found, const char *with_single_quotes);
void expect_text(const char *found, const char *expected);
void write_file(const char *path, const char *text);

/* Makes a call as a careful user would: again, for as long as it fails for lack of disk or memory. Faults
 * strike this thread only in here, so the arguments must be made beforehand. */
#define ASK(call) \
    __extension__({ \
        pawl_val answer_ = NULL; \
        do \
            ask_begin(); \
        while (!(answer_ = ask_end(call))); \
        answer_; \
    })
void ask_begin(void);
pawl_val ask_end(pawl_val answer);
/* Blames a failure, unless it has this code and follows a try that ran out of memory but took effect. */
pawl_val granted(pawl_val answer, const char *code_if_done_already);

void start(const char *workflow, const char *id, pawl_val input, pawl_val settings);
/* Returns the run's report, once it needs someone or has ended. */
pawl_val settle(const char *id);
/* Approves what the run asks and resolves its doubts by the ledger, until it ends. Returns its output. */
pawl_val attend(const char *id);
void pass_time(void);
