/* Sleep and signals, alone and against each other. */
#include "tests/workflow/rig.h"

#include <string.h>

enum { DAY_MS = 24 * 3600 * 1000 };

static pawl_val sleeps(pawl_ctx *c, pawl_val duration_ms)
{
    int64_t before_ms = pawl_now(c);
    pawl_sleep(c, pawl_as_int(duration_ms));
    return pawl_int(pawl_now(c) - before_ms);
}

static void a_sleep_ends_on_time_whatever_wakes_or_restarts_the_run(void **state UNUSED)
{
    pawl_host *host = host_for(sleeps, NULL);
    begin_main(host, pawl_int(DAY_MS));
    assert_ok(pawl_test_crash(host, DAY_MS / 2, NULL));
    assert_ok(pawl_signal(host, "r", "unrelated", NULL));
    assert_output(pawl_test_wait(host, "r"), "86400000");
    assert_output(sweep_with(setup_for(sleeps), pawl_int(999), NULL, NULL), "999");
    assert_output(sweep_with(setup_for(sleeps), pawl_int(-5), NULL, NULL), "0");
}

static pawl_val reads_three(pawl_ctx *c, pawl_val input UNUSED)
{
    pawl_val read = pawl_list(NULL, 0);
    for (int i = 0; i < 3; i++) {
        pawl_approve(c, "gate", NULL, NULL);
        read = pawl_append(read, pawl_receive_signal(c, "mail", NULL));
    }
    return read;
}

static void early_signals_are_kept_and_each_is_read_once_in_order(void **state UNUSED)
{
    pawl_host *host = host_for(reads_three, NULL);
    assert_ok(pawl_start(host, "main", NULL, &(pawl_start_opts){.id = "r"}));
    assert_ok(pawl_signal(host, "r", "mail", pawl_int(1)));
    assert_ok(pawl_signal(host, "r", "other", pawl_int(9)));
    assert_ok(pawl_signal(host, "r", "mail", pawl_int(2)));
    for (int i = 0; i < 3; i++) {
        assert_string_equal(waits_now(host), "approval:gate ");
        assert_ok(pawl_test_crash(host, 1000, NULL));
        approve_named(host, "gate");
    }
    assert_string_equal(waits_now(host), "signal:mail ");
    assert_refused(pawl_signal(host, "r", "", NULL), "invalid");
    assert_ok(pawl_signal(host, "r", "mail", NULL));
    assert_output(pawl_test_wait(host, "r"), "[1, 2, null]");
}

static pawl_val adds_one_signal(pawl_ctx *c, pawl_val total)
{
    pawl_val n = pawl_receive_signal(c, "n", NULL);
    pawl_step(c, &WRITE, pawl_strf("%0200d", 0));
    if (pawl_as_int(n) % 100 == 99)
        pawl_sleep(c, DAY_MS);
    return pawl_as_int(n) < 0 ? pawl_halt(c, total) : pawl_int(pawl_as_int(total) + pawl_as_int(n));
}

static pawl_val adds_signals(pawl_ctx *c, pawl_val input UNUSED)
{
    return pawl_loop(c, "add", adds_one_signal, pawl_int(0));
}

static void a_long_run_neither_loses_nor_rereads_signals(void **state UNUSED)
{
    pawl_host *host = host_for(adds_signals, NULL);
    begin_main(host, NULL);
    for (int i = 0; i <= 500; i++)
        assert_ok(pawl_signal(host, "r", "n", pawl_int(i < 500 ? i : -1)));
    assert_output(pawl_test_wait(host, "r"), "124750");
    assert_ok(pawl_replay(host, "r"));
}

static pawl_val waits_a_day(pawl_ctx *c, pawl_val input UNUSED)
{
    pawl_val first = pawl_receive_signal(c, "mail", &(pawl_receive_opts){DAY_MS});
    if (!pawl_catch(c))
        return first;
    pawl_step(c, &WRITE, pawl_str(pawl_failure_code(first)));
    return pawl_receive_signal(c, "mail", NULL);
}

static const char *effects_if_signalled_after(int64_t delay_ms)
{
    ledger_reset(NULL);
    pawl_host *host = host_for(waits_a_day, NULL);
    begin_main(host, NULL);
    assert_ok(pawl_test_crash(host, delay_ms, NULL));
    assert_ok(pawl_signal(host, "r", "mail", pawl_int(1)));
    assert_ok(pawl_test_crash(host, 9 * DAY_MS, NULL));
    assert_output(pawl_test_wait(host, "r"), "1");
    return ledger();
}

static void a_timeout_goes_by_when_the_signal_was_sent_and_a_late_one_is_kept(void **state UNUSED)
{
    assert_string_equal(effects_if_signalled_after(DAY_MS - 1), "");
    assert_string_equal(effects_if_signalled_after(DAY_MS + 1), "timeout ");
    assert_status(sweep(waits_a_day, NULL, "timeout "), "waiting");
    assert_output(sweep(waits_a_day, "[{'signal': 'mail', 'value': 1}]", ""), "1");
}

static pawl_val waits_for(pawl_ctx *c, pawl_val what)
{
    if (pawl_kind_of(what) == PAWL_INT)
        pawl_sleep(c, pawl_as_int(what));
    else
        pawl_receive_signal(c, pawl_as_str(what), NULL);
    return what;
}

static pawl_val first_of_several(pawl_ctx *c, pawl_val input UNUSED)
{
    pawl_receive_signal(c, "early", NULL);
    pawl_val winner = pawl_race(c, "first", waits_for, json("['a', 'b', 172800000, 86400000]"), NULL);
    return pawl_approve(c, "gate", winner, NULL);
}

/* Sends the signals, one a letter, after `delay_ms` and while nothing runs. Gives the winner. */
static pawl_val winner_of(const char *signals, int64_t delay_ms)
{
    pawl_host *host = host_for(first_of_several, NULL);
    assert_ok(pawl_start(host, "main", NULL, &(pawl_start_opts){.id = "r"}));
    assert_ok(pawl_signal(host, "r", "early", NULL));
    assert_string_equal(waits_now(host), "signal:a signal:b sleep:sleep sleep:sleep ");
    assert_ok(pawl_test_crash(host, delay_ms, NULL));
    for (; *signals; signals++)
        assert_ok(pawl_signal(host, "r", pawl_as_str(pawl_strn(signals, 1)), NULL));
    assert_ok(pawl_test_crash(host, 9 * DAY_MS, NULL));
    assert_string_equal(waits_now(host), "approval:gate ");
    assert_ok(pawl_test_crash(host, 0, NULL));
    approve_named(host, "gate");
    pawl_val output = pawl_get(pawl_test_wait(host, "r"), "output");
    assert_json(pawl_get(pawl_replay(host, "r"), "warnings"), "[]");
    return output;
}

/* A6 */
static void of_signals_and_timers_the_earliest_wins_however_late_the_run_resumes(void **state UNUSED)
{
    assert_json(winner_of("ab", 1000), "'a'");
    assert_json(winner_of("ba", 1000), "'b'");
    assert_json(winner_of("", 0), "86400000");
    assert_json(winner_of("ab", DAY_MS + 1), "86400000");
    assert_output(sweep(first_of_several, "[{'signal': 'early'}, {'signal': 'b'}, {'approve': 'gate'}]", ""),
                  "'b'");
}

static pawl_val sends_to_itself(pawl_ctx *c, pawl_val input UNUSED)
{
    const char *self = pawl_get_str(pawl_current(), "id");
    pawl_send_signal(c, "nobody", "a", NULL);
    pawl_send_signal(c, self, "b", pawl_int(2));
    pawl_send_signal(c, self, "a", pawl_int(1));
    pawl_val winner = pawl_race(c, "first", waits_for, json("['a', 'b']"), NULL);
    pawl_val kept = pawl_receive_signal(c, "a", NULL);
    pawl_receive_signal(c, "b", &(pawl_receive_opts){1000});
    pawl_val again = pawl_str(pawl_failure_code(pawl_catch(c)));
    pawl_send_signal(c, self, "unread", NULL);
    return pawl_list((pawl_val[]){winner, kept, again}, 3);
}

static void a_signal_is_sent_once_and_a_loser_does_not_use_one_up(void **state UNUSED)
{
    assert_output(sweep(sends_to_itself, NULL, ""), "['b', 1, 'timeout']");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(a_sleep_ends_on_time_whatever_wakes_or_restarts_the_run),
        RIG_TEST(early_signals_are_kept_and_each_is_read_once_in_order),
        RIG_TEST(a_long_run_neither_loses_nor_rereads_signals),
        RIG_TEST(a_timeout_goes_by_when_the_signal_was_sent_and_a_late_one_is_kept),
        RIG_TEST(of_signals_and_timers_the_earliest_wins_however_late_the_run_resumes),
        RIG_TEST(a_signal_is_sent_once_and_a_loser_does_not_use_one_up),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
