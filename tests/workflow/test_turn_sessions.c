/* Sessions: one turn at a time, and a head that moves only after the checks. */
#include "tests/workflow/turns.h"

#include <string.h>

static const char GATED[] =
    "{'tools': [{'name': 'fetch', 'command': ['f'], 'directory': '/', 'effect': 'destructive'}]}";

static void start(pawl_host *host, const char *id, const char *message, const char *agent)
{
    assert_ok(pawl_start(host, PAWL_AGENT, pawl_str(message),
                         &(pawl_start_opts){id, .settings = turn_settings(agent, NULL)}));
}

static void approve_all(pawl_host *host)
{
    pawl_val request = pawl_at(pawl_requests(host, NULL), 0);
    assert_ok(pawl_decide(host, pawl_get_str(request, "id"), PAWL_APPROVE, NULL));
}

static void turns_take_their_turn_in_order_across_a_crash(void **state)
{
    (void)state;
    pawl_host *host = turn_host(NULL, NULL, NULL);
    start(host, "a", "fetch one", GATED);
    start(host, "b", "two", GATED);
    start(host, "c", "three", GATED);
    start(host, "d", "four", GATED);
    pawl_val wait = pawl_at(pawl_get(pawl_wait(host, "d", NULL), "waiting"), 0);
    assert_string_equal(pawl_get_str(wait, "kind"), "session");
    assert_json(pawl_get(pawl_session(host, "s"), "line"), "['a', 'b', 'c', 'd']");
    assert_string_equal(turn_conversation(host), "");
    assert_ok(pawl_cancel(host, "c", NULL));
    assert_ok(pawl_test_crash(host, 1000, NULL));
    approve_all(host);
    assert_output(pawl_wait(host, "d", NULL), "'You said four'");
    assert_string_equal(turn_conversation(host),
                        "user:fetch one assistant: tool:one assistant:Got one "
                        "user:two assistant:You said two user:four assistant:You said four ");
    assert_json(pawl_get(pawl_session(host, "s"), "runs"), "['a', 'b', 'd']");
    assert_int_equal(pawl_get_int(pawl_at(pawl_sessions(host), 0), "turns"), 3);
}

static void a_cancel_in_mid_tool_leaves_each_call_one_result(void **state)
{
    (void)state;
    pawl_host *host = turn_host(NULL, NULL, NULL);
    start(host, "a", "fetch slowly", NULL);
    pawl_test_advance(host, 1000);
    assert_ok(pawl_cancel(host, "a", &(pawl_command_opts){.reason = "enough"}));
    assert_status(pawl_test_wait(host, "a"), "cancelled");
    assert_output(turn(host, "b", "hello", turn_settings(NULL, NULL)), "'You said hello'");
    assert_string_equal(turn_conversation(host),
                        "user:fetch slowly assistant: tool:Error (cancelled): enough "
                        "user:hello assistant:You said hello ");
}

static void a_turn_that_is_retried_later_loses_no_other_turn(void **state)
{
    (void)state;
    pawl_host *host = turn_host(NULL, "{'user': '^flaky', 'attempt': [1, 2], 'fail': 'no'},", NULL);
    assert_error(turn(host, "a", "flaky", turn_settings(NULL, NULL)), "model");
    assert_status(turn(host, "b", "hello", turn_settings(NULL, NULL)), "completed");
    assert_ok(pawl_retry(host, "a", NULL));
    assert_error(pawl_test_wait(host, "a"), "model");
    assert_string_equal(turn_conversation(host), "user:hello assistant:You said hello ");
    assert_ok(pawl_retry(host, "a", NULL));
    assert_error(pawl_test_wait(host, "a"), "model");
    assert_string_equal(turn_conversation(host), "user:hello assistant:You said hello ");
    assert_ok(pawl_rerun(host, "b", 5, &(pawl_rerun_opts){.id = "c", .result = pawl_str("Again")}));
    assert_output(pawl_test_wait(host, "c"), "'Again'");
    assert_string_equal(turn_conversation(host),
                        "user:hello assistant:You said hello user:hello assistant:Again ");
}

static pawl_val asks(pawl_ctx *c, pawl_val input)
{
    (void)input;
    return pawl_approve(c, "may", pawl_str("yes"), NULL);
}

static void with_asking_handler(pawl_app *app)
{
    pawl_add_handler(app, &(pawl_handler_def){.name = "asks", .fn = asks});
}

static void cancelling_a_diverged_turn_frees_its_session(void **state)
{
    (void)state;
    pawl_host *host = turn_host(with_asking_handler, NULL, NULL);
    assert_status(turn(host, "a", "one", turn_settings(NULL, NULL)), "waiting");
    assert_ok(pawl_test_crash(host, 0, turn_observe));
    assert_status(turn(host, "b", "two", turn_settings(NULL, NULL)), "waiting");
    assert_ok(pawl_cancel(host, "a", NULL));
    assert_output(pawl_test_wait(host, "b"), "'You said two'");
    assert_status(pawl_report(host, "a"), "cancelled");
}

static pawl_val speak(pawl_ctx *c, pawl_val word)
{
    pawl_step(c, &WRITE, word);
    pawl_say(c, PAWL_USER, pawl_as_str(word));
    return pawl_int((int64_t)pawl_len(pawl_messages(c)));
}

static pawl_val speak_in_session(pawl_ctx *c, pawl_val word)
{
    return pawl_scope(c, "speak", speak, word, &(pawl_scope_opts){.session = "s"});
}

static pawl_val chorus(pawl_ctx *c, pawl_val input)
{
    (void)input;
    return pawl_fork(c, "all", speak_in_session, json("['a', 'b', 'c']"), NULL);
}

static void any_workflow_can_use_a_session(void **state)
{
    (void)state;
    assert_output(sweep(chorus, NULL, "a b c "), "[1, 2, 3]");
    assert_refused(pawl_start(turn_host(NULL, NULL, NULL), PAWL_AGENT, NULL,
                              &(pawl_start_opts){.settings = turn_settings(NULL, "{'session': 'a/b'}")}),
                   "invalid");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(turns_take_their_turn_in_order_across_a_crash),
        RIG_TEST(a_cancel_in_mid_tool_leaves_each_call_one_result),
        RIG_TEST(a_turn_that_is_retried_later_loses_no_other_turn),
        RIG_TEST(cancelling_a_diverged_turn_frees_its_session),
        RIG_TEST(any_workflow_can_use_a_session),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
