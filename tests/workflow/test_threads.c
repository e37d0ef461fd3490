/* Threads: what is said in a scope, and who then sees it. */
#include "tests/workflow/past.h"

static pawl_val contents(pawl_ctx *c)
{
    return each_member(pawl_messages(c), "content");
}

static pawl_val sweep_talk(pawl_fn fn, const char *rules)
{
    return sweep_with(setup_for(fn), NULL, NULL,
                      &(pawl_sweep_opts){.test.model = pawl_object("rules", json(rules), NULL)});
}

static const char ECHO[] = "[{'say': 're:{{user}}'}]";

static pawl_val say_then_ask(pawl_ctx *c, pawl_val input)
{
    (void)input;
    pawl_say(c, PAWL_SYSTEM, "rules");
    pawl_say(c, PAWL_ASSISTANT, "hello");
    pawl_say_after(c, PAWL_USER, "one");
    pawl_llm(c, "first", &(pawl_llm_opts){.system = "not kept"});
    pawl_sleep(c, 5000);
    pawl_llm(c, "second", &(pawl_llm_opts){.prompt = "two", .input = json("[3]")});
    return pawl_object("roles", each_member(pawl_messages(c), "role"), "texts", contents(c), NULL);
}

static void each_request_continues_what_was_said(void **state)
{
    (void)state;
    assert_output(sweep_talk(say_then_ask, ECHO),
                  "{'roles': ['system', 'assistant', 'user', 'assistant', 'user', 'assistant'],"
                  " 'texts': ['rules', 'hello', 'one', 're:one', 'two\\n\\n[3]', 're:two\\n\\n[3]']}");
}

static pawl_val talk(pawl_ctx *c, pawl_val text)
{
    pawl_llm(c, "talk", &(pawl_llm_opts){.input = text});
    return contents(c);
}

static pawl_val talk_in_each_mode(pawl_ctx *c, pawl_val input)
{
    (void)input;
    pawl_val same = pawl_scope(c, "same", talk, pawl_str("a"), NULL);
    pawl_val copy =
        pawl_scope(c, "copy", talk, pawl_str("b"), &(pawl_scope_opts){.thread = PAWL_THREAD_COPY});
    pawl_val fresh =
        pawl_scope(c, "fresh", talk, pawl_str("c"), &(pawl_scope_opts){.thread = PAWL_THREAD_FRESH});
    pawl_val branches = pawl_fork(c, "fork", talk, json("['d', 'e']"), NULL);
    return pawl_list((const pawl_val[]){same, copy, fresh, branches, contents(c)}, 5);
}

static void a_scope_shares_copies_or_starts_a_thread(void **state)
{
    (void)state;
    assert_output(sweep_talk(talk_in_each_mode, ECHO),
                  "[['a', 're:a'], ['a', 're:a', 'b', 're:b'], ['c', 're:c'],"
                  " [['a', 're:a', 'd', 're:d'], ['a', 're:a', 'e', 're:e']], ['a', 're:a']]");
}

static pawl_val talk_to_editor(pawl_ctx *c, pawl_val text)
{
    return pawl_scope(c, "editor", talk, text, &(pawl_scope_opts){.thread_name = "editor"});
}

static pawl_val talk_by_name(pawl_ctx *c, pawl_val input)
{
    (void)input;
    pawl_say(c, PAWL_USER, "mine");
    pawl_fork(c, "both", talk_to_editor, json("['a', 'b']"), NULL);
    pawl_val other =
        pawl_scope(c, "critic", talk, pawl_str("x"), &(pawl_scope_opts){.thread_name = "critic"});
    pawl_val editor = talk_to_editor(c, pawl_str("c"));
    return pawl_list((const pawl_val[]){editor, other, contents(c)}, 3);
}

static void a_named_thread_goes_on_from_scope_to_scope_and_branches_take_turns(void **state)
{
    (void)state;
    assert_output(sweep_talk(talk_by_name, ECHO),
                  "[['a', 're:a', 'b', 're:b', 'c', 're:c'], ['x', 're:x'], ['mine']]");
}

static pawl_val queue_within(pawl_ctx *c, pawl_val text)
{
    pawl_say_after(c, PAWL_USER, pawl_as_str(text));
    return NULL;
}

static pawl_val remark(pawl_ctx *c, pawl_val arguments)
{
    pawl_say(c, PAWL_USER, "to itself");
    pawl_scope(c, "within", queue_within, pawl_get(arguments, "text"), NULL);
    pawl_sleep(c, pawl_get_int(arguments, "ms"));
    return contents(c);
}

static pawl_val talk_with_remarks(pawl_ctx *c, pawl_val input)
{
    (void)input;
    const pawl_tool_def tool = {"remark", .parameters = "{}", .workflow = remark};
    pawl_llm(c, "ask", &(pawl_llm_opts){.prompt = "go", .tools = &tool, .tool_count = 1});
    return contents(c);
}

static void a_tool_queues_messages_after_all_the_results_of_its_round(void **state)
{
    (void)state;
    assert_output(
        sweep_talk(talk_with_remarks,
                   "[{'user': '^go', 'call': [{'name': 'remark', 'arguments': {'text': 'p', 'ms': 9000}},"
                   "                          {'name': 'remark', 'arguments': {'text': 'q', 'ms': 0}}]},"
                   " {'say': 're:{{user}}'}]"),
        "['go', '', '[\\'to itself\\']', '[\\'to itself\\']', 'p', 'q', 're:q']");
}

static pawl_val one_more_turn(pawl_ctx *c, pawl_val n)
{
    if (pawl_as_int(n) == 3)
        return pawl_halt(c, NULL);
    if (pawl_as_int(n) == 0)
        talk(c, pawl_str("a"));
    pawl_sleep(c, 5000);
    return pawl_int(pawl_as_int(n) + 1);
}

static pawl_val talk_in_a_loop(pawl_ctx *c, pawl_val input)
{
    (void)input;
    pawl_loop(c, "turns", one_more_turn, pawl_int(0));
    return contents(c);
}

static void a_loop_keeps_what_iterations_long_gone_have_said(void **state)
{
    (void)state;
    assert_output(sweep_talk(talk_in_a_loop, ECHO), "['a', 're:a']");
}

static pawl_val say_nothing(pawl_ctx *c, pawl_val text)
{
    pawl_say(c, PAWL_USER, pawl_kind_of(text) == PAWL_NULL ? NULL : "\xff");
    return pawl_step(c, &WRITE, text);
}

static void a_message_that_is_no_text_fails_the_scope(void **state)
{
    (void)state;
    assert_error(run_main(host_for(say_nothing, NULL), NULL), "invalid");
    assert_status(run_main(host_for(say_nothing, NULL), pawl_int(1)), "failed");
    assert_string_equal(ledger(), "");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(each_request_continues_what_was_said),
        RIG_TEST(a_scope_shares_copies_or_starts_a_thread),
        RIG_TEST(a_named_thread_goes_on_from_scope_to_scope_and_branches_take_turns),
        RIG_TEST(a_tool_queues_messages_after_all_the_results_of_its_round),
        RIG_TEST(a_loop_keeps_what_iterations_long_gone_have_said),
        RIG_TEST(a_message_that_is_no_text_fails_the_scope),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
