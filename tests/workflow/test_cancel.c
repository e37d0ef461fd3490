/* Cancel: it is permanent, carries its reason, and closes whatever the run is doing. */
#include "tests/workflow/rig.h"

#include <string.h>

static pawl_step_def under_test;

static pawl_val slow(pawl_io *io, pawl_val input)
{
    ledger_add(pawl_as_str(input));
    pawl_test_elapse(io, 60000);
    return strcmp(pawl_as_str(input), "fails") == 0 ? pawl_fail("busy", "later") : input;
}

static pawl_val calls_it(pawl_ctx *c, pawl_val input)
{
    pawl_step(c, &under_test, input);
    return pawl_step(c, &WRITE, pawl_str("after"));
}

static pawl_host *in_the_middle_of(pawl_step_def step, const char *input)
{
    under_test = step;
    pawl_host *host = host_for(calls_it, NULL);
    begin_main(host, pawl_str(input));
    return host;
}

static pawl_val resists(pawl_ctx *c, pawl_val input UNUSED)
{
    pawl_step(c, &WRITE_UNDOABLE, pawl_str("a"));
    pawl_approve(c, "gate", NULL, NULL);
    pawl_catch(c);
    pawl_step(c, &WRITE, pawl_str("after"));
    return pawl_str("survived");
}

static void a_cancel_carries_its_reason_and_cannot_be_caught(void **state UNUSED)
{
    pawl_val report = sweep(resists, "[{'cancel': 'gate', 'reason': 'plans changed'}]", "a -a ");
    assert_status(report, "cancelled");
    assert_json(pawl_get(report, "error"), "{'code': 'cancelled', 'message': 'plans changed'}");
}

static void a_cancel_is_permanent_from_the_moment_that_it_is_accepted(void **state UNUSED)
{
    pawl_host *host = host_for(resists, NULL);
    begin_main(host, NULL);
    const char *request = request_named(host, "gate");
    assert_json(pawl_cancel(host, "r", &(pawl_command_opts){.reason = "first"}), "'r'");
    assert_ok(pawl_test_crash(host, 0, NULL));
    assert_true(pawl_get_bool(pawl_report(host, "r"), "cancelling"));
    for (int i = 0; i < 2; i++) {
        assert_refused(pawl_cancel(host, "r", &(pawl_command_opts){.reason = "second"}), "too_late");
        assert_mentions(pawl_failure_message(pawl_decide(host, request, PAWL_APPROVE, NULL)), "withdrawn");
        assert_json(pawl_requests(host, NULL), "[]");
        assert_string_equal(message_in(pawl_test_wait(host, "r")), "first");
    }
    assert_true(pawl_failed(pawl_retry(host, "r", NULL)));
    assert_refused(pawl_signal(host, "r", "late", NULL), "too_late");
    assert_string_equal(ledger(), "a -a ");
}

static void a_cancel_beats_an_approval_that_has_not_been_acted_on(void **state UNUSED)
{
    pawl_host *host = host_for(resists, NULL);
    begin_main(host, NULL);
    approve_named(host, "gate");
    assert_ok(pawl_cancel(host, "r", NULL));
    assert_string_equal(message_in(pawl_test_wait(host, "r")), "the run was cancelled");
    assert_string_equal(ledger(), "a -a ");
}

static void a_run_cancelled_before_it_begins_does_nothing(void **state UNUSED)
{
    pawl_host *host = host_for(resists, NULL);
    assert_ok(pawl_start(host, "main", NULL, &(pawl_start_opts){.id = "r"}));
    assert_ok(pawl_cancel(host, "r", NULL));
    assert_status(pawl_test_wait(host, "r"), "cancelled");
    assert_string_equal(ledger(), "");
}

static void a_run_that_has_ended_or_never_was_cannot_be_cancelled(void **state UNUSED)
{
    pawl_host *host = in_the_middle_of(WRITE, "a");
    assert_string_equal(pawl_failure_message(pawl_cancel(host, "r", NULL)),
                        "run r has already ended, as completed");
    assert_refused(pawl_cancel(host, "nobody", NULL), "not_found");
    assert_refused(pawl_cancel(host, "r", &(pawl_command_opts){.value = pawl_int(1)}), "invalid");
    assert_output(pawl_report(host, "r"), "'after'");
}

static void assert_cancelled_at_once(pawl_host *host)
{
    assert_ok(pawl_cancel(host, "r", NULL));
    pawl_test_advance(host, 0);
    assert_status(pawl_report(host, "r"), "cancelled");
}

static void it_waits_neither_for_an_ordinary_body_nor_for_a_back_off(void **state UNUSED)
{
    assert_cancelled_at_once(in_the_middle_of((pawl_step_def){"slow", slow}, "a"));
    pawl_host *host = in_the_middle_of((pawl_step_def){"slow", slow, .retry = {5, 9000}}, "fails");
    pawl_test_advance(host, 60000);
    assert_string_equal(waits_now(host), "retry:slow ");
    assert_cancelled_at_once(host);
    assert_string_equal(ledger(), "a fails ");
}

static void it_waits_for_a_body_that_must_be_undone(void **state UNUSED)
{
    pawl_host *host = in_the_middle_of((pawl_step_def){"slow", slow, &ERASE}, "a");
    assert_ok(pawl_cancel(host, "r", NULL));
    pawl_test_advance(host, 59999);
    assert_status(pawl_report(host, "r"), "running");
    assert_status(pawl_test_wait(host, "r"), "cancelled");
    assert_string_equal(ledger(), "a -a ");
}

static void a_doubt_is_withdrawn_unless_there_may_be_something_to_undo(void **state UNUSED)
{
    pawl_host *host = in_the_middle_of((pawl_step_def){"slow", slow, .once = true}, "a");
    assert_ok(pawl_test_crash(host, 0, NULL));
    assert_string_equal(waits_now(host), "in_doubt:slow ");
    assert_cancelled_at_once(host);
    assert_json(pawl_requests(host, NULL), "[]");

    host = in_the_middle_of((pawl_step_def){"slow", slow, &ERASE, .once = true}, "b");
    assert_ok(pawl_test_crash(host, 0, NULL));
    assert_ok(pawl_cancel(host, "r", NULL));
    assert_status(pawl_test_wait(host, "r"), "in_doubt");
    assert_ok(pawl_resolve(host, "r", PAWL_RESOLVE_DONE, &(pawl_command_opts){.value = pawl_str("b")}));
    assert_status(pawl_test_wait(host, "r"), "cancelled");
    assert_string_equal(ledger(), "a b -b ");
}

static void cancel_on_result(const pawl_event *event, void *data UNUSED)
{
    if (event->kind == PAWL_EVENT_STEP_ENDED && strcmp(event->name, "write") == 0)
        ledger_add(pawl_failed(pawl_cancel(event->host, event->run, NULL)) ? "refused" : "accepted");
}

static pawl_val ends_with_a_sleep(pawl_ctx *c, pawl_val input UNUSED)
{
    pawl_step(c, &WRITE, pawl_str("a"));
    return pawl_sleep(c, 1);
}

static void setup_with_canceller(pawl_app *app)
{
    pawl_add_workflow(app, "main", ends_with_a_sleep);
    pawl_observe(app, cancel_on_result, NULL);
}

static void an_accepted_cancel_wins_even_as_the_run_is_about_to_end(void **state UNUSED)
{
    pawl_host *host = host_with(setup_with_canceller, NULL);
    assert_status(run_main(host, NULL), "cancelled");
    assert_string_equal(ledger(), "a accepted ");
}

static pawl_val waits_deep_inside(pawl_ctx *c, pawl_val input UNUSED)
{
    return pawl_fork(c, "both", resists, json("[1, 2]"), NULL);
}

static pawl_val has_changed(pawl_ctx *c, pawl_val input UNUSED)
{
    return pawl_step(c, &WRITE, pawl_str("new"));
}

static void a_diverged_run_is_cancelled_and_undone_from_its_records(void **state UNUSED)
{
    pawl_host *host = host_for(waits_deep_inside, NULL);
    begin_main(host, NULL);
    assert_ok(pawl_test_crash(host, 0, setup_for(has_changed)));
    approve_named(host, "gate");
    assert_status(pawl_test_wait(host, "r"), "diverged");
    assert_ok(pawl_cancel(host, "r", &(pawl_command_opts){.reason = "give up"}));
    pawl_val report = pawl_test_wait(host, "r");
    assert_status(report, "cancelled");
    assert_string_equal(message_in(report), "give up");
    assert_json(pawl_requests(host, NULL), "[]");
    assert_string_equal(ledger(), "a a -a -a ");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(a_cancel_carries_its_reason_and_cannot_be_caught),
        RIG_TEST(a_cancel_is_permanent_from_the_moment_that_it_is_accepted),
        RIG_TEST(a_cancel_beats_an_approval_that_has_not_been_acted_on),
        RIG_TEST(a_run_cancelled_before_it_begins_does_nothing),
        RIG_TEST(a_run_that_has_ended_or_never_was_cannot_be_cancelled),
        RIG_TEST(it_waits_neither_for_an_ordinary_body_nor_for_a_back_off),
        RIG_TEST(it_waits_for_a_body_that_must_be_undone),
        RIG_TEST(a_doubt_is_withdrawn_unless_there_may_be_something_to_undo),
        RIG_TEST(an_accepted_cancel_wins_even_as_the_run_is_about_to_end),
        RIG_TEST(a_diverged_run_is_cancelled_and_undone_from_its_records),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
