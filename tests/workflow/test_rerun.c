/* pawl_retry and pawl_rerun: what is made again, what is kept, and what is refused. */
#include "tests/workflow/past.h"

#include <string.h>

static bool mended;

static pawl_val flaky(pawl_io *io, pawl_val input)
{
    return mended ? WRITE.fn(io, input) : pawl_fail("down", "the service is down");
}

static pawl_val give_key(pawl_io *io, pawl_val input)
{
    (void)input;
    return pawl_str(pawl_idempotency_key(io));
}

static pawl_val costly(pawl_io *io, pawl_val input)
{
    pawl_bill(io, 40, 0);
    return WRITE.fn(io, input);
}

static const pawl_step_def FLAKY = {.name = "flaky", .fn = flaky};
static const pawl_step_def KEY = {.name = "key", .fn = give_key};
static const pawl_step_def COSTLY = {.name = "costly", .fn = costly};

/* Runs "main" as "r" while FLAKY fails, then mends FLAKY and empties the ledger. */
static pawl_host *first_run(pawl_fn fn, pawl_val input, const pawl_test_opts *opts, const char *status)
{
    mended = false;
    pawl_host *host = host_for(fn, opts);
    assert_status(run_main(host, input), status);
    mended = true;
    ledger_reset(NULL);
    return host;
}

/* Restarts before the run goes on, and checks afterwards that its history replays. */
static pawl_val see_through(pawl_host *host, pawl_val queued)
{
    assert_ok(queued);
    assert_ok(pawl_test_crash(host, 0, NULL));
    pawl_val report = pawl_test_wait(host, pawl_get_str(queued, "id"));
    pawl_val replayed = pawl_replay(host, pawl_get_str(queued, "id"));
    assert_ok(replayed);
    assert_json(pawl_get(replayed, "warnings"), "[]");
    return report;
}

static pawl_val retry(pawl_host *host)
{
    return see_through(host, pawl_retry(host, "r", NULL));
}

/* As the run "again". */
static pawl_val rerun(pawl_host *host, const char *kind, const char *input, const char *result)
{
    const pawl_rerun_opts opts = {.id = "again", .result = result ? json(result) : NULL};
    return pawl_rerun(host, "r", past_position(host, "r", kind, input), &opts);
}

/* Its input is a list of words. The first letter of each says which step writes it. */
static pawl_val steps(pawl_ctx *c, pawl_val words)
{
    pawl_val results = pawl_list(NULL, 0);
    for (size_t i = 0; i < pawl_len(words); i++) {
        pawl_val word = pawl_at(words, i);
        const char letter = *pawl_as_str(word);
        const pawl_step_def *step = letter == 'f'   ? &FLAKY
                                    : letter == 'u' ? &WRITE_UNDOABLE
                                    : letter == 'o' ? &WRITE_ONCE
                                    : letter == 'k' ? &KEY
                                    : letter == '$' ? &COSTLY
                                                    : &WRITE;
        pawl_val result = letter == '?' ? pawl_approve(c, "go", word, NULL) : pawl_step(c, step, word);
        results = pawl_failed(result) ? results : pawl_append(results, result);
    }
    return results;
}

static void a_retry_goes_on_from_the_failed_step(void **state)
{
    (void)state;
    pawl_host *host = first_run(steps, json("['a', 'o', 'f', 'b']"), NULL, "failed");
    pawl_val queued = pawl_retry(host, "r", NULL);
    assert_json(queued, "{'id': 'r', 'from': 3}");
    assert_refused(pawl_retry(host, "r", NULL), "refused");
    assert_output(see_through(host, queued), "['a', 'o', 'f', 'b']");
    assert_string_equal(ledger(), "f b ");
}

static void a_retry_that_fails_can_be_retried(void **state)
{
    (void)state;
    pawl_host *host = first_run(steps, json("['a', 'u', 'f']"), NULL, "failed");
    mended = false;
    assert_error(retry(host), "down");
    mended = true;
    assert_output(retry(host), "['a', 'u', 'f']");
    assert_string_equal(ledger(), "u -u u f ");
}

static void going_back_past_an_undone_step_gives_new_keys_and_new_approvals(void **state)
{
    (void)state;
    pawl_host *host = first_run(steps, json("['k1', 'u', 'k2', '?', 'f']"), NULL, "waiting");
    mended = false;
    const char *request = pawl_get_str(sole_request(host, "r"), "id");
    assert_error(decide_sole(host, "r", true, NULL), "down");
    pawl_val before = each_member(past_calls(host, "r", "step"), "input");
    pawl_val old_key = pawl_get(pawl_at(past_calls(host, "r", "step"), 2), "output");
    assert_json(before, "['k1', 'u', 'k2', 'f', 'u']");
    mended = true;
    assert_status(retry(host), "waiting");
    assert_string_not_equal(pawl_get_str(sole_request(host, "r"), "id"), request);
    assert_false(pawl_equal(pawl_at(pawl_get(decide_sole(host, "r", true, NULL), "output"), 2), old_key));
    assert_string_equal(ledger(), "-u u f ");
}

static void a_once_step_is_repeated_only_when_asked(void **state)
{
    (void)state;
    pawl_host *host = first_run(steps, json("['u', 'o', 'f']"), NULL, "failed");
    pawl_val refusal = pawl_retry(host, "r", NULL);
    assert_refused(refusal, "refused");
    assert_non_null(
        strstr(pawl_failure_message(refusal), "step \"write_once\" at position 2 must run only once"));
    assert_refused(rerun(host, "step", "'f'", NULL), "refused");
    assert_int_equal(pawl_len(pawl_runs(host, NULL)), 1);
    assert_status(see_through(host, pawl_retry(host, "r", &(pawl_retry_opts){.repeat_once = true})),
                  "completed");
    assert_string_equal(ledger(), "u o f ");
}

static void a_rerun_is_a_new_run_that_shares_the_past(void **state)
{
    (void)state;
    pawl_host *host = first_run(steps, json("['k1', 'o', 'k2', 'a']"), NULL, "completed");
    pawl_val old = pawl_report(host, "r");
    pawl_val output = pawl_get(see_through(host, rerun(host, "step", "'k2'", NULL)), "output");
    assert_true(pawl_equal(pawl_at(output, 0), pawl_at(pawl_get(old, "output"), 0)));
    assert_false(pawl_equal(pawl_at(output, 2), pawl_at(pawl_get(old, "output"), 2)));
    assert_string_equal(ledger(), "a ");
    assert_true(pawl_equal(pawl_report(host, "r"), old));
    assert_refused(rerun(host, "step", "'k2'", NULL), "invalid");
    assert_refused(pawl_rerun(host, "r", 0, NULL), "invalid");
    assert_refused(pawl_rerun(host, "r", 5, NULL), "invalid");
}

static void a_changed_result_stands_in_for_the_step_and_for_its_undo(void **state)
{
    (void)state;
    pawl_host *host = first_run(steps, json("['a', 'o', 'b']"), NULL, "completed");
    assert_output(see_through(host, rerun(host, "step", "'o'", "'given'")), "['a', 'given', 'b']");
    assert_string_equal(ledger(), "b ");

    host = first_run(steps, json("['u', 'f']"), NULL, "failed");
    assert_refused(rerun(host, "step", "'f'", "1"), "refused");
    mended = false;
    assert_error(see_through(host, rerun(host, "step", "'u'", "'given'")), "down");
    assert_string_equal(ledger(), "-given ");
}

static pawl_val branches(pawl_ctx *c, pawl_val lists)
{
    return pawl_fork(c, "each", steps, lists, NULL);
}

static void only_the_failed_branches_of_a_fork_are_retried(void **state)
{
    (void)state;
    pawl_host *host = first_run(branches, json("[['a', 'f1'], ['o'], ['f2'], ['b', 'u']]"), NULL, "failed");
    assert_output(retry(host), "[['a', 'f1'], ['o'], ['f2'], ['b', 'u']]");
    assert_string_equal(ledger(), "f1 f2 u ");
}

static void a_rerun_in_one_branch_leaves_the_others(void **state)
{
    (void)state;
    pawl_host *host = first_run(branches, json("[['a', 'b'], ['c', 'o']]"), NULL, "completed");
    assert_output(see_through(host, rerun(host, "step", "'a'", "'A'")), "[['A', 'b'], ['c', 'o']]");
    assert_string_equal(ledger(), "b ");
}

static void a_once_step_stays_known_under_a_changed_result(void **state)
{
    (void)state;
    pawl_host *host = first_run(branches, json("[['o']]"), NULL, "completed");
    assert_output(see_through(host, rerun(host, "branch", NULL, "'given'")), "['given']");
    assert_refused(pawl_rerun(host, "again", 1, NULL), "refused");
}

static void a_rerun_of_a_waiting_or_cancelled_run_asks_anew(void **state)
{
    (void)state;
    pawl_host *host = first_run(branches, json("[['a'], ['u', '?']]"), NULL, "waiting");
    see_through(host, rerun(host, "step", "'a'", NULL));
    assert_false(
        pawl_equal(pawl_get(sole_request(host, "r"), "id"), pawl_get(sole_request(host, "again"), "id")));

    host = first_run(branches, json("[['a'], ['u', '?']]"),
                     &(pawl_test_opts){.answers = json("[{'cancel': 'go'}]")}, "cancelled");
    assert_refused(pawl_retry(host, "r", NULL), "refused");
    see_through(host, rerun(host, "approval", NULL, NULL));
    assert_output(decide_sole(host, "again", true, NULL), "[['a'], ['u', '?']]");
    assert_string_equal(ledger(), "u ");
}

static pawl_val count_to_four(pawl_ctx *c, pawl_val n)
{
    if (pawl_as_int(n) == 4)
        return pawl_halt(c, n);
    pawl_say(c, PAWL_USER, pawl_json(n));
    pawl_step(c, pawl_as_int(n) == 3 ? &FLAKY : &COSTLY, n);
    return pawl_int(pawl_as_int(n) + 1);
}

static pawl_val counts(pawl_ctx *c, pawl_val input)
{
    (void)input;
    pawl_loop(c, "count", count_to_four, pawl_int(0));
    return pawl_object("said", each_member(pawl_messages(c), "content"), "cost",
                       pawl_get(pawl_current(), "cost"), NULL);
}

static void a_loop_goes_on_from_the_iteration_that_failed(void **state)
{
    (void)state;
    pawl_host *host = first_run(counts, NULL, NULL, "failed");
    assert_output(retry(host), "{'said': ['0', '1', '2', '3'], 'cost': 120}");
    assert_output(see_through(host, rerun(host, "step", "2", NULL)),
                  "{'said': ['0', '1', '2', '3'], 'cost': 120}");
    assert_string_equal(ledger(), "3 2 3 ");
}

static void a_changed_iteration_keeps_what_those_before_it_said_and_cost(void **state)
{
    (void)state;
    pawl_host *host = first_run(counts, NULL, NULL, "failed");
    int64_t third = pawl_get_int(pawl_at(past_calls(host, "r", "iteration"), 2), "position");
    pawl_val queued = pawl_rerun(host, "r", third, &(pawl_rerun_opts){.result = pawl_int(4)});
    assert_output(see_through(host, queued), "{'said': ['0', '1'], 'cost': 80}");
}

static pawl_val steps_for_80(pawl_ctx *c, pawl_val words)
{
    return pawl_budget(c, "job", steps, words, &(pawl_budget_opts){.cost = 80});
}

static void assert_trip(pawl_host *host, const char *run, int64_t limit, int64_t spent)
{
    pawl_val trip = pawl_get(sole_request(host, run), "payload");
    assert_int_equal(pawl_get_int(trip, "limit"), limit);
    assert_int_equal(pawl_get_int(trip, "spent"), spent);
}

static void a_retry_of_a_refused_budget_asks_again_with_what_was_granted(void **state)
{
    (void)state;
    const pawl_test_opts opts = {.answers =
                                     json("[{'approve': 'budget', 'value': 40}, {'reject': 'budget'}]")};
    pawl_host *host = first_run(steps_for_80, json("['$1', '$2', '$3', '$4']"), &opts, "failed");
    retry(host);
    assert_trip(host, "r", 120, 120);
    assert_int_equal(pawl_get_int(decide_sole(host, "r", true, NULL), "cost"), 160);
    assert_string_equal(ledger(), "$4 ");
}

static void a_rerun_has_the_budget_that_was_left_at_that_point(void **state)
{
    (void)state;
    const pawl_test_opts opts = {.answers = json("[{'approve': 'budget'}, {'approve': 'budget'}]")};
    pawl_val words = json("['$1', '$2', '$3', '$4', '$5']");
    pawl_host *host = first_run(steps_for_80, words, &opts, "completed");
    see_through(host, rerun(host, "step", "'$2'", NULL));
    assert_trip(host, "again", 80, 80);
    decide_sole(host, "again", true, NULL);
    assert_trip(host, "again", 160, 160);
    assert_string_equal(ledger(), "$2 $3 $4 ");

    host = first_run(steps_for_80, words, &opts, "completed");
    assert_refused(rerun(host, "approval", NULL, NULL), "refused");
    see_through(host, rerun(host, "step", "'$4'", NULL));
    assert_trip(host, "again", 160, 160);
    assert_string_equal(ledger(), "$4 ");
}

static void a_rerun_does_not_ask_for_what_the_old_run_needed(void **state)
{
    (void)state;
    pawl_host *host = first_run(steps_for_80, json("['$1', '$2', '$3']"), NULL, "waiting");
    assert_output(see_through(host, rerun(host, "step", "'$3'", "'free'")), "['$1', '$2', 'free']");
    assert_int_equal(pawl_len(past_calls(host, "again", "approval")), 0);
}

static pawl_val budget_then_flaky(pawl_ctx *c, pawl_val words)
{
    steps_for_80(c, words);
    return pawl_step(c, &FLAKY, NULL);
}

static pawl_val two_more(pawl_ctx *c, pawl_val words)
{
    steps(c, words);
    return steps(c, json("['$2', '$3']"));
}

static pawl_val more_then_flaky(pawl_ctx *c, pawl_val words)
{
    pawl_budget(c, "job", two_more, words, &(pawl_budget_opts){.cost = 80});
    return pawl_step(c, &FLAKY, NULL);
}

static void a_retry_into_a_finished_budget_does_not_refill_it(void **state)
{
    (void)state;
    pawl_host *host = first_run(budget_then_flaky, json("['$1', 'u']"), NULL, "failed");
    assert_ok(pawl_test_crash(host, 0, setup_for(more_then_flaky)));
    retry(host);
    assert_trip(host, "r", 80, 80);
    assert_string_equal(ledger(), "u $2 ");
}

static pawl_val converses(pawl_ctx *c, pawl_val input)
{
    const pawl_tool_def tools[] = {{"free", .parameters = "{}", .step = &WRITE},
                                   {"gated", .parameters = "{}", .step = &WRITE, .ask = true}};
    pawl_llm(c, "ask", &(pawl_llm_opts){.prompt = "go", .tools = tools, .tool_count = 2});
    pawl_step(c, &FLAKY, input);
    return each_member(pawl_messages(c), "content");
}

static pawl_host *conversation(void)
{
    const pawl_test_opts opts = {
        json("{'rules': [{'user': 'go', 'call': [{'name': 'free', 'arguments': {'a': 1}},"
             "  {'name': 'gated', 'arguments': {'b': 2}}]}, {'say': 'saw {{results}}'}]}"),
        json("[{'approve': 'gated'}]")};
    return first_run(converses, NULL, &opts, "failed");
}

static void a_changed_tool_result_or_answer_goes_into_the_conversation(void **state)
{
    (void)state;
    pawl_host *host = conversation();
    assert_output(see_through(host, rerun(host, "tool", "{'a': 1}", "'other'")),
                  "['go', '', 'other', '{\\'b\\':2}', 'saw other\\n{\\'b\\':2}']");
    assert_string_equal(ledger(), "null ");
    host = conversation();
    assert_refused(rerun(host, "model", NULL, "5"), "invalid");
    assert_output(see_through(host, rerun(host, "model", NULL, "'no tools'")), "['go', 'no tools']");
}

static void a_gated_tool_that_runs_again_asks_again(void **state)
{
    (void)state;
    pawl_host *host = conversation();
    assert_status(see_through(host, rerun(host, "step", "{'b': 2}", NULL)), "waiting");
    assert_string_equal(ledger(), "");
    assert_status(decide_sole(host, "again", true, NULL), "completed");
    assert_string_equal(ledger(), "{\"b\":2} null ");
}

static void a_retry_asks_the_model_nothing_that_it_has_answered(void **state)
{
    (void)state;
    pawl_host *host = conversation();
    pawl_val asked = past_calls(host, "r", "model");
    assert_int_equal(pawl_len(pawl_get(retry(host), "output")), 5);
    assert_true(pawl_equal(past_calls(host, "r", "model"), asked));
}

static pawl_val misreads_until_mended(pawl_ctx *c, pawl_val input)
{
    pawl_step(c, &WRITE, pawl_str("first"));
    pawl_step(c, &WRITE, pawl_get(input, mended ? "right" : "wrong"));
    return pawl_scope(c, "clean up", steps, json("['clean']"), &(pawl_scope_opts){.always = true});
}

static void mended_code_makes_the_calls_that_its_failure_skipped(void **state)
{
    (void)state;
    pawl_host *host = first_run(misreads_until_mended, json("{'right': 'second'}"), NULL, "failed");
    assert_status(retry(host), "completed");
    assert_string_equal(ledger(), "second clean ");
}

static pawl_val steps_then_flaky_clean_up(pawl_ctx *c, pawl_val words)
{
    steps(c, words);
    return pawl_scope(c, "clean up", steps, json("['f2']"), &(pawl_scope_opts){.always = true});
}

static void a_clean_up_that_failed_the_same_way_is_not_taken_for_the_cause(void **state)
{
    (void)state;
    assert_status(retry(first_run(steps_then_flaky_clean_up, json("['f1']"), NULL, "failed")), "completed");
    assert_string_equal(ledger(), "f1 f2 ");
}

static pawl_val steps_in_a_child(pawl_ctx *c, pawl_val input)
{
    return pawl_has(input, "words") ? pawl_child(c, "main", pawl_get(input, "words"), NULL) : steps(c, input);
}

static void a_failed_child_is_retried_from_its_parent_as_a_whole(void **state)
{
    (void)state;
    pawl_host *host = first_run(steps_in_a_child, json("{'words': ['a', 'f']}"), NULL, "failed");
    assert_refused(pawl_retry(host, pawl_get_str(pawl_at(pawl_runs(host, NULL), 0), "id"), NULL), "refused");
    assert_output(retry(host), "['a', 'f']");
    assert_string_equal(ledger(), "a f ");
    host = first_run(steps_in_a_child, json("{'words': ['o', 'f']}"), NULL, "failed");
    assert_refused(pawl_retry(host, "r", NULL), "refused");
}

static pawl_val flaky_undo(pawl_ctx *c, pawl_val word)
{
    static pawl_step_def lasting = {.name = "lasting", .undo = &FLAKY};
    lasting.fn = WRITE.fn;
    if (*pawl_as_str(word) == 'l')
        pawl_step(c, &lasting, word);
    return pawl_step(c, &FLAKY, word);
}

static pawl_val undo_fails_in_a_later_branch(pawl_ctx *c, pawl_val input)
{
    pawl_step(c, &WRITE_UNDOABLE, input);
    return pawl_fork(c, "each", flaky_undo, json("['first', 'lasting']"), NULL);
}

static void with_flaky_undo(pawl_app *app)
{
    setup_for(undo_fails_in_a_later_branch)(app);
    pawl_add_step(app, &FLAKY);
}

static void a_step_whose_undo_failed_is_not_made_again_unasked(void **state)
{
    (void)state;
    mended = false;
    pawl_host *host = host_with(with_flaky_undo, NULL);
    assert_error(run_main(host, NULL), "down");
    assert_non_null(strstr(pawl_failure_message(pawl_retry(host, "r", NULL)), "did not succeed"));
}

static pawl_val hold_the_lock(pawl_ctx *c, pawl_val word)
{
    pawl_step(c, &FLAKY, pawl_strf("+%s", pawl_as_str(word)));
    pawl_sleep(c, 5000);
    return pawl_step(c, &WRITE, pawl_strf("-%s", pawl_as_str(word)));
}

static pawl_val take_the_lock(pawl_ctx *c, pawl_val word)
{
    return pawl_scope(c, "locked", hold_the_lock, word, &(pawl_scope_opts){.lock = "one"});
}

static pawl_val contend(pawl_ctx *c, pawl_val words)
{
    return pawl_fork(c, "each", take_the_lock, words, NULL);
}

static void retried_branches_still_take_turns_at_a_lock(void **state)
{
    (void)state;
    assert_status(retry(first_run(contend, json("['a', 'b']"), NULL, "failed")), "completed");
    assert_string_equal(ledger(), "+a -a +b -b ");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(a_retry_goes_on_from_the_failed_step),
        RIG_TEST(a_retry_that_fails_can_be_retried),
        RIG_TEST(going_back_past_an_undone_step_gives_new_keys_and_new_approvals),
        RIG_TEST(a_once_step_is_repeated_only_when_asked),
        RIG_TEST(a_rerun_is_a_new_run_that_shares_the_past),
        RIG_TEST(a_changed_result_stands_in_for_the_step_and_for_its_undo),
        RIG_TEST(only_the_failed_branches_of_a_fork_are_retried),
        RIG_TEST(a_rerun_in_one_branch_leaves_the_others),
        RIG_TEST(a_once_step_stays_known_under_a_changed_result),
        RIG_TEST(a_rerun_of_a_waiting_or_cancelled_run_asks_anew),
        RIG_TEST(a_loop_goes_on_from_the_iteration_that_failed),
        RIG_TEST(a_changed_iteration_keeps_what_those_before_it_said_and_cost),
        RIG_TEST(a_retry_of_a_refused_budget_asks_again_with_what_was_granted),
        RIG_TEST(a_rerun_has_the_budget_that_was_left_at_that_point),
        RIG_TEST(a_rerun_does_not_ask_for_what_the_old_run_needed),
        RIG_TEST(a_retry_into_a_finished_budget_does_not_refill_it),
        RIG_TEST(a_changed_tool_result_or_answer_goes_into_the_conversation),
        RIG_TEST(a_gated_tool_that_runs_again_asks_again),
        RIG_TEST(a_retry_asks_the_model_nothing_that_it_has_answered),
        RIG_TEST(mended_code_makes_the_calls_that_its_failure_skipped),
        RIG_TEST(a_clean_up_that_failed_the_same_way_is_not_taken_for_the_cause),
        RIG_TEST(a_failed_child_is_retried_from_its_parent_as_a_whole),
        RIG_TEST(a_step_whose_undo_failed_is_not_made_again_unasked),
        RIG_TEST(retried_branches_still_take_turns_at_a_lock),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
