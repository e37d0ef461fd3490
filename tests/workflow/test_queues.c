/* Named queues: a limit on the runs that go on at once. */
#include "sdk/host/host.h"
#include "tests/workflow/live.h"

#include <stdatomic.h>

enum { MINUTE_MS = 60000 };

static pawl_val in_queue(const char *name, int limit)
{
    return pawl_object("queue", pawl_object("name", pawl_str(name), "limit", pawl_int(limit), NULL), NULL);
}

static void start_in(pawl_host *host, const char *id, const char *queue, int limit)
{
    assert_ok(
        pawl_start(host, "main", pawl_str(id), &(pawl_start_opts){id, .settings = in_queue(queue, limit)}));
}

/* Starts a run for each letter. */
static void start_all(pawl_host *host, const char *letters, int limit)
{
    for (; *letters; letters++)
        start_in(host, (char[]){*letters, '\0'}, "q", limit);
    pawl_test_advance(host, 0);
}

static void let_go(pawl_host *host, const char *id, pawl_val how)
{
    assert_ok(pawl_signal(host, id, "go", how));
    pawl_test_advance(host, 0);
}

static size_t count_rows(pawl_host *host, const char *prefix)
{
    arena a = {0};
    store_row *rows = NULL;
    size_t count = 0;
    assert_int_equal(store_list_rows(host->store, &(store_reader){&a}, prefix, 0, &rows, &count), STORE_OK);
    arena_free(&a);
    return count;
}

static pawl_val holds_until_told(pawl_ctx *c, pawl_val name)
{
    pawl_step(c, &WRITE, name);
    return pawl_kind_of(pawl_receive_signal(c, "go", NULL)) == PAWL_STR ? pawl_fail("told", "to fail") : name;
}

static void runs_take_places_in_the_order_of_their_starts(void **state UNUSED)
{
    pawl_host *host = host_for(holds_until_told, NULL);
    start_all(host, "zyxw", 2);
    assert_string_equal(ledger(), "z y ");
    assert_json(pawl_get(pawl_report(host, "x"), "waiting"),
                "[{'id': 'q', 'kind': 'queue', 'name': 'q', 'payload': {'limit': 2}, 'run': 'x'}]");
    assert_ok(pawl_test_crash(host, 1000, NULL));
    assert_ok(pawl_signal(host, "y", "go", NULL));
    start_all(host, "a", 2);
    assert_string_equal(ledger(), "z y x ");
    let_go(host, "z", pawl_str("fail"));
    let_go(host, "x", NULL);
    assert_string_equal(ledger(), "z y x w a ");
    let_go(host, "w", NULL);
    let_go(host, "a", NULL);
    assert_ok(pawl_replay(host, "w"));
    assert_int_equal(count_rows(host, "queue-"), 0);
}

static void queues_are_apart_and_each_run_brings_its_limit(void **state UNUSED)
{
    pawl_host *host = host_for(holds_until_told, NULL);
    start_all(host, "ab", 1);
    start_in(host, "other", "q2", 1);
    start_all(host, "cd", 3);
    assert_string_equal(ledger(), "a other c ");
    let_go(host, "a", NULL);
    assert_string_equal(ledger(), "a other c d ");
    let_go(host, "c", NULL);
    let_go(host, "d", NULL);
    assert_string_equal(ledger(), "a other c d b ");
}

static void a_cancel_takes_a_run_out_of_the_line_or_its_place(void **state UNUSED)
{
    pawl_host *host = host_for(holds_until_told, NULL);
    start_all(host, "abc", 1);
    assert_ok(pawl_cancel(host, "b", NULL));
    assert_status(pawl_test_wait(host, "b"), "cancelled");
    assert_string_equal(ledger(), "a ");
    assert_ok(pawl_cancel(host, "a", NULL));
    pawl_test_advance(host, 0);
    assert_string_equal(ledger(), "a c ");
    assert_ok(pawl_replay(host, "b"));
}

static pawl_val writes_something_else(pawl_ctx *c, pawl_val name)
{
    return pawl_step(c, &WRITE_ONCE, name);
}

static void a_diverged_run_keeps_its_place_until_it_is_cancelled(void **state UNUSED)
{
    pawl_host *host = host_for(holds_until_told, NULL);
    start_all(host, "ab", 1);
    assert_ok(pawl_test_crash(host, 0, setup_for(writes_something_else)));
    let_go(host, "a", NULL);
    assert_status(pawl_report(host, "a"), "diverged");
    assert_status(pawl_wait(host, "b", NULL), "waiting");
    assert_ok(pawl_cancel(host, "a", NULL));
    assert_output(pawl_test_wait(host, "b"), "'b'");
}

static void a_retry_and_a_rerun_need_a_place_again(void **state UNUSED)
{
    pawl_host *host = host_for(holds_until_told, NULL);
    start_all(host, "ab", 1);
    let_go(host, "a", pawl_str("fail"));
    assert_ok(pawl_retry(host, "a", NULL));
    assert_ok(pawl_rerun(host, "b", 1, &(pawl_rerun_opts){.id = "again"}));
    pawl_test_advance(host, 0);
    assert_status(pawl_report(host, "a"), "waiting");
    assert_string_equal(ledger(), "a b ");
    let_go(host, "b", NULL);
    assert_error(pawl_report(host, "a"), "told");
    assert_string_equal(ledger(), "a b b ");
    let_go(host, "again", NULL);
    assert_int_equal(count_rows(host, "queue-"), 0);
}

static pawl_val takes_a_minute(pawl_ctx *c, pawl_val name)
{
    pawl_step(c, &WRITE, name);
    pawl_sleep(c, MINUTE_MS);
    return pawl_step(c, &WRITE, pawl_strf("/%s", pawl_as_str(name)));
}

static pawl_val starts_child(pawl_ctx *c, pawl_val name)
{
    return pawl_child(c, "minute", name, &(pawl_child_opts){.settings = in_queue("q", 1)});
}

static pawl_val starts_three(pawl_ctx *c, pawl_val input UNUSED)
{
    return pawl_fork(c, "all", starts_child, json("['a', 'b', 'c']"), NULL);
}

static void family(pawl_app *app)
{
    pawl_add_workflow(app, "main", starts_three);
    pawl_add_workflow(app, "minute", takes_a_minute);
}

static pawl_val took_turns(pawl_host *host, pawl_val report UNUSED, void *state UNUSED)
{
    const char *log = ledger_distinct();
    bool apart = strstr(log, "a /a ") && strstr(log, "b /b ") && strstr(log, "c /c ");
    return apart && count_rows(host, "queue-") == 0 ? NULL : pawl_fail("overlap", "%s", log);
}

static void the_limit_holds_and_the_line_moves_wherever_a_crash_falls(void **state UNUSED)
{
    pawl_sweep_opts opts = {.settings = in_queue("parents", 1), .reset = ledger_reset, .check = took_turns};
    pawl_val swept = pawl_test_sweep(family, "main", NULL, &opts);
    assert_ok(swept);
    assert_output(pawl_get(swept, "report"), "['/a', '/b', '/c']");
}

static void a_child_cannot_wait_in_the_queue_of_its_parent(void **state UNUSED)
{
    pawl_host *host = host_with(family, NULL);
    start_in(host, "r", "q", 1);
    assert_error(pawl_test_wait(host, "r"), "deadlock");
    assert_ok(pawl_replay(host, pawl_get_str(pawl_at(pawl_runs(host, NULL), 0), "id")));
}

static void note_start(const pawl_event *e, void *data UNUSED)
{
    if (e->kind == PAWL_EVENT_RUN_STARTED)
        ledger_add("started");
}

static void observed(pawl_app *app)
{
    pawl_add_workflow(app, "main", takes_a_minute);
    pawl_observe(app, note_start, NULL);
}

static void observers_hear_of_a_start_once_the_run_has_its_place(void **state UNUSED)
{
    pawl_host *host = host_with(observed, NULL);
    start_all(host, "ab", 1);
    assert_output(pawl_wait(host, "b", NULL), "'/b'");
    assert_string_equal(ledger(), "started a /a started b /b ");
}

static void a_bad_queue_is_refused_at_the_start(void **state UNUSED)
{
    static const char *const BAD[] = {
        "{'queue': 'q'}", "{'queue': {'name': 'q'}}", "{'queue': {'name': 'a/b', 'limit': 1}}",
        "{'queue': {'name': 'q', 'limit': 0}}", "{'queue': {'name': 'q', 'limit': 10001}}"};
    pawl_host *host = host_for(takes_a_minute, NULL);
    for (size_t i = 0; i < COUNT_OF(BAD); i++)
        assert_refused(pawl_start(host, "main", NULL, &(pawl_start_opts){.settings = json(BAD[i])}),
                       "invalid");
}

static pawl_val sleeps(pawl_ctx *c, pawl_val input UNUSED)
{
    return pawl_sleep(c, MINUTE_MS);
}

/* Loads and wake-ups stand for the work that the line costs. Neither may grow with its length. */
static void a_long_line_costs_each_run_no_more_than_a_short_one(void **state UNUSED)
{
    enum { RUNS = 3000, LIMIT = 100 };
    pawl_host *host = host_for(sleeps, NULL);
    int64_t began_ms = pawl_test_now(host);
    for (int i = 0; i < RUNS; i++)
        start_in(host, pawl_as_str(pawl_strf("r%d.", i)), "q", LIMIT);
    assert_status(pawl_test_wait(host, "r2999."), "completed");
    assert_int_equal(pawl_test_now(host) - began_ms, RUNS / LIMIT * MINUTE_MS);
    arena a = {0};
    run_info *runs = NULL;
    size_t count = 0;
    store_list_runs(host->store, &(store_reader){&a}, &(run_filter){0}, &runs, &count);
    assert_int_equal(count, RUNS);
    for (size_t i = 0; i < count; i++)
        assert_in_range(runs[i].epoch + runs[i].inbox_read, 2, 4 + LIMIT);
    arena_free(&a);
}

static atomic_int inside, most_inside;

static pawl_val stay_inside(pawl_io *io UNUSED, pawl_val input)
{
    int now = ++inside, most = most_inside;
    while (now > most && !atomic_compare_exchange_weak(&most_inside, &most, now))
        continue;
    tally_add(ARRIVED);
    bool released = tally_reaches(RELEASED, 1);
    inside--;
    return released ? input : pawl_fail("stuck", "nobody let it go");
}

static pawl_val goes_inside(pawl_ctx *c, pawl_val input)
{
    static const pawl_step_def STAY = {"stay", stay_inside};
    return pawl_step(c, &STAY, input);
}

static void left_worker(pawl_app *app)
{
    pawl_add_workflow(app, "left", goes_inside);
}

static void right_worker(pawl_app *app)
{
    pawl_add_workflow(app, "right", goes_inside);
}

static void the_limit_holds_across_two_workers(void **state UNUSED)
{
    enum { RUNS = 60 };
    pawl_host *hosts[] = {live_open(left_worker, false), live_open(right_worker, false)};
    pawl_val ids[RUNS];
    for (int i = 0; i < RUNS; i++)
        ids[i] = pawl_start(hosts[i % 2], i % 2 ? "right" : "left", NULL,
                            &(pawl_start_opts){.settings = in_queue("q", 3)});
    assert_true(tally_reaches(ARRIVED, 3));
    tally_add(RELEASED);
    for (int i = 0; i < RUNS; i++)
        assert_status(live_wait(hosts[i % 2], pawl_as_str(ids[i])), "completed");
    assert_int_equal(most_inside, 3);
}

static void a_wait_drives_the_runs_ahead_that_nobody_else_does(void **state UNUSED)
{
    pawl_host *host = live_open(setup_for(holds_until_told), true);
    for (const char *const *id = (const char *const[]){"b", "c", "d", NULL}; *id; id++) {
        start_in(host, *id, "q", 1);
        assert_status(live_wait(host, *id), "waiting");
    }
    live_close(host);
    host = live_open(setup_for(holds_until_told), true);
    for (const char *const *id = (const char *const[]){"b", "c", "d", NULL}; *id; id++)
        assert_ok(pawl_signal(host, *id, "go", NULL));
    assert_output(live_wait(host, "d"), "'d'");
    assert_string_equal(ledger(), "b c d ");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(runs_take_places_in_the_order_of_their_starts),
        RIG_TEST(queues_are_apart_and_each_run_brings_its_limit),
        RIG_TEST(a_cancel_takes_a_run_out_of_the_line_or_its_place),
        RIG_TEST(a_diverged_run_keeps_its_place_until_it_is_cancelled),
        RIG_TEST(a_retry_and_a_rerun_need_a_place_again),
        RIG_TEST(the_limit_holds_and_the_line_moves_wherever_a_crash_falls),
        RIG_TEST(a_child_cannot_wait_in_the_queue_of_its_parent),
        RIG_TEST(observers_hear_of_a_start_once_the_run_has_its_place),
        RIG_TEST(a_bad_queue_is_refused_at_the_start),
        RIG_TEST(a_long_line_costs_each_run_no_more_than_a_short_one),
        LIVE_TEST(the_limit_holds_across_two_workers),
        LIVE_TEST(a_wait_drives_the_runs_ahead_that_nobody_else_does),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
