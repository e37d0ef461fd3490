/* The states of a run, and what it holds in each. */
#include "engine/shared/status.h"
#include "sdk/host/host.h"
#include "tests/workflow/rig.h"

static void the_table_allows_just_the_moves_of_its_diagram(void **state UNUSED)
{
    static const char *const moves[RUN_STATUS_COUNT] = {
        [RUN_QUEUED] = "running ",
        [RUN_RUNNING] = "queued running waiting in_doubt diverged quarantined completed failed cancelled ",
        [RUN_WAITING] = "queued running ",
        [RUN_IN_DOUBT] = "queued running ",
        [RUN_DIVERGED] = "queued running ",
        [RUN_QUARANTINED] = "running ",
        [RUN_COMPLETED] = "",
        [RUN_FAILED] = "running ",
        [RUN_CANCELLED] = ""};
    for (run_status from = 0; from < RUN_STATUS_COUNT; from++) {
        ledger_reset(NULL);
        for (run_status to = 0; to < RUN_STATUS_COUNT; to++)
            if (status_may_move(from, to))
                ledger_add(status_name(to));
        assert_string_equal(ledger(), moves[from]);
        run_status parsed = RUN_STATUS_COUNT;
        assert_true(status_parse(status_name(from), &parsed));
        assert_int_equal(parsed, from);
    }
    assert_false(status_parse("paused", &(run_status){0}));
}

static int held;

static void let_go(void *data UNUSED)
{
    held--;
}

static pawl_val slow(pawl_io *io, pawl_val input)
{
    pawl_test_elapse(io, 5000);
    return input;
}

static pawl_val goes_through_each_wait(pawl_ctx *c, pawl_val input)
{
    static const pawl_step_def work = {"work", slow, .once = true};
    held++;
    pawl_defer(c, let_go, NULL);
    pawl_step(c, &work, input);
    pawl_sleep(c, 500);
    pawl_sleep(c, 5000);
    pawl_receive_signal(c, "go", NULL);
    return pawl_approve(c, "gate", NULL, NULL);
}

static void assert_stands(pawl_host *host, const char *status, const char *waits)
{
    assert_string_equal(waits_now(host), waits);
    pawl_val report = pawl_report(host, "r");
    assert_status(report, status);
    bool resident = strcmp(status, "running") == 0;
    assert_int_equal(pawl_get_bool(report, "driven"), resident);
    assert_int_equal(driver_run_count(host->pump.driver), resident);
    assert_int_equal(held, resident);
    assert_int_equal(pawl_len(pawl_runs(host, &(pawl_runs_opts){.status = status})), 1);
}

static void a_run_is_in_memory_only_while_it_works_or_waits_briefly(void **state UNUSED)
{
    pawl_host *host = host_for(goes_through_each_wait, NULL);
    assert_ok(pawl_start(host, "main", NULL, &(pawl_start_opts){.id = "r"}));
    assert_status(pawl_report(host, "r"), "queued");
    assert_stands(host, "running", "");
    assert_ok(pawl_test_crash(host, 0, NULL));
    assert_false(pawl_get_bool(pawl_report(host, "r"), "driven"));
    assert_stands(host, "in_doubt", "in_doubt:work ");
    assert_ok(pawl_resolve(host, "r", PAWL_RESOLVE_DONE, NULL));
    assert_status(pawl_report(host, "r"), "queued");
    assert_stands(host, "running", "sleep:sleep ");
    pawl_test_advance(host, 500);
    assert_stands(host, "waiting", "sleep:sleep ");
    pawl_test_advance(host, 5000);
    assert_stands(host, "waiting", "signal:go ");
    assert_ok(pawl_signal(host, "r", "go", NULL));
    assert_stands(host, "waiting", "approval:gate ");
    approve_named(host, "gate");
    assert_stands(host, "completed", "");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(the_table_allows_just_the_moves_of_its_diagram),
        RIG_TEST(a_run_is_in_memory_only_while_it_works_or_waits_briefly),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
