/* Approvals that a person decides. */
#include "tests/workflow/rig.h"

enum { HOUR_MS = 3600 * 1000 };

static pawl_val pays(pawl_ctx *c, pawl_val order)
{
    const pawl_approve_opts opts = {"Pay this?", HOUR_MS, "{\"type\": \"integer\", \"maximum\": 100}"};
    return pawl_step(c, &WRITE_ONCE, pawl_approve(c, "pay", order, &opts));
}

static pawl_host *asking(void)
{
    pawl_host *host = host_for(pays, NULL);
    begin_main(host, pawl_int(10));
    return host;
}

static void a_request_is_a_stored_object_that_a_restart_leaves_alone(void **state UNUSED)
{
    pawl_host *host = asking();
    pawl_val request = pawl_at(pawl_requests(host, "r"), 0);
    assert_json(pawl_get(request, "payload"), "10");
    assert_json(pawl_get(request, "message"), "'Pay this?'");
    assert_json(pawl_get(request, "state"), "'pending'");
    assert_int_equal(pawl_get_int(request, "deadline"), pawl_test_now(host) + HOUR_MS);
    assert_ok(pawl_test_crash(host, 1000, NULL));
    assert_ok(pawl_signal(host, "r", "unrelated", NULL));
    assert_string_equal(waits_now(host), "approval:pay ");
    assert_true(pawl_equal(pawl_requests(host, NULL), pawl_list(&request, 1)));
    assert_string_equal(ledger(), "");
}

static void approving_returns_the_payload_or_the_value_given(void **state UNUSED)
{
    pawl_sweep_opts opts = {.test.answers = json("[{'approve': 'pay'}]")};
    assert_output(sweep_with(setup_for(pays), pawl_int(10), "10 ", &opts), "10");
    opts.test.answers = json("[{'approve': 'pay', 'value': 4}]");
    assert_output(sweep_with(setup_for(pays), pawl_int(10), "4 ", &opts), "4");
}

static void a_value_that_does_not_fit_is_refused_and_decides_nothing(void **state UNUSED)
{
    pawl_host *host = asking();
    const char *id = request_named(host, "pay");
    assert_refused(pawl_decide(host, id, PAWL_APPROVE, &(pawl_command_opts){.value = pawl_int(101)}),
                   "invalid");
    assert_refused(pawl_decide(host, id, PAWL_APPROVE, &(pawl_command_opts){.value = pawl_null()}),
                   "invalid");
    assert_refused(pawl_decide(host, id, PAWL_REJECT, &(pawl_command_opts){.value = pawl_int(1)}), "invalid");
    assert_refused(pawl_decide(host, id, PAWL_PASS, NULL), "invalid");
    assert_refused(pawl_decide(host, id, PAWL_PROPAGATE, NULL), "invalid");
    assert_refused(pawl_resolve(host, id, PAWL_RESOLVE_DONE, NULL), "invalid");
    assert_refused(pawl_decide(host, "never-issued", PAWL_APPROVE, NULL), "not_found");
    assert_refused(pawl_decide(host, "", PAWL_APPROVE, NULL), "invalid");
    assert_string_equal(waits_now(host), "approval:pay ");
}

static void one_decision_counts_and_the_rest_are_told_whose(void **state UNUSED)
{
    pawl_host *host = asking();
    const char *id = request_named(host, "pay");
    const char *prefix = pawl_as_str(pawl_strf("%.5s", id));
    assert_json(pawl_get(pawl_decide(host, prefix, PAWL_REJECT,
                                     &(pawl_command_opts){.by = "ann", .reason = "too dear"}),
                         "state"),
                "'rejected'");
    for (int i = 0; i < 2; i++) {
        pawl_val late = pawl_decide(host, id, PAWL_APPROVE, &(pawl_command_opts){.by = "bob"});
        assert_refused(late, "too_late");
        assert_mentions(pawl_failure_message(late), "was already rejected by ann: too dear");
        assert_json(pawl_get(pawl_failure_data(late), "by"), "'ann'");
        assert_json(pawl_requests(host, NULL), "[]");
        assert_json(pawl_get(pawl_get(pawl_test_wait(host, "r"), "error"), "data"),
                    "{'by': 'ann', 'reason': 'too dear'}");
    }
    assert_string_equal(ledger(), "");
}

static void nothing_is_approved_because_nobody_was_there(void **state UNUSED)
{
    assert_error(sweep_with(setup_for(pays), pawl_int(10), "", NULL), "expired");
}

/* A5 */
static void an_answer_is_refused_once_the_deadline_has_passed_while_nothing_ran(void **state UNUSED)
{
    pawl_host *host = asking();
    const char *id = request_named(host, "pay");
    assert_ok(pawl_test_crash(host, HOUR_MS, NULL));
    assert_json(pawl_requests(host, NULL), "[]");
    pawl_val late = pawl_decide(host, id, PAWL_APPROVE, &(pawl_command_opts){.by = "bob"});
    assert_refused(late, "too_late");
    assert_json(pawl_get(pawl_failure_data(late), "state"), "'expired'");
    assert_error(pawl_test_wait(host, "r"), "expired");
    assert_string_equal(ledger(), "");
}

static void an_answer_in_time_counts_however_late_the_run_resumes(void **state UNUSED)
{
    pawl_host *host = asking();
    assert_ok(pawl_test_crash(host, HOUR_MS - 1, NULL));
    approve_named(host, "pay");
    assert_ok(pawl_test_crash(host, 9 * HOUR_MS, NULL));
    assert_output(pawl_test_wait(host, "r"), "10");
}

static pawl_val asks_until_approved(pawl_ctx *c, pawl_val input UNUSED)
{
    int64_t round = 0;
    do {
        pawl_step(c, &WRITE, pawl_int(++round));
        pawl_approve(c, "pay", NULL, NULL);
    } while (pawl_catch(c));
    return pawl_int(round);
}

static void each_asking_is_a_request_of_its_own(void **state UNUSED)
{
    assert_output(
        sweep(asks_until_approved, "[{'reject': 'pay'}, {'reject': 'pay'}, {'approve': 'pay'}]", "1 2 3 "),
        "3");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(a_request_is_a_stored_object_that_a_restart_leaves_alone),
        RIG_TEST(approving_returns_the_payload_or_the_value_given),
        RIG_TEST(a_value_that_does_not_fit_is_refused_and_decides_nothing),
        RIG_TEST(one_decision_counts_and_the_rest_are_told_whose),
        RIG_TEST(nothing_is_approved_because_nobody_was_there),
        RIG_TEST(an_answer_is_refused_once_the_deadline_has_passed_while_nothing_ran),
        RIG_TEST(an_answer_in_time_counts_however_late_the_run_resumes),
        RIG_TEST(each_asking_is_a_request_of_its_own),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
