/* Undo steps, and scopes that always run. */
#include "tests/workflow/rig.h"

#include <string.h>

static pawl_val books(pawl_ctx *c, pawl_val name)
{
    return pawl_step(c, &WRITE_UNDOABLE, name);
}

static pawl_val books_in_a_loop(pawl_ctx *c, pawl_val n)
{
    books(c, n);
    return pawl_as_int(n) == 3 ? pawl_halt(c, n) : pawl_int(pawl_as_int(n) + 1);
}

static pawl_val books_everywhere(pawl_ctx *c, pawl_val input UNUSED)
{
    books(c, pawl_str("a"));
    pawl_scope(c, "inner", books, pawl_str("b"), NULL);
    pawl_loop(c, "loop", books_in_a_loop, pawl_int(1));
    pawl_step(c, &WRITE, pawl_str("plain"));
    return pawl_approve(c, "gate", NULL, NULL);
}

static void failure_and_cancel_undo_everything_last_first_and_success_nothing(void **state UNUSED)
{
    const char *undone = "a b 1 2 3 plain -3 -2 -1 -b -a ";
    assert_error(sweep(books_everywhere, "[{'reject': 'gate'}]", undone), "rejected");
    assert_status(sweep(books_everywhere, "[{'cancel': 'gate'}]", undone), "cancelled");
    assert_output(sweep(books_everywhere, "[{'approve': 'gate'}]", "a b 1 2 3 plain "), "null");
}

static pawl_val books_and_fails(pawl_ctx *c, pawl_val name)
{
    books(c, name);
    return pawl_fail("full", "no room");
}

static pawl_val tries_two(pawl_ctx *c, pawl_val input UNUSED)
{
    books(c, pawl_str("a"));
    pawl_scope(c, "try", books_and_fails, pawl_str("b"), NULL);
    pawl_catch(c);
    return books_and_fails(c, pawl_str("c"));
}

static pawl_val undid_b_before_c(pawl_host *host UNUSED, pawl_val report UNUSED, void *state UNUSED)
{
    return strstr(strstr(ledger(), "c "), "-b") ? pawl_fail("twice", "%s", ledger()) : NULL;
}

static void a_scope_that_fails_undoes_its_own_work_and_no_one_does_so_again(void **state UNUSED)
{
    const pawl_sweep_opts opts = {.check = undid_b_before_c};
    assert_error(sweep_with(setup_for(tries_two), NULL, "a b -b c -c -a ", &opts), "full");
}

static pawl_step_def take, give_back;

static pawl_val acts(pawl_io *io, pawl_val how)
{
    const char *word = pawl_as_str(how);
    bool first = pawl_get_int(pawl_current(), "attempt") == 1;
    ledger_add(word);
    pawl_test_elapse(io, 5000);
    if (strcmp(word, "down") == 0 || (strcmp(word, "unsure") == 0 && first))
        return pawl_unsure(io, pawl_fail("network", "the line went dead"));
    return pawl_stopping(io) && !first ? pawl_fail("told", "it was told to stop") : pawl_strf("%s!", word);
}

static pawl_val refuses(pawl_io *io UNUSED, pawl_val input UNUSED)
{
    ledger_add("refused");
    return pawl_fail("closed", "the desk is closed");
}

static pawl_val takes(pawl_ctx *c, pawl_val how)
{
    books(c, pawl_str("a"));
    pawl_step(c, &take, how);
    return pawl_fail("full", "no room");
}

static void setup_taking(pawl_app *app)
{
    setup_for(takes)(app);
    pawl_add_step(app, &give_back);
}

static pawl_host *taking(pawl_step_def undo, const char *how)
{
    give_back = undo;
    take = (pawl_step_def){"take", acts, &give_back, .retry = {5, 60000}};
    ledger_reset(NULL);
    pawl_host *host = host_with(setup_taking, NULL);
    begin_main(host, pawl_str(how));
    return host;
}

static void an_undo_that_fails_is_named_and_stops_no_other(void **state UNUSED)
{
    pawl_val report =
        pawl_test_wait(taking((pawl_step_def){"give_back", refuses, .retry.attempts = 2}, "b"), "r");
    assert_error(report, "full");
    assert_string_equal(message_in(report),
                        "no room (and undo step \"give_back\" failed: the desk is closed)");
    assert_string_equal(ledger(), "a b refused refused -a ");
    assert_error(sweep_with(setup_taking, pawl_str("b"), "a b refused -a ", NULL), "full");
}

static void a_cancel_does_not_reach_an_undo_that_is_under_way(void **state UNUSED)
{
    pawl_host *host = taking((pawl_step_def){"give_back", acts}, "b");
    pawl_test_advance(host, 6000);
    assert_ok(pawl_cancel(host, "r", NULL));
    assert_ok(pawl_test_crash(host, 0, NULL));
    assert_string_equal(message_in(pawl_test_wait(host, "r")), "the run was cancelled");
    assert_string_equal(ledger(), "a b b! b! -a ");
}

static void an_undo_in_doubt_can_be_resolved_after_a_cancel(void **state UNUSED)
{
    pawl_host *host = taking((pawl_step_def){"give_back", acts, .once = true}, "b");
    assert_ok(pawl_cancel(host, "r", NULL));
    pawl_test_advance(host, 6000);
    assert_ok(pawl_test_crash(host, 0, NULL));
    assert_string_equal(waits_now(host), "in_doubt:give_back ");
    assert_ok(pawl_resolve(host, "r", PAWL_RESOLVE_DONE, NULL));
    assert_status(pawl_test_wait(host, "r"), "cancelled");
    assert_string_equal(ledger(), "a b b! -a ");
}

static pawl_host *cancelled_after(const char *how, int64_t delay_ms)
{
    pawl_host *host = taking((pawl_step_def){"give_back", ERASE.fn}, how);
    pawl_test_advance(host, delay_ms);
    assert_ok(pawl_test_crash(host, 0, NULL));
    assert_ok(pawl_cancel(host, "r", NULL));
    return host;
}

static void a_step_that_may_have_acted_gets_one_more_attempt_so_that_it_can_be_undone(void **state UNUSED)
{
    assert_status(pawl_test_wait(cancelled_after("lost", 0), "r"), "cancelled");
    assert_string_equal(ledger(), "a lost lost -lost! -a ");
    assert_status(pawl_test_wait(cancelled_after("unsure", 6000), "r"), "cancelled");
    assert_string_equal(ledger(), "a unsure unsure -unsure! -a ");
    assert_status(pawl_test_wait(cancelled_after("down", 6000), "r"), "cancelled");
    assert_string_equal(ledger(), "a down down -a ");
}

static pawl_val tidies(pawl_ctx *c, pawl_val input UNUSED)
{
    pawl_approve(c, "tidy", NULL, NULL);
    return pawl_step(c, &WRITE, pawl_str("tidied"));
}

static pawl_val always_tidies(pawl_ctx *c, pawl_val input UNUSED)
{
    books(c, pawl_str("a"));
    pawl_approve(c, "gate", NULL, NULL);
    pawl_step(c, &WRITE, pawl_str("skipped"));
    pawl_scope(c, "finally", tidies, NULL, &(pawl_scope_opts){.always = true});
    return pawl_step(c, &WRITE, pawl_str("skipped"));
}

static void a_scope_that_always_runs_outlives_a_failure_or_cancel_without_clearing_it(void **state UNUSED)
{
    assert_error(sweep(always_tidies, "[{'reject': 'gate'}, {'approve': 'tidy'}]", "a tidied -a "),
                 "rejected");
    assert_status(sweep(always_tidies, "[{'cancel': 'gate'}, {'approve': 'tidy'}]", "a tidied -a "),
                  "cancelled");
}

static pawl_val leaves_doubt(pawl_io *io, pawl_val how)
{
    if (strcmp(pawl_as_str(how), "slow") == 0)
        pawl_test_elapse(io, 2000);
    pawl_val failure = pawl_fail("cut", "no answer");
    return strcmp(pawl_as_str(how), "unsure") == 0 ? pawl_unsure(io, failure) : failure;
}

static pawl_val books_in_vain(pawl_ctx *c, pawl_val how)
{
    static const pawl_step_def book = {"book", leaves_doubt, &ERASE, .timeout_ms = 1000};
    return pawl_step(c, &book, how);
}

static const char *message_after(const char *how)
{
    return message_in(run_main(host_for(books_in_vain, NULL), pawl_str(how)));
}

static void a_step_that_may_have_acted_and_cannot_be_undone_says_so(void **state UNUSED)
{
    assert_string_equal(message_after("unsure"),
                        "no answer (step \"book\" may have taken effect, and was not undone)");
    assert_mentions(message_after("slow"), "1000 ms (step \"book\" may have taken effect");
    assert_string_equal(message_after("refused"), "no answer");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(failure_and_cancel_undo_everything_last_first_and_success_nothing),
        RIG_TEST(a_scope_that_fails_undoes_its_own_work_and_no_one_does_so_again),
        RIG_TEST(an_undo_that_fails_is_named_and_stops_no_other),
        RIG_TEST(a_cancel_does_not_reach_an_undo_that_is_under_way),
        RIG_TEST(an_undo_in_doubt_can_be_resolved_after_a_cancel),
        RIG_TEST(a_step_that_may_have_acted_gets_one_more_attempt_so_that_it_can_be_undone),
        RIG_TEST(a_scope_that_always_runs_outlives_a_failure_or_cancel_without_clearing_it),
        RIG_TEST(a_step_that_may_have_acted_and_cannot_be_undone_says_so),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
