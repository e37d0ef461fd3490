/* Ordinary steps: retries, back-off, timeouts and idempotency keys. */
#include "tests/workflow/rig.h"

#include <string.h>

static pawl_step_def under_test;
static pawl_host *host;

static int64_t attempt_now(void)
{
    return pawl_get_int(pawl_current(), "attempt");
}

static pawl_val calls_it(pawl_ctx *c, pawl_val input)
{
    return pawl_step(c, &under_test, input);
}

static void open_with(pawl_step_def step)
{
    under_test = step;
    host = host_for(calls_it, NULL);
}

static pawl_val fails_until(pawl_io *io UNUSED, pawl_val good_attempt)
{
    ledger_add(pawl_json(pawl_int(attempt_now())));
    return attempt_now() < pawl_as_int(good_attempt) ? pawl_fail("busy", "try later") : pawl_str("done");
}

static int64_t retry_in_ms(void)
{
    assert_string_equal(waits_now(host), "retry:flaky ");
    return pawl_get_int(pawl_at(pawl_get(pawl_report(host, "r"), "waiting"), 0), "until") -
           pawl_test_now(host);
}

static pawl_val writes_three(pawl_ctx *c, pawl_val input UNUSED)
{
    pawl_step(c, &WRITE, pawl_str("a"));
    pawl_step(c, &WRITE, pawl_str("b"));
    pawl_approve(c, "go", NULL, NULL);
    return pawl_step(c, &WRITE, pawl_str("c"));
}

static void a_recorded_step_never_runs_again(void **state UNUSED)
{
    host = host_for(writes_three, NULL);
    begin_main(host, NULL);
    assert_ok(pawl_test_crash(host, 0, NULL));
    approve_named(host, "go");
    assert_output(pawl_test_wait(host, "r"), "'c'");
    assert_string_equal(ledger(), "a b c ");
    assert_output(sweep(writes_three, "[{'approve': 'go'}]", "a b c "), "'c'");
}

static void a_step_is_tried_once_unless_it_asks_for_more(void **state UNUSED)
{
    open_with((pawl_step_def){"flaky", fails_until});
    assert_error(run_main(host, pawl_int(2)), "busy");
    assert_string_equal(ledger(), "1 ");
}

static void attempts_stop_at_success_or_at_their_number(void **state UNUSED)
{
    open_with((pawl_step_def){"flaky", fails_until, .retry.attempts = 3});
    assert_output(run_main(host, pawl_int(3)), "'done'");
    open_with(under_test);
    assert_error(run_main(host, pawl_int(4)), "busy");
    assert_string_equal(ledger(), "1 2 3 1 2 3 ");
    assert_output(sweep_with(setup_for(calls_it), pawl_int(3), NULL, NULL), "'done'");
    assert_error(sweep_with(setup_for(calls_it), pawl_int(99), NULL, NULL), "busy");
}

static void waits_double_up_to_their_cap(void **state UNUSED)
{
    open_with((pawl_step_def){"flaky", fails_until, .retry = {9, 4000, 20000}});
    begin_main(host, pawl_int(99));
    static const int64_t longest_ms[] = {4000, 8000, 16000, 20000, 20000};
    for (size_t i = 0; i < sizeof longest_ms / sizeof *longest_ms; i++) {
        int64_t wait_ms = retry_in_ms();
        assert_in_range(wait_ms, longest_ms[i] * 3 / 4, longest_ms[i]);
        pawl_test_advance(host, wait_ms);
    }
    assert_string_equal(ledger(), "1 2 3 4 5 6 ");
}

static void a_restart_neither_shortens_nor_renews_a_wait(void **state UNUSED)
{
    open_with((pawl_step_def){"flaky", fails_until, .retry = {2, 30000}});
    begin_main(host, pawl_int(2));
    int64_t wait_ms = retry_in_ms();
    assert_ok(pawl_test_crash(host, 10000, NULL));
    assert_ok(pawl_signal(host, "r", "unrelated", NULL));
    pawl_test_advance(host, wait_ms - 10001);
    assert_string_equal(ledger(), "1 ");
    pawl_test_advance(host, 1);
    assert_output(pawl_report(host, "r"), "'done'");
}

static pawl_val slow_at_first(pawl_io *io, pawl_val quick_attempt)
{
    ledger_add(pawl_idempotency_key(io));
    pawl_bill(io, 7, 0);
    pawl_test_elapse(io, attempt_now() < pawl_as_int(quick_attempt) ? 60000 : 999);
    return pawl_int(attempt_now());
}

static void an_attempt_lost_to_a_crash_does_not_count_and_keeps_its_key(void **state UNUSED)
{
    open_with((pawl_step_def){"slow", slow_at_first});
    begin_main(host, pawl_int(3));
    const char *key = ledger();
    for (int i = 0; i < 2; i++) {
        assert_ok(pawl_test_crash(host, 0, NULL));
        pawl_test_advance(host, 0);
    }
    assert_output(pawl_test_wait(host, "r"), "3");
    assert_string_equal(ledger(), pawl_as_str(pawl_strf("%s%s%s", key, key, key)));
}

static void a_timeout_fails_the_attempt_and_its_late_result_is_ignored(void **state UNUSED)
{
    open_with((pawl_step_def){"slow", slow_at_first, .timeout_ms = 1000});
    begin_main(host, pawl_int(2));
    pawl_test_advance(host, 999);
    assert_status(pawl_report(host, "r"), "running");
    pawl_test_advance(host, 1);
    assert_string_equal(message_in(pawl_report(host, "r")), "step \"slow\" took more than 1000 ms");
    pawl_test_advance(host, 60000);
    assert_error(pawl_report(host, "r"), "timeout");
}

static void each_attempt_has_a_timeout_of_its_own_and_is_billed(void **state UNUSED)
{
    open_with((pawl_step_def){"slow", slow_at_first, .retry.attempts = 3, .timeout_ms = 1000});
    pawl_val report = run_main(host, pawl_int(3));
    assert_output(report, "3");
    assert_int_equal(pawl_get_int(report, "cost"), 21);
}

static pawl_val gives_key(pawl_io *io, pawl_val input UNUSED)
{
    return pawl_str(pawl_idempotency_key(io));
}

static pawl_val collects_keys(pawl_ctx *c, pawl_val input UNUSED)
{
    static const pawl_step_def key = {"key", gives_key};
    pawl_val first = pawl_step(c, &key, NULL);
    return pawl_list((pawl_val[]){first, pawl_step(c, &key, NULL)}, 2);
}

static void no_two_steps_or_runs_share_a_key(void **state UNUSED)
{
    host = host_for(collects_keys, NULL);
    for (int i = 0; i < 3; i++) {
        pawl_val id = pawl_start(host, "main", NULL, NULL);
        pawl_val keys = pawl_get(pawl_test_wait(host, pawl_as_str(id)), "output");
        ledger_add(pawl_as_str(pawl_at(keys, 0)));
        ledger_add(pawl_as_str(pawl_at(keys, 1)));
    }
    assert_true(strlen(ledger()) > 6 * 16);
    assert_string_equal(ledger_distinct(), ledger());
}

static pawl_val qualifies(pawl_io *io, pawl_val how)
{
    const char *word = pawl_as_str(how);
    ledger_add(word);
    pawl_val failure = pawl_fail_with(pawl_fail(word, "no"), pawl_int(5));
    if (strcmp(word, "misread") == 0)
        return pawl_int(pawl_get_int(how, "cents"));
    return strcmp(word, "give_up") == 0  ? pawl_give_up(io, failure)
           : strcmp(word, "after") == 0  ? pawl_retry_after(io, 90000, failure)
           : strcmp(word, "unsure") == 0 ? pawl_unsure(io, failure)
                                         : failure;
}

static pawl_val qualified_as(const char *how)
{
    ledger_reset(NULL);
    open_with((pawl_step_def){"flaky", qualifies, .retry.attempts = 2});
    return run_main(host, pawl_str(how));
}

static void giving_up_or_misreading_a_value_makes_no_more_attempts(void **state UNUSED)
{
    assert_json(pawl_get(qualified_as("give_up"), "error"),
                "{'code': 'give_up', 'message': 'no', 'data': 5}");
    assert_string_equal(ledger(), "give_up ");
    assert_error(qualified_as("misread"), "invalid");
    assert_string_equal(ledger(), "misread ");
}

static void retry_after_outlasts_the_back_off_and_its_cap(void **state UNUSED)
{
    open_with((pawl_step_def){"flaky", qualifies, .retry.attempts = 2});
    begin_main(host, pawl_str("after"));
    assert_int_equal(retry_in_ms(), 90000);
}

static void an_ordinary_step_that_is_unsure_runs_again(void **state UNUSED)
{
    assert_error(qualified_as("unsure"), "unsure");
    assert_string_equal(ledger(), "unsure unsure ");
}

static void no_failure_code_gives_a_step_power_over_its_run(void **state UNUSED)
{
    assert_error(qualified_as("memory"), "memory");
    assert_string_equal(ledger(), "memory memory ");
    assert_error(qualified_as("cancelled"), "failed");
    assert_error(qualified_as("halted"), "failed");
    assert_error(qualified_as("restore"), "failed");
}

static pawl_val asks_for_too_much(pawl_io *io UNUSED, pawl_val input UNUSED)
{
    ledger_add("greedy");
    pawl_alloc(SIZE_MAX);
    return NULL;
}

static void a_step_that_always_runs_out_of_memory_fails_after_a_few_attempts(void **state UNUSED)
{
    open_with((pawl_step_def){"greedy", asks_for_too_much});
    begin_main(host, NULL);
    for (int second = 0; second < 20; second++) {
        pawl_test_advance(host, 1000);
        assert_ok(pawl_test_crash(host, 0, NULL));
    }
    assert_error(pawl_report(host, "r"), "memory");
    assert_string_equal(message_in(pawl_report(host, "r")), "step \"greedy\" ran out of memory");
    assert_string_equal(ledger(), "greedy greedy greedy greedy ");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(a_recorded_step_never_runs_again),
        RIG_TEST(a_step_is_tried_once_unless_it_asks_for_more),
        RIG_TEST(attempts_stop_at_success_or_at_their_number),
        RIG_TEST(waits_double_up_to_their_cap),
        RIG_TEST(a_restart_neither_shortens_nor_renews_a_wait),
        RIG_TEST(an_attempt_lost_to_a_crash_does_not_count_and_keeps_its_key),
        RIG_TEST(a_timeout_fails_the_attempt_and_its_late_result_is_ignored),
        RIG_TEST(each_attempt_has_a_timeout_of_its_own_and_is_billed),
        RIG_TEST(no_two_steps_or_runs_share_a_key),
        RIG_TEST(giving_up_or_misreading_a_value_makes_no_more_attempts),
        RIG_TEST(retry_after_outlasts_the_back_off_and_its_cap),
        RIG_TEST(an_ordinary_step_that_is_unsure_runs_again),
        RIG_TEST(no_failure_code_gives_a_step_power_over_its_run),
        RIG_TEST(a_step_that_always_runs_out_of_memory_fails_after_a_few_attempts),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
