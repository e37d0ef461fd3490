/* The real host, as a program embeds it: a folder, threads and the wall clock. */
#include "journal/base/limits.h"
#include "tests/workflow/live.h"

#include <dirent.h>
#include <malloc.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>

static pawl_val holds(pawl_io *io UNUSED, pawl_val input)
{
    tally_add(ARRIVED);
    return tally_reaches(RELEASED, 1) ? input : pawl_fail("stuck", "nobody released it");
}

static pawl_val holds_until_told(pawl_io *io, pawl_val input)
{
    if (pawl_get_int(pawl_current(), "attempt") > 1)
        return input;
    tally_add(ARRIVED);
    while (!pawl_stopping(io))
        sched_yield();
    tally_add(ARRIVED);
    return pawl_fail("told", "it was told to stop");
}

static const pawl_step_def HOLD = {"hold", holds};
static pawl_step_def under_test;

static pawl_val writes(pawl_ctx *c, pawl_val input)
{
    return pawl_step(c, &WRITE, input);
}

static pawl_val gated(pawl_ctx *c, pawl_val input)
{
    return pawl_step(c, &WRITE_ONCE, pawl_approve(c, "gate", input, NULL));
}

static pawl_val calls_it(pawl_ctx *c, pawl_val input)
{
    return writes(c, pawl_step(c, &under_test, input));
}

static pawl_val fans_out(pawl_ctx *c, pawl_val items)
{
    return pawl_fork(c, "each", calls_it, items, NULL);
}

static pawl_val naps(pawl_ctx *c, pawl_val duration_ms)
{
    return pawl_sleep(c, pawl_as_int(duration_ms));
}

static void setup(pawl_app *app)
{
    pawl_add_workflow(app, "writes", writes);
    pawl_add_workflow(app, "gated", gated);
    pawl_add_workflow(app, "calls_it", calls_it);
    pawl_add_workflow(app, "fans_out", fans_out);
    pawl_add_workflow(app, "naps", naps);
}

static void start_r(pawl_host *host, const char *workflow, pawl_val input)
{
    assert_ok(pawl_start(host, workflow, input, &(pawl_start_opts){.id = "r"}));
}

typedef struct {
    pawl_host *host;
    const char *id;
    pawl_val (*act)(pawl_host *host, const char *id);
    pthread_t thread;
    char code[32]; /* of the failure that it got, or "" */
} errand;

static void *run_errand(void *data)
{
    errand *e = data;
    pawl_frame *frame = pawl_frame_open();
    snprintf(e->code, sizeof e->code, "%s", pawl_failure_code(e->act(e->host, e->id)));
    pawl_frame_close(frame);
    return NULL;
}

static void send_on(errand *e)
{
    assert_int_equal(pthread_create(&e->thread, NULL, run_errand, e), 0);
}

static const char *outcome_of(errand *e)
{
    assert_int_equal(pthread_join(e->thread, NULL), 0);
    return e->code;
}

static pawl_val approves(pawl_host *host, const char *id)
{
    return pawl_decide(host, id, PAWL_APPROVE, NULL);
}

static pawl_val cancels(pawl_host *host, const char *id)
{
    return pawl_cancel(host, id, &(pawl_command_opts){.reason = "from afar"});
}

static pawl_val waits_to_the_end(pawl_host *host, const char *id)
{
    return pawl_wait(host, id, &(pawl_wait_opts){60000, .until_end = true});
}

static void a_run_outlives_its_host(void **state UNUSED)
{
    pawl_host *host = live_open(setup, false);
    start_r(host, "gated", pawl_int(5));
    assert_status(live_wait(host, "r"), "waiting");
    assert_refused(pawl_wait(host, "r", &(pawl_wait_opts){20, .until_end = true}), "timeout");
    live_close(host);
    host = live_open(setup, false);
    approve_named(host, "gate");
    assert_output(live_wait(host, "r"), "5");
    assert_string_equal(ledger(), "5 ");
}

static void registers_a_name_twice(pawl_app *app)
{
    setup(app);
    pawl_add_workflow(app, "gated", writes);
}

static void takes_a_reserved_workflow(pawl_app *app)
{
    pawl_add_workflow(app, "pawl.later", writes);
}

static void takes_a_reserved_setting(pawl_app *app)
{
    pawl_set_setting(app, "pawl.later", pawl_int(1));
}

static void assert_does_not_open(pawl_setup_fn fn, pawl_open_opts opts, const char *code)
{
    pawl_frame *inner = pawl_frame_open();
    opts.store = "new";
    assert_null(pawl_open(fn, &opts));
    assert_refused(pawl_error(), code);
    assert_null(opendir(opts.store));
    pawl_frame_close(inner);
}

static void an_open_that_fails_says_why_and_makes_no_store(void **state UNUSED)
{
    assert_does_not_open(registers_a_name_twice, (pawl_open_opts){0}, "invalid");
    assert_does_not_open(takes_a_reserved_workflow, (pawl_open_opts){0}, "invalid");
    assert_does_not_open(takes_a_reserved_setting, (pawl_open_opts){0}, "invalid");
    assert_does_not_open(setup, (pawl_open_opts){.must_exist = true}, "store");
}

static void of_decisions_from_many_threads_and_two_hosts_one_counts(void **state UNUSED)
{
    pawl_host *hosts[] = {live_open(setup, false), live_open(setup, false)};
    start_r(hosts[0], "gated", pawl_int(5));
    assert_status(live_wait(hosts[1], "r"), "waiting");
    const char *request = request_named(hosts[0], "gate");
    errand errands[20];
    for (size_t i = 0; i < 20; i++) {
        errands[i] = (errand){hosts[i % 2], request, approves};
        send_on(&errands[i]);
    }
    size_t late = 0;
    for (size_t i = 0; i < 20; i++)
        late += strcmp(outcome_of(&errands[i]), "too_late") == 0;
    assert_int_equal(late, 19);
    assert_output(live_wait(hosts[0], "r"), "5");
    assert_string_equal(ledger(), "5 ");
}

static void a_cancel_from_another_host_reaches_a_body_at_work(void **state UNUSED)
{
    under_test = (pawl_step_def){"hold", holds_until_told};
    pawl_host *driving = live_open(setup, false);
    start_r(driving, "calls_it", NULL);
    assert_true(tally_reaches(ARRIVED, 1));
    errand e = {live_open(NULL, true), "r", cancels};
    send_on(&e);
    assert_string_equal(outcome_of(&e), "");
    assert_string_equal(message_in(live_wait(e.host, "r")), "from afar");
    assert_true(tally_reaches(ARRIVED, 2));
    assert_string_equal(ledger(), "");
}

typedef struct {
    int64_t next, count, right, waiting;
} jobs;

static bool next_job(pawl_batch_item *job, void *data)
{
    jobs *j = data;
    job->id = pawl_as_str(pawl_strf("job-%" PRId64, j->next));
    job->input = pawl_int(j->next);
    return j->next++ < j->count;
}

static void job_settled(void *tag UNUSED, pawl_val report, void *data)
{
    jobs *j = data;
    const char *expected = pawl_as_str(pawl_strf("job-%s", pawl_json(pawl_get(report, "output"))));
    j->right += strcmp(pawl_get_str(report, "id"), expected) == 0;
    j->waiting += strcmp(pawl_get_str(report, "status"), "waiting") == 0;
}

static jobs run_jobs(pawl_host *host, const char *workflow, int64_t count)
{
    jobs j = {.count = count};
    pawl_batch(host, workflow, &(pawl_batch_opts){next_job, job_settled, &j, .parallel = 32});
    return j;
}

static pawl_val runs_300_jobs(pawl_host *host, const char *workflow)
{
    return run_jobs(host, workflow, 300).right == 300 ? NULL : pawl_fail("wrong", "some outputs are wrong");
}

static void two_hosts_given_the_same_batch_do_each_job_once(void **state UNUSED)
{
    errand errands[] = {{live_open(setup, true), "writes", runs_300_jobs},
                        {live_open(setup, false), "writes", runs_300_jobs}};
    send_on(&errands[0]);
    send_on(&errands[1]);
    assert_string_equal(outcome_of(&errands[0]), "");
    assert_string_equal(outcome_of(&errands[1]), "");
    assert_int_equal(pawl_len(pawl_runs(errands[0].host, &(pawl_runs_opts){.status = "completed"})), 300);
    assert_string_equal(ledger(), ledger_distinct());
}

static void a_host_on_demand_drives_only_what_is_waited_for(void **state UNUSED)
{
    pawl_host *host = live_open(setup, true);
    start_r(host, "writes", pawl_str("unwatched"));
    assert_output(live_wait(host, pawl_as_str(pawl_start(host, "naps", pawl_int(1100), NULL))), "null");
    assert_status(pawl_report(host, "r"), "queued");
    assert_output(live_wait(host, "r"), "'unwatched'");
}

static void the_longest_sleep_parks_and_can_be_cancelled(void **state UNUSED)
{
    pawl_host *host = live_open(setup, false);
    start_r(host, "naps", pawl_int(INT64_MAX));
    assert_output(live_wait(host, pawl_as_str(pawl_start(host, "writes", pawl_int(1), NULL))), "1");
    assert_status(pawl_report(host, "r"), "waiting");
    assert_ok(pawl_cancel(host, "r", NULL));
    assert_status(live_wait(host, "r"), "cancelled");
}

static size_t entries_in(const char *path)
{
    size_t count = 0;
    DIR *folder = opendir(path);
    assert_non_null(folder);
    while (readdir(folder))
        count++;
    closedir(folder);
    return count;
}

/* A sanitizer has a heap of its own. */
size_t __sanitizer_get_current_allocated_bytes(void) __attribute__((weak));

static size_t heap_bytes(void)
{
    if (__sanitizer_get_current_allocated_bytes)
        return __sanitizer_get_current_allocated_bytes();
    return mallinfo2().uordblks + mallinfo2().hblkhd;
}

static void waiting_runs_hold_no_memory_thread_or_descriptor(void **state UNUSED)
{
    enum { FIRST = 6000, MORE = 6000, MOST_BYTES_A_RUN = 100 }; /* the first fill the pool of LMDB's pages */
    pawl_host *host = live_open(setup, false);
    assert_int_equal(run_jobs(host, "gated", FIRST).waiting, FIRST);
    size_t bytes = heap_bytes();
    size_t threads = entries_in("/proc/self/task");
    size_t descriptors = entries_in("/proc/self/fd");
    assert_int_equal(run_jobs(host, "gated", MORE).waiting, MORE);
    assert_in_range(heap_bytes(), 1, bytes + MORE * MOST_BYTES_A_RUN);
    assert_in_range(entries_in("/proc/self/task"), 1, threads);
    assert_in_range(entries_in("/proc/self/fd"), 1, descriptors + 1); /* the host may be looking at a file */
}

static void calls_back(const pawl_event *event, void *data UNUSED)
{
    if (event->kind == PAWL_EVENT_ASKED) {
        ledger_add(pawl_failure_code(pawl_wait(event->host, event->run, NULL)));
        ledger_add(pawl_get_str(pawl_report(event->host, event->run), "status"));
        approves(event->host, pawl_get_str(event->value, "id"));
    } else if (event->kind == PAWL_EVENT_RUN_ENDED && strcmp(event->run, "r") == 0) {
        pawl_start(event->host, "naps", pawl_int(900000), &(pawl_start_opts){.id = "next"});
        tally_add(ARRIVED);
    } else if (event->kind == PAWL_EVENT_RUN_STARTED && strcmp(event->run, "next") == 0) {
        cancels(event->host, event->run);
    }
}

static void setup_calling_back(pawl_app *app)
{
    setup(app);
    pawl_observe(app, calls_back, NULL);
}

static void an_observer_may_decide_start_and_cancel_but_not_wait(void **state UNUSED)
{
    pawl_host *host = live_open(setup_calling_back, false);
    start_r(host, "gated", pawl_int(5));
    assert_output(waits_to_the_end(host, "r"), "5");
    assert_true(tally_reaches(ARRIVED, 1));
    assert_status(live_wait(host, "next"), "cancelled");
    assert_string_equal(ledger(), "invalid waiting 5 ");
}

static void stopping_ends_waits_and_closing_records_the_body_at_work(void **state UNUSED)
{
    under_test = HOLD;
    pawl_host *host = live_open(setup, false);
    start_r(host, "calls_it", pawl_int(5));
    errand e = {host, "r", waits_to_the_end};
    send_on(&e);
    assert_true(tally_reaches(ARRIVED, 1));
    pawl_stop(host);
    assert_string_equal(outcome_of(&e), "stopped");
    assert_ok(pawl_signal(host, "r", "heard", NULL));
    tally_add(RELEASED);
    live_close(host);
    assert_string_equal(ledger(), "");
    under_test.fn = WRITE.fn;
    host = live_open(setup, true);
    assert_status(pawl_report(host, "r"), "queued");
    assert_output(live_wait(host, "r"), "5");
    assert_string_equal(ledger(), "5 ");
}

static void a_body_that_closing_stops_has_not_failed(void **state UNUSED)
{
    under_test = (pawl_step_def){"hold", holds_until_told};
    pawl_host *host = live_open(setup, false);
    start_r(host, "calls_it", pawl_int(5));
    assert_true(tally_reaches(ARRIVED, 1));
    live_close(host);
    assert_output(live_wait(live_open(setup, false), "r"), "5");
}

static pawl_val numbers(int64_t count)
{
    pawl_val list = pawl_list(NULL, 0);
    for (int64_t i = 0; i < count; i++)
        list = pawl_append(list, pawl_int(i));
    return list;
}

static void closing_at_any_moment_leaves_no_once_step_in_doubt(void **state UNUSED)
{
    under_test = (pawl_step_def){"once", holds, .once = true};
    tally_add(RELEASED);
    pawl_host *host = live_open(setup, false);
    start_r(host, "fans_out", numbers(3000));
    for (int done = 0; done < 3000; done += 500) {
        live_close(host);
        host = live_open(setup, false);
        assert_true(tally_reaches(ARRIVED, done));
    }
    pawl_val report = live_wait(host, "r");
    assert_status(report, "completed");
    assert_true(pawl_equal(pawl_get(report, "output"), numbers(3000)));
}

static void as_many_bodies_as_the_limit_block_at_once(void **state UNUSED)
{
    under_test = HOLD;
    pawl_host *host = live_open(setup, false);
    start_r(host, "fans_out", numbers(LIMIT_STEP_THREADS + 44));
    assert_true(tally_reaches(ARRIVED, LIMIT_STEP_THREADS));
    tally_add(RELEASED);
    assert_true(pawl_equal(pawl_get(live_wait(host, "r"), "output"), numbers(LIMIT_STEP_THREADS + 44)));
}

static pawl_val timed(pawl_ctx *c, pawl_val input)
{
    static const pawl_step_def quick = {"quick", holds, .once = true, .timeout_ms = 1000};
    return pawl_step(c, &quick, input);
}

static void setup_with_timed(pawl_app *app)
{
    setup(app);
    pawl_add_workflow(app, "timed", timed);
}

static void waiting_for_a_thread_does_not_count_towards_a_timeout(void **state UNUSED)
{
    under_test = HOLD;
    pawl_host *host = live_open(setup_with_timed, false);
    assert_ok(pawl_start(host, "fans_out", numbers(LIMIT_STEP_THREADS), NULL));
    assert_true(tally_reaches(ARRIVED, LIMIT_STEP_THREADS));
    start_r(host, "timed", pawl_int(5));
    assert_refused(pawl_wait(host, "r", &(pawl_wait_opts){.timeout_ms = 1300}), "timeout");
    tally_add(RELEASED);
    assert_output(live_wait(host, "r"), "5");
}

static void a_body_that_overruns_is_told_to_stop(void **state UNUSED)
{
    under_test = (pawl_step_def){"hold", holds_until_told, .timeout_ms = 200};
    pawl_host *host = live_open(setup, false);
    start_r(host, "calls_it", NULL);
    assert_error(live_wait(host, "r"), "timeout");
    assert_true(tally_reaches(ARRIVED, 2));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        LIVE_TEST(a_run_outlives_its_host),
        LIVE_TEST(an_open_that_fails_says_why_and_makes_no_store),
        LIVE_TEST(of_decisions_from_many_threads_and_two_hosts_one_counts),
        LIVE_TEST(a_cancel_from_another_host_reaches_a_body_at_work),
        LIVE_TEST(two_hosts_given_the_same_batch_do_each_job_once),
        LIVE_TEST(a_host_on_demand_drives_only_what_is_waited_for),
        LIVE_TEST(the_longest_sleep_parks_and_can_be_cancelled),
        LIVE_TEST(waiting_runs_hold_no_memory_thread_or_descriptor),
        LIVE_TEST(an_observer_may_decide_start_and_cancel_but_not_wait),
        LIVE_TEST(stopping_ends_waits_and_closing_records_the_body_at_work),
        LIVE_TEST(a_body_that_closing_stops_has_not_failed),
        LIVE_TEST(closing_at_any_moment_leaves_no_once_step_in_doubt),
        LIVE_TEST(as_many_bodies_as_the_limit_block_at_once),
        LIVE_TEST(waiting_for_a_thread_does_not_count_towards_a_timeout),
        LIVE_TEST(a_body_that_overruns_is_told_to_stop),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
