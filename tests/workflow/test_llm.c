/* pawl_llm: the tool loop, typed answers, its limits and its observers. */
#include "tests/workflow/past.h"

#include <string.h>

static const char NUMBER[] = "{\"type\": \"object\", \"properties\": {\"n\": {\"type\": \"integer\"}},"
                             " \"required\": [\"n\"], \"additionalProperties\": false}";

static pawl_val add_ten(pawl_ctx *c, pawl_val arguments)
{
    pawl_step(c, &WRITE, pawl_strf("before%" PRId64, pawl_get_int(arguments, "n")));
    pawl_sleep(c, 10000 - pawl_get_int(arguments, "n") * 1000);
    return pawl_int(pawl_get_int(arguments, "n") + pawl_as_int(pawl_local(c, "config")));
}

static pawl_val break_down(pawl_ctx *c, pawl_val arguments)
{
    (void)arguments;
    pawl_step(c, &WRITE_UNDOABLE, pawl_str("half"));
    return pawl_fail("broken", "it broke");
}

static pawl_llm_opts options; /* of the next test's call */

static pawl_val ask(pawl_ctx *c, pawl_val input)
{
    const pawl_tool_def tools[] = {
        {.step = &WRITE, .parameters = NUMBER},
        {"add", "Adds ten.", NUMBER, .workflow = add_ten, .config = pawl_int(10)},
        {"gated", "Asks first.", NUMBER, &WRITE_ONCE, .ask = true},
        {"poll", .step = &WRITE, .polling = true},
        {"break", .workflow = break_down},
    };
    pawl_llm_opts opts = options;
    opts.prompt = opts.prompt ? opts.prompt : "Go.";
    opts.input = input;
    opts.tools = tools;
    opts.tool_count = sizeof tools / sizeof *tools;
    return pawl_llm(c, "ask", &opts);
}

static pawl_val scripted(const char *rules)
{
    return pawl_object("rules", json(rules), NULL);
}

/* The model makes these calls, and then answers with their results. */
static pawl_val calling(const char *calls)
{
    return scripted(pawl_as_str(pawl_strf("[{'user': '.', 'call': %s}, {'say': '{{results}}'}]", calls)));
}

static pawl_val sweep_model(pawl_fn fn, pawl_val model, const char *answers, const char *effects)
{
    return sweep_with(setup_for(fn), NULL, effects,
                      &(pawl_sweep_opts){.test = {model, answers ? json(answers) : NULL}});
}

static pawl_host *host_asking(pawl_fn fn, pawl_val model)
{
    return host_for(fn, &(pawl_test_opts){model});
}

static void assert_contains(const char *text, const char *part)
{
    if (!strstr(text, part))
        fail_msg("\"%s\" is not in \"%s\"", part, text);
}

static void steps_and_workflows_are_tools(void **state)
{
    (void)state;
    pawl_val model = scripted("[{'user': '.', 'call': {'name': 'write', 'arguments': {'n': 1}}},"
                              " {'tool': 'write', 'call': {'name': 'add', 'arguments': '{{result}}'}},"
                              " {'say': 'It is {{result}}.'}]");
    assert_output(sweep_model(ask, model, NULL, "{\"n\":1} before1 "), "'It is 11.'");
}

static void calls_of_one_reply_run_side_by_side_and_answer_in_order(void **state)
{
    (void)state;
    pawl_val model =
        calling("[{'name': 'add', 'arguments': {'n': 1}}, {'name': 'add', 'arguments': {'n': 2}}]");
    pawl_val report = sweep_model(ask, model, NULL, "before1 before2 ");
    assert_output(report, "'11\\n12'");
    assert_int_equal(pawl_get_int(report, "updated") - pawl_get_int(report, "created"), 9000);
}

static void a_bad_call_goes_back_to_the_model_and_runs_nothing(void **state)
{
    (void)state;
    pawl_val model =
        calling("[{'name': 'write', 'arguments': {'n': 'one'}}, {'name': 'gated', 'arguments': {}},"
                " {'name': 'write', 'arguments': '{broken'}, {'name': 'wrote'}]");
    const char *results = pawl_get_str(sweep_model(ask, model, NULL, ""), "output");
    assert_contains(results, "Error (invalid): the arguments do not fit the tool");
    assert_contains(results, "Error (invalid): the arguments are not a JSON object");
    assert_contains(results, "Error (no_tool): there is no tool \"wrote\"; the tools are [\"write\",");
}

static void a_tool_that_fails_is_undone_and_the_model_is_told(void **state)
{
    (void)state;
    assert_output(sweep_model(ask, calling("{'name': 'break'}"), NULL, "half -half "),
                  "'Error (broken): it broke'");
}

/* Case A1 */
static void gated_calls_of_one_reply_are_decided_alone_in_any_order(void **state)
{
    (void)state;
    pawl_host *host = host_asking(ask, calling("[{'name': 'gated', 'arguments': {'n': 1}},"
                                               " {'name': 'gated', 'arguments': {'n': 2}},"
                                               " {'name': 'gated', 'arguments': {'n': 3}}]"));
    pawl_val waiting = pawl_get(run_main(host, NULL), "waiting");
    assert_json(each_member(waiting, "payload"), "[{'n': 1}, {'n': 2}, {'n': 3}]");
    assert_ok(pawl_decide(host, pawl_get_str(pawl_at(waiting, 2), "id"), PAWL_APPROVE, NULL));
    assert_ok(pawl_decide(host, pawl_get_str(pawl_at(waiting, 0), "id"), PAWL_REJECT,
                          &(pawl_command_opts){.by = "Al", .reason = "no"}));
    assert_status(pawl_test_wait(host, "r"), "waiting");
    assert_string_equal(ledger(), "{\"n\":3} ");
    assert_ok(pawl_test_crash(host, 1000, NULL));
    const char *results = pawl_get_str(decide_sole(host, "r", true, NULL), "output");
    assert_string_equal(results, "Error (rejected): \"gated\" was rejected by Al: no\n{\"n\":2}\n{\"n\":3}");
    assert_string_equal(ledger(), "{\"n\":3} {\"n\":2} ");
    assert_int_equal(pawl_len(past_calls(host, "r", "model")), 2);
}

static void edited_arguments_are_checked_used_and_on_record(void **state)
{
    (void)state;
    pawl_val model = calling("{'name': 'gated', 'arguments': {'n': 1000}}");
    sweep_model(ask, model, "[{'approve': 'gated', 'value': {'n': 10}}]", "{\"n\":10} ");
    pawl_host *host = host_asking(ask, model);
    run_main(host, NULL);
    const char *id = pawl_get_str(sole_request(host, "r"), "id");
    assert_refused(pawl_decide(host, id, PAWL_APPROVE, &(pawl_command_opts){.value = json("{'n': 'ten'}")}),
                   "invalid");
    decide_sole(host, "r", true, json("{'n': 10}"));
    pawl_val approval = pawl_at(past_calls(host, "r", "approval"), 0);
    assert_json(pawl_get(approval, "input"), "{'n': 1000}");
    assert_contains(pawl_json(pawl_get(approval, "notes")), "approved by test with {\\\"n\\\":10}");
    assert_json(each_member(past_calls(host, "r", "step"), "input"), "[{'n': 10}]");
}

static const char MENDS_ITS_ANSWER[] = "[{'user': 'not JSON', 'say': {'n': 'one'}},"
                                       " {'user': 'does not fit', 'say': '```json\\n{\\'n\\': 1}\\n```'},"
                                       " {'say': 'One, I think.'}]";

static void a_typed_answer_is_repaired_on_the_record(void **state)
{
    (void)state;
    options.schema = NUMBER;
    assert_output(sweep_model(ask, scripted(MENDS_ITS_ANSWER), NULL, ""), "{'n': 1}");
    pawl_host *host = host_asking(ask, scripted(MENDS_ITS_ANSWER));
    run_main(host, NULL);
    assert_int_equal(pawl_len(past_calls(host, "r", "model")), 3);
}

static void repairs_are_bounded(void **state)
{
    (void)state;
    const int64_t cases[][3] = {{0, 0, 3}, {-1, 0, 1}, {4, 0, 5}, {4, 2, 2}}; /* repairs, rounds: requests */
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        options = (pawl_llm_opts){.schema = NUMBER, .max_repairs = cases[i][0], .max_rounds = cases[i][1]};
        assert_error(sweep_model(ask, scripted("[{'say': 'no'}]"), NULL, ""), "bad_answer");
        pawl_host *host = host_asking(ask, scripted("[{'say': 'no'}]"));
        assert_json(pawl_get(pawl_get(run_main(host, NULL), "error"), "data"), "'no'");
        assert_int_equal(pawl_len(past_calls(host, "r", "model")), cases[i][2]);
    }
}

static pawl_val ask_each(pawl_ctx *c, pawl_val items)
{
    return pawl_fork(c, "each", ask, items, NULL);
}

static pawl_val ask_each_in_a_budget(pawl_ctx *c, pawl_val input)
{
    (void)input;
    return pawl_budget(c, "all", ask_each, json("['a', 'b']"), &(pawl_budget_opts){.tokens = 1000000});
}

static void typed_answers_work_inside_forks_and_budgets(void **state)
{
    (void)state;
    options.schema = NUMBER;
    assert_output(sweep_model(ask_each_in_a_budget, scripted(MENDS_ITS_ANSWER), NULL, ""),
                  "[{'n': 1}, {'n': 1}]");
}

static pawl_val roles_of_thread(pawl_ctx *c, pawl_val input)
{
    (void)input;
    pawl_val roles = each_member(pawl_messages(c), "role");
    return pawl_step(c, &WRITE, roles);
}

static pawl_val ask_then_write_the_thread(pawl_ctx *c, pawl_val input)
{
    pawl_val answer = ask(c, input);
    pawl_scope(c, "roles", roles_of_thread, NULL, &(pawl_scope_opts){.always = true});
    return answer;
}

static void the_last_round_runs_no_tool_but_answers_its_calls(void **state)
{
    (void)state;
    options.max_rounds = 2;
    assert_error(sweep_model(ask_then_write_the_thread, scripted("[{'call': {'name': 'poll'}}]"), NULL,
                             "{} [\"user\",\"assistant\",\"tool\",\"assistant\",\"tool\"] "),
                 "max_rounds");
}

/* Case M6 */
static void a_model_that_repeats_a_call_is_stopped_unless_the_tool_polls(void **state)
{
    (void)state;
    pawl_val model = scripted("[{'call': {'name': 'write', 'arguments': {'n': 1}}}]");
    assert_error(sweep_model(ask, model, NULL, NULL), "repeating");
    pawl_host *host = host_asking(ask, model);
    assert_contains(pawl_json(run_main(host, NULL)), "called \\\"write\\\" the same way 5 times");
    assert_int_equal(pawl_len(past_calls(host, "r", "step")), 4);

    host = host_asking(ask, scripted("[{'call': {'name': 'poll'}}]"));
    assert_error(run_main(host, NULL), "max_rounds");
    assert_int_equal(pawl_len(past_calls(host, "r", "model")), 25);
}

static void a_cancel_leaves_every_call_with_a_result(void **state)
{
    (void)state;
    pawl_val model =
        calling("[{'name': 'write', 'arguments': {'n': 1}}, {'name': 'gated', 'arguments': {'n': 2}},"
                " {'name': 'add', 'arguments': {'n': 3}}]");
    assert_status(sweep_model(ask_then_write_the_thread, model, "[{'cancel': 'gated'}]",
                              "{\"n\":1} before3 [\"user\",\"assistant\",\"tool\",\"tool\",\"tool\"] "),
                  "cancelled");
}

static void a_cancel_in_mid_request_asks_the_model_no_more(void **state)
{
    (void)state;
    pawl_host *host = host_asking(ask_then_write_the_thread, scripted("[{'say': 'late', 'delay': '1m'}]"));
    int64_t start_ms = pawl_test_now(host);
    assert_ok(pawl_start(host, "main", NULL, &(pawl_start_opts){.id = "r"}));
    pawl_test_advance(host, 1000);
    assert_ok(pawl_cancel(host, "r", &(pawl_command_opts){.reason = "enough"}));
    assert_status(pawl_test_wait(host, "r"), "cancelled");
    assert_int_equal(pawl_test_now(host), start_ms + 1000);
    assert_string_equal(ledger(), "[\"user\"] ");
}

static void a_failed_request_is_tried_again_and_a_final_one_fails(void **state)
{
    (void)state;
    assert_output(sweep_model(ask, scripted("[{'attempt': 1, 'fail': 'busy'}, {'say': 'hi'}]"), NULL, ""),
                  "'hi'");
    assert_error(sweep_model(ask, scripted("[{'fail': 'no', 'fail_as': 'final'}]"), NULL, ""), "model");
}

static void mistaken_options_fail_before_any_request(void **state)
{
    (void)state;
    options.schema = "{\"type\": \"int\"}";
    pawl_host *host = host_asking(ask, scripted("[{'say': 'hi'}]"));
    assert_error(run_main(host, NULL), "invalid");
    assert_int_equal(pawl_len(past_calls(host, "r", "model")), 0);
}

static void note_event(const pawl_event *event, void *data)
{
    (void)data;
    static const char *const names[] = {
        [PAWL_EVENT_MODEL_STARTED] = "model+", [PAWL_EVENT_MODEL_ENDED] = "model-",
        [PAWL_EVENT_TOOL_STARTED] = "tool+",   [PAWL_EVENT_TOOL_ENDED] = "tool-",
        [PAWL_EVENT_RETRYING] = "retry",       [PAWL_EVENT_DELTA] = "chunk",
        [PAWL_EVENT_WARNING] = "warning"};
    if ((size_t)event->kind < sizeof names / sizeof *names && names[event->kind])
        ledger_add(names[event->kind]);
}

static void observed(pawl_app *app)
{
    setup_for(ask)(app);
    pawl_observe(app, note_event, NULL);
}

static void observers_hear_models_and_tools_once_across_a_restart(void **state)
{
    (void)state;
    pawl_val model =
        scripted("[{'user': '.', 'attempt': 1, 'fail': 'busy'},"
                 " {'user': '.', 'call': {'name': 'gated', 'arguments': {'n': 1}}}, {'say': 'ok'}]");
    pawl_host *host = host_with(observed, &(pawl_test_opts){model});
    run_main(host, NULL);
    assert_string_equal(ledger(), "model+ retry model+ model- tool+ ");
    ledger_reset(NULL);
    assert_ok(pawl_test_crash(host, 0, NULL));
    assert_output(decide_sole(host, "r", true, NULL), "'ok'");
    assert_ok(pawl_replay(host, "r"));
    assert_string_equal(ledger(), "{\"n\":1} tool- model+ chunk model- ");
}

static void a_changed_prompt_warns_and_does_not_diverge(void **state)
{
    (void)state;
    pawl_host *host =
        host_with(observed, &(pawl_test_opts){calling("{'name': 'gated', 'arguments': {'n': 1}}")});
    run_main(host, NULL);
    ledger_reset(NULL);
    options = (pawl_llm_opts){.system = "Be brief.", .prompt = "Go on."};
    assert_ok(pawl_test_crash(host, 0, NULL));
    assert_contains(pawl_json(pawl_get(pawl_replay(host, "r"), "warnings")), "has changed");
    assert_status(decide_sole(host, "r", true, NULL), "completed");
    assert_string_equal(ledger(), "warning {\"n\":1} tool- model+ chunk model- ");
}

static int begin(void **state)
{
    options = (pawl_llm_opts){0};
    return rig_begin(state);
}

#define LLM_TEST(fn) cmocka_unit_test_setup_teardown(fn, begin, rig_end)

int main(void)
{
    const struct CMUnitTest tests[] = {
        LLM_TEST(steps_and_workflows_are_tools),
        LLM_TEST(calls_of_one_reply_run_side_by_side_and_answer_in_order),
        LLM_TEST(a_bad_call_goes_back_to_the_model_and_runs_nothing),
        LLM_TEST(a_tool_that_fails_is_undone_and_the_model_is_told),
        LLM_TEST(gated_calls_of_one_reply_are_decided_alone_in_any_order),
        LLM_TEST(edited_arguments_are_checked_used_and_on_record),
        LLM_TEST(a_typed_answer_is_repaired_on_the_record),
        LLM_TEST(repairs_are_bounded),
        LLM_TEST(typed_answers_work_inside_forks_and_budgets),
        LLM_TEST(the_last_round_runs_no_tool_but_answers_its_calls),
        LLM_TEST(a_model_that_repeats_a_call_is_stopped_unless_the_tool_polls),
        LLM_TEST(a_cancel_leaves_every_call_with_a_result),
        LLM_TEST(a_cancel_in_mid_request_asks_the_model_no_more),
        LLM_TEST(a_failed_request_is_tried_again_and_a_final_one_fails),
        LLM_TEST(mistaken_options_fail_before_any_request),
        LLM_TEST(observers_hear_models_and_tools_once_across_a_restart),
        LLM_TEST(a_changed_prompt_warns_and_does_not_diverge),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
