/* Child runs. */
#include "tests/workflow/rig.h"

#include <string.h>

/* Parent, child and grandchild are all this one workflow. */
static pawl_val descends(pawl_ctx *c, pawl_val depth)
{
    pawl_spend(c, 10, 0);
    if (pawl_as_int(depth) == 0)
        return pawl_step(c, &WRITE_ONCE, pawl_approve(c, "gate", pawl_int(5), NULL));
    return pawl_int(pawl_as_int(pawl_child(c, "main", pawl_int(pawl_as_int(depth) - 1), NULL)) + 1);
}

static pawl_val three_runs_did_it_once(pawl_host *host, pawl_val report, void *state UNUSED)
{
    bool right = pawl_len(pawl_runs(host, NULL)) == 3 && strcmp(ledger(), "5 ") == 0;
    return right && pawl_get_int(report, "cost") == 30 ? NULL : pawl_fail("wrong", "%s", pawl_json(report));
}

/* A3 */
static void a_gate_in_a_grandchild_is_seen_from_the_root_and_its_result_flows_up(void **state UNUSED)
{
    pawl_host *host = host_for(descends, NULL);
    begin_main(host, pawl_int(2));
    assert_ok(pawl_test_crash(host, 0, NULL));
    assert_string_equal(waits_now(host), "approval:gate child:main child:main ");
    assert_status(pawl_wait(host, "r", NULL), "waiting");
    assert_string_not_equal(pawl_get_str(pawl_at(pawl_requests(host, "r"), 0), "run"), "r");
    approve_named(host, "gate");
    assert_output(pawl_wait(host, "r", NULL), "7");
    const pawl_sweep_opts opts = {.test.answers = json("[{'approve': 'gate'}]"),
                                  .check = three_runs_did_it_once};
    assert_output(sweep_with(setup_for(descends), pawl_int(2), NULL, &opts), "7");
}

static void the_failure_of_a_child_is_that_of_its_call(void **state UNUSED)
{
    const pawl_sweep_opts opts = {.test.answers = json("[{'reject': 'gate'}]")};
    assert_error(sweep_with(setup_for(descends), pawl_int(2), "", &opts), "rejected");
}

static pawl_val books(pawl_ctx *c, pawl_val name)
{
    pawl_step(c, &WRITE_UNDOABLE, name);
    return pawl_approve(c, pawl_as_str(name), name, NULL);
}

static pawl_val starts_a_booking(pawl_ctx *c, pawl_val name)
{
    return pawl_child(c, "book", name, NULL);
}

static pawl_val books_all(pawl_ctx *c, pawl_val names)
{
    pawl_val results = pawl_fork(c, "all", starts_a_booking, names, &(pawl_fork_opts){.keep_failures = true});
    pawl_approve(c, "whole", NULL, NULL);
    return pawl_str(pawl_failure_code(pawl_at(results, 0)));
}

static void setup_bookings(pawl_app *app)
{
    setup_for(books_all)(app);
    pawl_add_workflow(app, "book", books);
}

static void cancel_first_child(pawl_host *host)
{
    pawl_val requests = pawl_requests(host, "r");
    for (size_t i = 0; i < pawl_len(requests); i++)
        if (strcmp(pawl_get_str(pawl_at(requests, i), "name"), "a") == 0)
            assert_ok(pawl_cancel(host, pawl_get_str(pawl_at(requests, i), "run"),
                                  &(pawl_command_opts){.reason = "not this one"}));
    pawl_test_advance(host, 0);
}

/* C2 */
static void cancelling_one_child_spares_its_siblings_and_cancelling_the_parent_does_not(void **state UNUSED)
{
    pawl_host *host = host_with(setup_bookings, NULL);
    begin_main(host, json("['a', 'b', 'c', 'd', 'e']"));
    cancel_first_child(host);
    assert_string_equal(ledger(), "a b c d e -a ");
    assert_int_equal(pawl_len(pawl_requests(host, "r")), 4);
    const char *request = request_named(host, "b");
    assert_ok(pawl_cancel(host, "r", NULL));
    assert_ok(pawl_test_crash(host, 0, NULL));
    assert_refused(pawl_decide(host, request, PAWL_APPROVE, NULL), "too_late");
    assert_status(pawl_test_wait(host, "r"), "cancelled");
    assert_int_equal(pawl_len(pawl_runs(host, &(pawl_runs_opts){.status = "cancelled"})), 6);
    assert_json(pawl_requests(host, NULL), "[]");
    assert_string_equal(ledger(), "a b c d e -a -b -c -d -e ");
}

static void a_parent_can_tell_that_just_its_child_was_cancelled(void **state UNUSED)
{
    pawl_host *host = host_with(setup_bookings, &(pawl_test_opts){.answers = json("[{'approve': 'whole'}]")});
    begin_main(host, json("['a']"));
    cancel_first_child(host);
    assert_output(pawl_test_wait(host, "r"), "'child_cancelled'");
}

static pawl_val nothing_is_left(pawl_host *host, pawl_val report UNUSED, void *state UNUSED)
{
    pawl_val left = pawl_runs(host, &(pawl_runs_opts){.unfinished = true});
    bool undone = strstr(ledger(), "-a") && strstr(ledger(), "-b");
    return pawl_len(left) == 0 && undone ? NULL : pawl_fail("left", "%s after %s", pawl_json(left), ledger());
}

static void a_cancel_reaches_every_child_wherever_a_crash_falls(void **state UNUSED)
{
    const pawl_sweep_opts opts = {.test.answers = json("[{'approve': 'a'}, {'cancel': 'b'}]"),
                                  .check = nothing_is_left};
    assert_status(sweep_with(setup_bookings, json("['a', 'b']"), NULL, &opts), "cancelled");
}

static void a_parent_that_fails_undoes_what_its_finished_children_did(void **state UNUSED)
{
    const pawl_sweep_opts opts = {.test.answers = json("[{'approve': 'a'}, {'reject': 'whole'}]")};
    assert_error(sweep_with(setup_bookings, json("['a']"), "a -a ", &opts), "rejected");
}

static pawl_val hands_down_settings(pawl_ctx *c, pawl_val is_child)
{
    if (pawl_kind_of(is_child) == PAWL_BOOL)
        return pawl_get(pawl_current(), "settings");
    return pawl_child(c, "main", pawl_bool(true), &(pawl_child_opts){"junior", json("{'b': 3}")});
}

static void a_child_has_its_own_name_and_the_settings_of_its_parent(void **state UNUSED)
{
    pawl_host *host = host_for(hands_down_settings, NULL);
    assert_ok(pawl_start(host, "main", NULL, &(pawl_start_opts){"r", .settings = json("{'a': 1, 'b': 2}")}));
    assert_output(pawl_test_wait(host, "r"), "{'a': 1, 'b': 3}");
    pawl_val child = pawl_at(pawl_runs(host, NULL), 0);
    assert_json(pawl_get(child, "name"), "'junior'");
    assert_json(pawl_get(child, "parent"), "'r'");
}

static pawl_val never_stops(pawl_ctx *c, pawl_val input)
{
    return pawl_child(c, "main", input, NULL);
}

static void children_without_end_are_stopped(void **state UNUSED)
{
    assert_error(run_main(host_for(never_stops, NULL), NULL), "limit");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(a_gate_in_a_grandchild_is_seen_from_the_root_and_its_result_flows_up),
        RIG_TEST(the_failure_of_a_child_is_that_of_its_call),
        RIG_TEST(cancelling_one_child_spares_its_siblings_and_cancelling_the_parent_does_not),
        RIG_TEST(a_parent_can_tell_that_just_its_child_was_cancelled),
        RIG_TEST(a_cancel_reaches_every_child_wherever_a_crash_falls),
        RIG_TEST(a_parent_that_fails_undoes_what_its_finished_children_did),
        RIG_TEST(a_child_has_its_own_name_and_the_settings_of_its_parent),
        RIG_TEST(children_without_end_are_stopped),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
