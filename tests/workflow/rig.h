/* What the workflow tests share: a ledger of real effects, some steps that write to it, and short ways to
 * run a workflow on the test kit. Each test gets a frame and an empty ledger. */
#pragma once

#include "tests/unit/unit.h"

#include <pawl/test.h>

/* Each appends its input's text and a space to the ledger, and returns its input. */
extern const pawl_step_def WRITE, WRITE_ONCE, WRITE_UNDOABLE, ERASE; /* ERASE writes "-text " */

void ledger_add(const char *text);
const char *ledger(void);
/* Without the repeats that a crash between an effect and its record causes. */
const char *ledger_distinct(void);
void ledger_reset(void *state);

/* Registers `fn` as "main", and ERASE. */
pawl_setup_fn setup_for(pawl_fn fn);
/* A test host for `fn`, which is closed after the test. */
pawl_host *host_for(pawl_fn fn, const pawl_test_opts *opts);
pawl_host *host_with(pawl_setup_fn setup, const pawl_test_opts *opts);
/* Starts "main" as the run "r", and gives its report from pawl_test_wait. */
pawl_val run_main(pawl_host *host, pawl_val input);
/* Sweeps "main", fails the test if the sweep does, and gives the undisturbed report. `effects`, unless NULL,
 * is what ledger_distinct must give after every trial. `opts` may be NULL. */
pawl_val sweep_with(pawl_setup_fn setup, pawl_val input, const char *effects, const pawl_sweep_opts *opts);
pawl_val sweep(pawl_fn fn, const char *answers, const char *effects);

/* Starts "main" as the run "r", and does all that can be done without time passing. */
void begin_main(pawl_host *host, pawl_val input);
/* Does all that can be done now, and gives what "r" then waits for, such as "approval:large sleep:sleep ". */
const char *waits_now(pawl_host *host);
/* The id of the oldest pending request of this name. */
const char *request_named(pawl_host *host, const char *name);
void approve_named(pawl_host *host, const char *name);
const char *message_in(pawl_val report); /* of its error */

/* JSON with ' in place of ". */
pawl_val json(const char *text);
#define assert_json(v, text) assert_string_equal(pawl_json(v), pawl_json(json(text)))
#define assert_status(report, status) assert_string_equal(status_text(report, status), status)
#define assert_output(report, text) \
    do { \
        pawl_val report_ = (report); \
        assert_status(report_, "completed"); \
        assert_json(pawl_get(report_, "output"), text); \
    } while (0)
#define assert_error(report, code) assert_string_equal(error_text(report, code), code)
#define assert_ok(v) assert_string_equal(pawl_failure_message(v), "")
#define assert_refused(v, code) assert_string_equal(pawl_failure_code(v), code)
#define assert_mentions(text, part) assert_string_equal(mention_text(text, part), part)
/* These give `expected`, or else the whole report, so that a failed assertion shows it. */
const char *status_text(pawl_val report, const char *expected);
const char *error_text(pawl_val report, const char *expected);
const char *mention_text(const char *text, const char *expected);

#define UNUSED __attribute__((unused))

int rig_begin(void **state);
int rig_end(void **state);
#define RIG_TEST(fn) cmocka_unit_test_setup_teardown(fn, rig_begin, rig_end)
