/* `once` steps: doubt, probes and resolutions. */
#include "tests/workflow/rig.h"

#include <string.h>

static pawl_step_def ship;
static pawl_resolution probe_says;
static pawl_host *host;

static pawl_val ships(pawl_io *io, pawl_val how)
{
    ledger_add("ship");
    if (strcmp(pawl_as_str(how), "unsure") == 0)
        return pawl_unsure(io, pawl_fail("network", "the line went dead"));
    if (strcmp(pawl_as_str(how), "garbled") == 0)
        return pawl_str("\xff");
    pawl_test_elapse(io, 5000);
    return pawl_str("shipped");
}

static pawl_resolution looks(pawl_io *io, pawl_val input UNUSED, pawl_val *result)
{
    ledger_add("probe");
    pawl_bill(io, 3, 0);
    *result = pawl_str("found");
    return probe_says;
}

static pawl_val order(pawl_ctx *c, pawl_val how)
{
    return pawl_step(c, &ship, how);
}

static void begin_with(pawl_step_def options, const char *how)
{
    ship = options;
    ship.name = "ship";
    ship.fn = ships;
    ship.once = true;
    ledger_reset(NULL);
    host = host_for(order, NULL);
    begin_main(host, pawl_str(how));
}

static pawl_val crash_in_mid_call(pawl_step_def options)
{
    begin_with(options, "slow");
    assert_ok(pawl_test_crash(host, 0, NULL));
    return pawl_test_wait(host, "r");
}

static void a_crash_in_mid_call_waits_in_doubt_however_often_it_restarts(void **state UNUSED)
{
    pawl_val report = crash_in_mid_call((pawl_step_def){.retry.attempts = 5});
    assert_status(report, "in_doubt");
    pawl_val request = pawl_at(pawl_get(report, "waiting"), 0);
    assert_json(pawl_get(request, "payload"), "'slow'");
    assert_int_equal(pawl_len(pawl_get(request, "idempotency_key")), 20);
    assert_ok(pawl_test_crash(host, 1000000, NULL));
    assert_ok(pawl_signal(host, "r", "unrelated", NULL));
    assert_true(pawl_equal(pawl_get(pawl_test_wait(host, "r"), "waiting"), pawl_get(report, "waiting")));
    assert_string_equal(ledger(), "ship ");
}

static pawl_val resolved_as(pawl_resolution resolution)
{
    crash_in_mid_call((pawl_step_def){0});
    assert_ok(pawl_resolve(
        host, "r", resolution,
        &(pawl_command_opts){.by = "ann", .value = resolution == PAWL_RESOLVE_DONE ? pawl_int(7) : NULL}));
    assert_ok(pawl_test_crash(host, 0, NULL));
    return pawl_test_wait(host, "r");
}

static void a_person_says_done_retry_or_fail(void **state UNUSED)
{
    assert_output(resolved_as(PAWL_RESOLVE_DONE), "7");
    assert_string_equal(ledger(), "ship ");
    assert_output(resolved_as(PAWL_RESOLVE_RETRY), "'shipped'");
    assert_string_equal(ledger(), "ship ship ");
    assert_string_equal(message_in(resolved_as(PAWL_RESOLVE_FAIL)),
                        "step \"ship\" was in doubt, and ann failed it");
    assert_string_equal(ledger(), "ship ");
}

static void a_second_doubt_needs_a_second_resolution(void **state UNUSED)
{
    crash_in_mid_call((pawl_step_def){0});
    const char *first = request_named(host, "ship");
    assert_ok(pawl_resolve(host, first, PAWL_RESOLVE_RETRY, &(pawl_command_opts){.by = "ann"}));
    pawl_test_advance(host, 0);
    assert_ok(pawl_test_crash(host, 0, NULL));
    assert_status(pawl_test_wait(host, "r"), "in_doubt");
    assert_string_not_equal(request_named(host, "ship"), first);
    assert_mentions(pawl_failure_message(
                        pawl_resolve(host, first, PAWL_RESOLVE_RETRY, &(pawl_command_opts){.by = "bob"})),
                    "was already resolved as retry by ann");
    assert_string_equal(ledger(), "ship ship ");
}

static void only_a_resolution_settles_a_doubt(void **state UNUSED)
{
    crash_in_mid_call((pawl_step_def){0});
    assert_refused(pawl_decide(host, request_named(host, "ship"), PAWL_APPROVE, NULL), "invalid");
    assert_refused(pawl_resolve(host, "r", PAWL_RESOLVE_UNKNOWN, NULL), "invalid");
    assert_refused(
        pawl_resolve(host, "r", PAWL_RESOLVE_DONE, &(pawl_command_opts){.value = pawl_fail("x", "y")}),
        "invalid");
    assert_refused(pawl_resolve(host, "r", PAWL_RESOLVE_RETRY, &(pawl_command_opts){.value = pawl_int(1)}),
                   "invalid");
    assert_refused(pawl_resolve(host, "nobody", PAWL_RESOLVE_DONE, NULL), "not_found");
    assert_status(pawl_test_wait(host, "r"), "in_doubt");
    assert_ok(pawl_resolve(host, "r", PAWL_RESOLVE_DONE, NULL));
    assert_refused(pawl_resolve(host, "r", PAWL_RESOLVE_FAIL, NULL), "too_late");
    assert_output(pawl_test_wait(host, "r"), "null");
}

static void being_unsure_or_timing_out_is_doubt_too(void **state UNUSED)
{
    begin_with((pawl_step_def){.retry.attempts = 5}, "unsure");
    pawl_val report = pawl_test_wait(host, "r");
    assert_status(report, "in_doubt");
    assert_json(pawl_get(pawl_at(pawl_get(report, "waiting"), 0), "message"), "'the line went dead'");
    assert_string_equal(ledger(), "ship ");
    /* No probe either: the body is still at work, so what it has not done yet it may still do. */
    begin_with((pawl_step_def){.probe = looks, .retry.attempts = 5, .timeout_ms = 100}, "slow");
    assert_status(pawl_test_wait(host, "r"), "in_doubt");
    assert_string_equal(ledger(), "ship ");
}

static pawl_val probed_as(pawl_resolution resolution)
{
    probe_says = resolution;
    return crash_in_mid_call((pawl_step_def){.probe = looks});
}

static void a_probe_answers_before_a_person_is_asked(void **state UNUSED)
{
    pawl_val report = probed_as(PAWL_RESOLVE_DONE);
    assert_output(report, "'found'");
    assert_int_equal(pawl_get_int(report, "cost"), 3);
    assert_string_equal(ledger(), "ship probe ");
    assert_output(probed_as(PAWL_RESOLVE_RETRY), "'shipped'");
    assert_string_equal(ledger(), "ship probe ship ");
    assert_error(probed_as(PAWL_RESOLVE_FAIL), "in_doubt");
    assert_status(probed_as(PAWL_RESOLVE_UNKNOWN), "in_doubt");
    assert_ok(pawl_resolve(host, "r", PAWL_RESOLVE_DONE, &(pawl_command_opts){.value = pawl_int(1)}));
    assert_output(pawl_test_wait(host, "r"), "1");
    assert_string_equal(ledger(), "ship probe ");
}

static void a_step_that_is_always_unsure_and_its_probe_do_not_spin(void **state UNUSED)
{
    probe_says = PAWL_RESOLVE_RETRY;
    begin_with((pawl_step_def){.probe = looks, .retry.attempts = 2}, "unsure");
    assert_string_equal(waits_now(host), "retry:ship ");
    assert_status(pawl_test_wait(host, "r"), "in_doubt");
    assert_string_equal(ledger(), "ship probe ship probe ship probe ");
}

static void a_step_that_acted_but_could_not_make_its_result_is_not_retried_unasked(void **state UNUSED)
{
    begin_with((pawl_step_def){.retry.attempts = 3}, "garbled");
    assert_error(pawl_test_wait(host, "r"), "invalid");
    assert_refused(pawl_retry(host, "r", NULL), "refused");
    assert_string_equal(ledger(), "ship ");
}

static pawl_val ships_one(pawl_ctx *c, pawl_val item UNUSED)
{
    return order(c, pawl_str("slow"));
}

static pawl_val ships_two(pawl_ctx *c, pawl_val input UNUSED)
{
    return pawl_fork(c, "both", ships_one, json("[1, 2]"), NULL);
}

static void of_several_doubts_each_is_resolved_by_its_own_id(void **state UNUSED)
{
    ship = (pawl_step_def){"ship", ships, .once = true};
    host = host_for(ships_two, NULL);
    begin_main(host, NULL);
    assert_ok(pawl_test_crash(host, 0, NULL));
    assert_string_equal(waits_now(host), "in_doubt:ship in_doubt:ship ");
    assert_refused(pawl_resolve(host, "r", PAWL_RESOLVE_DONE, NULL), "ambiguous");
    assert_ok(pawl_resolve(host, request_named(host, "ship"), PAWL_RESOLVE_DONE,
                           &(pawl_command_opts){.value = pawl_int(1)}));
    assert_ok(pawl_resolve(host, "r", PAWL_RESOLVE_DONE, &(pawl_command_opts){.value = pawl_int(2)}));
    assert_output(pawl_test_wait(host, "r"), "[1, 2]");
}

static pawl_resolution reads_the_ledger(pawl_io *io UNUSED, pawl_val input UNUSED, pawl_val *result)
{
    *result = pawl_str("shipped");
    return *ledger() ? PAWL_RESOLVE_DONE : PAWL_RESOLVE_RETRY;
}

static pawl_val shipped_once_unasked(pawl_host *swept UNUSED, pawl_val report UNUSED, void *state UNUSED)
{
    return strcmp(ledger(), "ship ") == 0 ? NULL : pawl_fail("twice", "the ledger has %s", ledger());
}

static void wherever_it_crashes_it_takes_effect_once(void **state UNUSED)
{
    const pawl_sweep_opts opts = {.check = shipped_once_unasked};
    ship = (pawl_step_def){"ship", ships, .once = true};
    assert_output(sweep_with(setup_for(order), pawl_str("slow"), NULL, &opts), "'shipped'");
    ship.probe = reads_the_ledger;
    assert_output(sweep_with(setup_for(order), pawl_str("slow"), NULL, &opts), "'shipped'");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(a_crash_in_mid_call_waits_in_doubt_however_often_it_restarts),
        RIG_TEST(a_person_says_done_retry_or_fail),
        RIG_TEST(a_second_doubt_needs_a_second_resolution),
        RIG_TEST(only_a_resolution_settles_a_doubt),
        RIG_TEST(being_unsure_or_timing_out_is_doubt_too),
        RIG_TEST(a_probe_answers_before_a_person_is_asked),
        RIG_TEST(a_step_that_is_always_unsure_and_its_probe_do_not_spin),
        RIG_TEST(a_step_that_acted_but_could_not_make_its_result_is_not_retried_unasked),
        RIG_TEST(of_several_doubts_each_is_resolved_by_its_own_id),
        RIG_TEST(wherever_it_crashes_it_takes_effect_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
