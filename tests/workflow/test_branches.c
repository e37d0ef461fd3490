/* Forks, races and locks. */
#include "tests/workflow/rig.h"

#include <string.h>

static pawl_fork_opts options;
static pawl_fn each;

/* The item is [name, milliseconds]. It fails if its name starts with "bad". */
static pawl_val works(pawl_io *io, pawl_val item)
{
    const char *name = pawl_as_str(pawl_at(item, 0));
    ledger_add(name);
    pawl_bill(io, 10, 1);
    pawl_test_elapse(io, pawl_as_int(pawl_at(item, 1)));
    return strncmp(name, "bad", 3) == 0 ? pawl_fail(name, "it went wrong") : pawl_at(item, 0);
}

static pawl_val works_plainly(pawl_ctx *c, pawl_val item)
{
    static const pawl_step_def work = {"work", works};
    return pawl_step(c, &work, item);
}

static pawl_val works_undoably(pawl_ctx *c, pawl_val item)
{
    static const pawl_step_def work = {"work", works, &ERASE};
    return pawl_step(c, &work, item);
}

static pawl_val forks(pawl_ctx *c, pawl_val items)
{
    pawl_val results = pawl_fork(c, "each", each, items, &options);
    pawl_val shown = pawl_list(NULL, 0);
    for (size_t i = 0; options.keep_failures && i < pawl_len(results); i++)
        shown = pawl_append(shown, pawl_str(pawl_failure_code(pawl_at(results, i))));
    return options.keep_failures ? shown : results;
}

static pawl_val races(pawl_ctx *c, pawl_val items)
{
    return pawl_race(c, "first", each, items, &options);
}

static pawl_host *begun(pawl_fn workflow, pawl_fn branch, pawl_fork_opts opts, const char *items)
{
    each = branch;
    options = opts;
    ledger_reset(NULL);
    pawl_host *host = host_for(workflow, NULL);
    begin_main(host, json(items));
    return host;
}

static pawl_val swept(pawl_fn workflow, pawl_fn branch, pawl_fork_opts opts, const char *items,
                      const char *effects)
{
    each = branch;
    options = opts;
    return sweep_with(setup_for(workflow), json(items), effects, NULL);
}

static const pawl_fork_opts USUAL = {0};

static void results_come_in_the_order_of_the_items(void **state UNUSED)
{
    assert_output(swept(forks, works_plainly, USUAL, "[['a', 300], ['b', 100], ['c', 200]]", "a b c "),
                  "['a', 'b', 'c']");
    assert_output(swept(forks, works_plainly, USUAL, "[]", ""), "[]");
}

static void no_more_branches_than_the_limit_work_at_once_even_after_a_restart(void **state UNUSED)
{
    const char *items = "[['a', 900], ['b', 100], ['c', 100], ['d', 100], ['e', 100]]";
    pawl_host *host = begun(forks, works_plainly, (pawl_fork_opts){.parallel = 2}, items);
    assert_string_equal(ledger(), "a b ");
    pawl_test_advance(host, 100);
    assert_string_equal(ledger(), "a b c ");
    assert_ok(pawl_test_crash(host, 0, NULL));
    pawl_test_advance(host, 99);
    assert_string_equal(ledger(), "a b c a c ");
    assert_output(pawl_test_wait(host, "r"), "['a', 'b', 'c', 'd', 'e']");
    swept(forks, works_plainly, options, items, "a b c d e ");
}

static void siblings_finish_and_the_first_failure_in_order_is_returned(void **state UNUSED)
{
    const char *items = "[['a', 300], ['bad1', 200], ['bad2', 100], ['d', 400]]";
    assert_error(swept(forks, works_undoably, USUAL, items, "a bad1 bad2 d -d -a "), "bad1");
    assert_output(
        swept(forks, works_undoably, (pawl_fork_opts){.keep_failures = true}, items, "a bad1 bad2 d "),
        "['', 'bad1', 'bad2', '']");
}

static pawl_val asks(pawl_ctx *c, pawl_val name)
{
    pawl_approve(c, pawl_as_str(name), NULL, NULL);
    return pawl_step(c, &WRITE_ONCE, name);
}

static void every_request_is_listed_at_once_and_answered_alone(void **state UNUSED)
{
    pawl_host *host = begun(forks, asks, (pawl_fork_opts){.keep_failures = true}, "['a', 'b', 'c']");
    assert_string_equal(waits_now(host), "approval:a approval:b approval:c ");
    approve_named(host, "c");
    assert_ok(pawl_decide(host, request_named(host, "a"), PAWL_REJECT, NULL));
    assert_string_equal(waits_now(host), "approval:b ");
    assert_string_equal(ledger(), "c ");
    assert_ok(pawl_test_crash(host, 0, NULL));
    approve_named(host, "b");
    assert_output(pawl_test_wait(host, "r"), "['rejected', '', '']");
    assert_string_equal(ledger(), "c b ");
}

static void keeping_failures_does_not_keep_a_cancel(void **state UNUSED)
{
    pawl_host *host = begun(forks, asks, (pawl_fork_opts){1, .keep_failures = true}, "['a', 'b']");
    assert_ok(pawl_cancel(host, "r", NULL));
    assert_status(pawl_test_wait(host, "r"), "cancelled");
    assert_json(pawl_requests(host, NULL), "[]");
}

static pawl_val doubles(pawl_ctx *c, pawl_val n)
{
    if (pawl_as_int(n) == 7000)
        pawl_approve(c, "gate", NULL, NULL);
    return pawl_int(2 * pawl_as_int(pawl_step(c, &WRITE, n)));
}

static void ten_thousand_branches_resume_where_they_were(void **state UNUSED)
{
    pawl_val items = pawl_list(NULL, 0);
    for (int64_t i = 0; i < 10000; i++)
        items = pawl_append(items, pawl_int(i));
    pawl_host *host = begun(forks, doubles, USUAL, pawl_json(items));
    assert_ok(pawl_test_crash(host, 0, NULL));
    ledger_reset(NULL);
    approve_named(host, "gate");
    pawl_val output = pawl_get(pawl_test_wait(host, "r"), "output");
    assert_string_equal(ledger(), "7000 ");
    assert_int_equal(pawl_len(output), 10000);
    for (size_t i = 0; i < 10000; i++)
        assert_int_equal(pawl_as_int(pawl_at(output, i)), 2 * i);
    assert_ok(pawl_replay(host, "r"));
}

static pawl_val works_then_sleeps(pawl_ctx *c, pawl_val item)
{
    pawl_val name = works_undoably(c, pawl_list((pawl_val[]){pawl_at(item, 0), pawl_int(0)}, 2));
    pawl_sleep(c, pawl_as_int(pawl_at(item, 1)));
    return name;
}

static void the_first_to_succeed_wins_a_race_and_losers_are_undone(void **state UNUSED)
{
    const char *items = "[['a', 3000], ['bad', 100], ['c', 200]]";
    assert_output(swept(races, works_then_sleeps, USUAL, items, "a bad c -a "), "'c'");
    assert_output(pawl_test_wait(begun(races, works_undoably, USUAL, items), "r"), "'c'");
    assert_string_equal(ledger(), "a bad c -a ");
}

static void a_race_waits_for_no_loser_and_bills_them_all(void **state UNUSED)
{
    pawl_host *host = begun(races, works_plainly, USUAL, "[['a', 90000], ['b', 100], ['c', 90000]]");
    pawl_test_advance(host, 100);
    pawl_val report = pawl_report(host, "r");
    assert_output(report, "'b'");
    assert_int_equal(pawl_get_int(report, "cost"), 30);
}

static void a_race_with_a_limit_starts_nothing_after_its_winner(void **state UNUSED)
{
    const pawl_fork_opts in_turn = {.parallel = 1};
    assert_output(swept(races, works_plainly, in_turn, "[['bad', 1], ['b', 1], ['c', 1]]", "bad b "), "'b'");
    assert_error(swept(races, works_plainly, USUAL, "[['bad1', 9], ['bad2', 1]]", "bad1 bad2 "), "bad1");
}

static void the_requests_of_losers_are_withdrawn(void **state UNUSED)
{
    pawl_host *host = begun(races, asks, USUAL, "['a', 'b']");
    const char *loser = request_named(host, "a");
    approve_named(host, "b");
    assert_output(pawl_test_wait(host, "r"), "'b'");
    assert_json(pawl_requests(host, NULL), "[]");
    assert_mentions(pawl_failure_message(pawl_decide(host, loser, PAWL_APPROVE, NULL)), "withdrawn");
}

static pawl_val enters_and_leaves(pawl_ctx *c, pawl_val name)
{
    pawl_step(c, &WRITE, pawl_strf("%s(", pawl_as_str(name)));
    pawl_sleep(c, 5000);
    pawl_step(c, &WRITE, pawl_strf(")%s", pawl_as_str(name)));
    return strcmp(pawl_as_str(name), "bad") == 0 ? pawl_fail("bad", "it went wrong") : name;
}

static pawl_val takes_the_lock(pawl_ctx *c, pawl_val name)
{
    return pawl_scope(c, "turn", enters_and_leaves, name, &(pawl_scope_opts){.lock = "door"});
}

static void scopes_with_one_lock_take_turns_through_waits_and_failures(void **state UNUSED)
{
    assert_error(swept(forks, takes_the_lock, USUAL, "['a', 'bad', 'c']", "a( )a bad( )bad c( )c "), "bad");
    assert_output(swept(races, takes_the_lock, USUAL, "['a']", "a( )a "), "'a'");
}

static pawl_val forks_under_the_lock(pawl_ctx *c, pawl_val items)
{
    return pawl_scope(c, "outer", forks, items, &(pawl_scope_opts){.lock = "door"});
}

static void a_lock_can_be_taken_again_inside_its_holder(void **state UNUSED)
{
    assert_output(swept(forks_under_the_lock, takes_the_lock, USUAL, "['a', 'b']", "a( )a b( )b "),
                  "['a', 'b']");
}

static void a_cancel_frees_those_that_wait_for_a_lock(void **state UNUSED)
{
    pawl_host *host = begun(forks, takes_the_lock, USUAL, "['a', 'b']");
    assert_ok(pawl_cancel(host, "r", NULL));
    assert_status(pawl_test_wait(host, "r"), "cancelled");
    assert_string_equal(ledger(), "a( ");
}

/* Takes the first lock of the list, waits, and goes on to the rest. */
static pawl_val takes_the_rest(pawl_ctx *c, pawl_val locks)
{
    pawl_sleep(c, 10);
    size_t count = pawl_len(locks);
    if (count == 0)
        return NULL;
    pawl_val rest = count == 2 ? pawl_list((pawl_val[]){pawl_at(locks, 1)}, 1) : pawl_list(NULL, 0);
    return pawl_scope(c, "hold", takes_the_rest, rest, &(pawl_scope_opts){pawl_as_str(pawl_at(locks, 0))});
}

static void a_deadlock_fails_one_scope_and_frees_the_other(void **state UNUSED)
{
    const pawl_fork_opts keep = {.keep_failures = true};
    assert_output(swept(forks, takes_the_rest, keep, "[['x', 'y'], ['y', 'x']]", ""), "['', 'deadlock']");
}

static pawl_val approval_or_timer(pawl_ctx *c, pawl_val which)
{
    if (pawl_as_bool(which))
        pawl_approve(c, "ask", NULL, NULL);
    else
        pawl_sleep(c, 10000);
    return pawl_str(pawl_as_bool(which) ? "approval" : "timer");
}

static pawl_val races_a_person(pawl_ctx *c, pawl_val branches)
{
    return pawl_race(c, "race", approval_or_timer, branches, NULL);
}

static pawl_val winner_after_downtime(const char *branches, int64_t approved_at_ms)
{
    pawl_host *host = host_for(races_a_person, NULL);
    begin_main(host, json(branches));
    const char *request = request_named(host, "ask");
    assert_ok(pawl_test_crash(host, approved_at_ms, NULL));
    assert_ok(pawl_decide(host, request, PAWL_APPROVE, NULL));
    assert_ok(pawl_test_crash(host, 60000, NULL));
    return pawl_test_wait(host, "r");
}

static void
a_race_between_a_decision_and_a_timer_goes_to_the_earlier_however_late_it_resumes(void **state UNUSED)
{
    assert_output(winner_after_downtime("[true, false]", 11000), "'timer'");
    assert_output(winner_after_downtime("[false, true]", 11000), "'timer'");
    assert_output(winner_after_downtime("[true, false]", 9000), "'approval'");
    assert_output(winner_after_downtime("[false, true]", 9000), "'approval'");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(results_come_in_the_order_of_the_items),
        RIG_TEST(no_more_branches_than_the_limit_work_at_once_even_after_a_restart),
        RIG_TEST(siblings_finish_and_the_first_failure_in_order_is_returned),
        RIG_TEST(every_request_is_listed_at_once_and_answered_alone),
        RIG_TEST(keeping_failures_does_not_keep_a_cancel),
        RIG_TEST(ten_thousand_branches_resume_where_they_were),
        RIG_TEST(the_first_to_succeed_wins_a_race_and_losers_are_undone),
        RIG_TEST(a_race_waits_for_no_loser_and_bills_them_all),
        RIG_TEST(a_race_with_a_limit_starts_nothing_after_its_winner),
        RIG_TEST(the_requests_of_losers_are_withdrawn),
        RIG_TEST(scopes_with_one_lock_take_turns_through_waits_and_failures),
        RIG_TEST(a_lock_can_be_taken_again_inside_its_holder),
        RIG_TEST(a_cancel_frees_those_that_wait_for_a_lock),
        RIG_TEST(a_deadlock_fails_one_scope_and_frees_the_other),
        RIG_TEST(a_race_between_a_decision_and_a_timer_goes_to_the_earlier_however_late_it_resumes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
