/* Workflows that run out of memory in their own code, in virtual time. */
#include "tests/faults/trial.h"

static const int64_t SECOND_MS = 1000, HOUR_MS = 3600000;

static bool scarce;
static size_t shortages;

static void allocate(void)
{
    shortages += scarce;
    pawl_alloc(scarce ? SIZE_MAX : 1);
}

static pawl_val is_greedy(pawl_ctx *c, pawl_val input UNUSED)
{
    pawl_step(c, &ACT_UNDOABLY, pawl_str("first"));
    pawl_spend(c, 5, 0);
    pawl_sleep(c, 1);
    pawl_spend(c, 7, 0);
    allocate();
    return pawl_receive_signal(c, "go", NULL);
}

static pawl_val allocates_once(pawl_ctx *c, pawl_val input UNUSED)
{
    pawl_val signal = pawl_receive_signal(c, "go", NULL);
    allocate();
    return pawl_equal(signal, pawl_str("stop")) ? pawl_halt(c, signal) : NULL;
}

static pawl_val loops(pawl_ctx *c, pawl_val input)
{
    return pawl_loop(c, "round", allocates_once, input);
}

static void setup(pawl_app *app)
{
    pawl_add_workflow(app, "greedy", is_greedy);
    pawl_add_workflow(app, "loop", loops);
}

static void begin(const char *workflow, const char *settings)
{
    static const story STORY = {setup};
    trial_begin(&STORY, ON_KIT);
    scarce = true;
    shortages = 0;
    start(workflow, "r", NULL, json(settings));
    pawl_test_advance(host, 1);
}

static pawl_val reported(const char *key)
{
    return val_get(pawl_report(host, "r"), key);
}

static void signal_go(const char *text)
{
    granted(pawl_signal(host, "r", "go", pawl_str(text)), NULL);
    pawl_test_advance(host, 0);
}

static void it_rests_ever_longer_and_is_then_quarantined_until_a_retry(void **state UNUSED)
{
    begin("greedy", "{'notify': [{'command': ['tell'], 'events': ['quarantined']}]}");
    for (size_t round = 1; round < 10; round++) {
        int64_t rest_ms = SECOND_MS << (round - 1);
        pawl_val wait = val_at(reported("waiting"), 0);
        expect_text(text_in(wait, "kind"), "retry");
        expect_text(val_failure_code(val_get(wait, "payload")), "memory");
        assert_int_equal(pawl_get_int(wait, "until"), pawl_test_now(host) + rest_ms);
        granted(pawl_test_crash(host, 0, NULL), NULL);
        pawl_test_advance(host, rest_ms - 1);
        assert_int_equal(shortages, round);
        pawl_test_advance(host, 1);
    }
    pawl_test_advance(host, HOUR_MS);
    assert_int_equal(shortages, 10);
    expect_json(reported("status"), "'quarantined'");
    expect_text(text_in(reported("error"), "code"), "memory");
    expect_text(text_in(reported("error"), "message"), "it ran out of memory 10 times with no progress");
    expect_json(reported("cost"), "5");
    expect_text(ledger_in_order(), "first told:quarantined");
    scarce = false;
    granted(pawl_retry(host, "r", NULL), NULL);
    signal_go("late");
    expect_json(attend("r"), "'late'");
    expect_json(reported("cost"), "12");
    trial_end();
}

static void a_retry_gives_it_all_its_tries_again(void **state UNUSED)
{
    begin("greedy", "{}");
    pawl_test_advance(host, HOUR_MS);
    granted(pawl_retry(host, "r", NULL), NULL);
    pawl_test_advance(host, HOUR_MS);
    assert_int_equal(shortages, 20);
    trial_end();
}

static void signals_neither_shorten_a_rest_nor_get_lost(void **state UNUSED)
{
    begin("loop", "{}");
    for (int i = 0; i < 20; i++)
        signal_go("more");
    signal_go("stop");
    assert_int_equal(shortages, 1);
    scarce = false;
    expect_json(attend("r"), "'stop'");
    trial_end();
}

static void shortages_that_pass_never_add_up(void **state UNUSED)
{
    begin("loop", "{}");
    for (int spell = 0; spell < 3; spell++) {
        scarce = true;
        signal_go("more");
        pawl_test_advance(host, 500 * SECOND_MS);
        scarce = false;
        pawl_test_advance(host, HOUR_MS);
    }
    assert_int_equal(shortages, 27);
    signal_go("stop");
    expect_json(attend("r"), "'stop'");
    trial_end();
}

static void a_cancel_undoes_its_steps_whether_it_rests_or_is_quarantined(void **state UNUSED)
{
    const int64_t delays_ms[] = {0, 100 * SECOND_MS, HOUR_MS};
    for (size_t i = 0; i < COUNT_OF(delays_ms); i++) {
        begin("greedy", "{}");
        pawl_test_advance(host, delays_ms[i]);
        granted(pawl_cancel(host, "r", &(pawl_command_opts){.reason = "enough"}), NULL);
        pawl_test_advance(host, 10 * SECOND_MS);
        expect_json(reported("status"), "'cancelled'");
        expect_text(ledger_in_order(), "first -first");
        trial_end();
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(it_rests_ever_longer_and_is_then_quarantined_until_a_retry),
        cmocka_unit_test(a_retry_gives_it_all_its_tries_again),
        cmocka_unit_test(signals_neither_shorten_a_rest_nor_get_lost),
        cmocka_unit_test(shortages_that_pass_never_add_up),
        cmocka_unit_test(a_cancel_undoes_its_steps_whether_it_rests_or_is_quarantined),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
