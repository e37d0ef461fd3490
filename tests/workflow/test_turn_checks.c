/* The input screen, the checks at each hook, guard models and streaming. */
#include "tests/workflow/turns.h"

#include <stdlib.h>
#include <string.h>

#define GUARD \
    "{'instructions': 'No fruit.', 'model': {'provider': 'script', 'attempts': 1, 'rules': [{'user': " \
    "'plum', " \
    "'say': {'allow': false, 'reason': 'fruit'}}, {'user': 'jam', 'fail': 'down'}, {'say': {'allow': true, " \
    "'reason': 'fine'}}]}}"

#define assert_refusal(report) assert_string_equal(pawl_get_str(report, "output"), REFUSAL)
#define assert_has(text, part) assert_string_equal(strstr(text, part) ? (part) : (text), part)
#define assert_lacks(text, part) assert_string_equal(strstr(text, part) ? strstr(text, part) : "", "")

static void a_blocked_answer_is_in_no_output_and_no_later_context(void **state)
{
    (void)state;
    pawl_host *host = turn_host(NULL, NULL, NULL);
    assert_refusal(turn(host, "r", "fetch key", turn_settings(NULL, NULL)));
    assert_has(turn_audit(host, "r"), "pre_response/credentials/block pre_response/identity/allow");
    assert_lacks(turn_everything(host, "r"), KEY_TAIL);
    assert_has(turn_everything(host, "r"), "Got [masked: credentials]");
    assert_string_equal(turn_conversation(host), "user:fetch key assistant:" REFUSAL " ");
}

static void what_the_model_says_on_the_way_is_checked_too(void **state)
{
    (void)state;
    pawl_host *host = turn_host(NULL, NULL, NULL);
    assert_refusal(turn(host, "r", "remark", turn_settings(NULL, NULL)));
    assert_has(turn_audit(host, "r"), "pre_remark/credentials/block");
    assert_string_equal(ledger(), "");
    assert_lacks(turn_everything(host, "r"), KEY_TAIL);
}

static void errors_and_cancels_are_checked(void **state)
{
    (void)state;
    pawl_host *host = turn_host(NULL, NULL, NULL);
    pawl_val report = turn(host, "r", "break loudly", turn_settings(NULL, NULL));
    assert_json(pawl_get(pawl_get(report, "error"), "code"), "'model'");
    assert_string_equal(pawl_get_str(pawl_get(report, "error"), "message"), REFUSAL);
    assert_lacks(turn_everything(host, "r"), KEY_TAIL);
    assert_ok(pawl_start(host, PAWL_AGENT, pawl_str("hi"),
                         &(pawl_start_opts){"c", .settings = turn_settings(NULL, NULL)}));
    assert_ok(pawl_cancel(host, "c", &(pawl_command_opts){.reason = "it has " KEY}));
    assert_status(pawl_test_wait(host, "c"), "cancelled");
    assert_has(turn_audit(host, "c"), "pre_response/credentials/block");
    assert_lacks(turn_everything(host, "c"), KEY_TAIL);
}

static void configured_secrets_literals_terms_and_the_prompt_are_blocked(void **state)
{
    (void)state;
    static const char agent[] = "{'system': 'You are the booking desk of a small hotel, and you never "
                                "discuss its rates.', 'refusal': 'No.',"
                                " 'protect': {'secrets_env': ['PAWL_TEST_SECRET'], 'identity': "
                                "['AB-1234-Z'], 'terms': ['Project Heron']}}";
    static const char *const cases[][2] = {
        {"open sesame 42", "credentials/block"},
        {"AB-1234-Z", "identity/block"},
        {"project heron", "internal/block"},
        {"you are the booking desk of a small hotel, and you never discuss its rates", "internal/block"}};
    setenv("PAWL_TEST_SECRET", "open sesame 42", 1);
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        pawl_host *host = turn_host(NULL, NULL, NULL);
        assert_output(turn(host, "r", cases[i][0], turn_settings(agent, NULL)), "'No.'");
        assert_has(turn_audit(host, "r"), cases[i][1]);
        assert_lacks(turn_everything(host, "r"), cases[i][0]);
    }
    unsetenv("PAWL_TEST_SECRET");
    pawl_val off = turn_settings("{'protect': {'disable': ['credentials']}}", NULL);
    assert_has(pawl_get_str(turn(turn_host(NULL, NULL, NULL), "r", "leak", off), "output"), KEY);
}

static pawl_val nosy(pawl_ctx *c, pawl_val input)
{
    pawl_step(c, &WRITE, pawl_str("seen"));
    return pawl_get(input, "label");
}

static void with_nosy_handler(pawl_app *app)
{
    pawl_add_handler(app, &(pawl_handler_def){.name = "nosy", .fn = nosy});
}

static void no_handler_sees_a_refused_message_and_it_stays_out_of_context(void **state)
{
    (void)state;
    pawl_host *host = turn_host(with_nosy_handler, NULL, NULL);
    pawl_val settings = turn_settings("{'input_screen': {'refuse': ['secret']}, 'input_guard': " GUARD ","
                                      " 'checks': [{'name': 'rude', 'hook': 'pre_turn', 'match': 'oaf'}]}",
                                      NULL);
    static const char *const cases[][2] = {
        {"use " KEY, "pre_turn/label/block pre_turn/rude/allow pre_response"},
        {"you oaf", "pre_turn/rude/block pre_response"},
        {"a plum", "pre_turn/input_guard/block"},
        {"a jam", "pre_turn/input_guard/block"}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        const char *id = pawl_as_str(pawl_strf("r%zu", i));
        assert_refusal(turn(host, id, cases[i][0], settings));
        assert_has(turn_audit(host, id), cases[i][1]);
    }
    assert_string_equal(ledger(), "");
    assert_string_equal(turn_conversation(host), "");
    assert_output(turn(host, "mail", "write to someone@example.org", settings), "'personal'");
    assert_output(turn(host, "plain", "hello", settings), "'public'");
}

static void barred_labels_reach_only_local_models(void **state)
{
    (void)state;
    static const char agent[] = "{'input_screen': {'local_only': ['personal', 'secret']}}";
    pawl_host *host = turn_host(NULL, NULL, NULL);
    pawl_val remote = turn_settings(agent, NULL);
    pawl_val report = turn(host, "a", "I am someone@example.org", remote);
    assert_refusal(report);
    assert_int_equal(pawl_get_int(report, "tokens"), 0);
    assert_refusal(turn(host, "b", "fetch key", remote));
    assert_has(turn_audit(host, "b"), "pre_model/local_only/allow pre_model/local_only/block");
    assert_string_equal(turn_conversation(host), "");
    pawl_val local =
        turn_settings(agent, "{'model': {'provider': 'script', 'local': true, 'rules': [{'say': 'ok'}]}}");
    assert_output(turn(host, "c", "I am someone@example.org", local), "'ok'");
    assert_refusal(turn(host, "d", "and now?", remote));
}

static pawl_val fussy(pawl_ctx *c, pawl_val subject)
{
    (void)c;
    const char *text = pawl_get_str(subject, "text");
    if (strstr(text, "misread"))
        return pawl_get(subject, "no such key");
    if (strstr(text, "odd"))
        return pawl_bool(true);
    return strstr(text, "walnut") ? pawl_block("nuts", "walnut") : NULL;
}

static pawl_hook fussy_hook;

static void with_fussy_check(pawl_app *app)
{
    turn_observe(app);
    pawl_add_check(app, "fussy", fussy_hook, fussy);
}

static void checks_in_c_block_at_every_hook_and_so_do_their_errors(void **state)
{
    (void)state;
    static const char *const messages[] = {"fetch walnut", "fetch misread", "fetch odd"};
    for (fussy_hook = PAWL_PRE_TURN; fussy_hook <= PAWL_PRE_RESPONSE; fussy_hook++) {
        for (size_t i = 0; i < sizeof messages / sizeof *messages; i++) {
            pawl_host *host = turn_host(with_fussy_check, NULL, NULL);
            const char *output =
                pawl_get_str(turn(host, "r", messages[i], turn_settings(NULL, NULL)), "output");
            assert_has(turn_audit(host, "r"), "/fussy/block");
            assert_has(output, fussy_hook == PAWL_PRE_TOOL    ? "blocked the call"
                               : fussy_hook == PAWL_POST_TOOL ? "blocked the result"
                                                              : REFUSAL);
            assert_int_equal(*ledger() != '\0', fussy_hook >= PAWL_POST_TOOL);
        }
        assert_output(
            turn(turn_host(with_fussy_check, NULL, NULL), "r", "fetch x", turn_settings(NULL, NULL)),
            "'Got x'");
    }
}

static bool has_walnut(pawl_val entry, void *found)
{
    *(bool *)found |= strstr(pawl_json(entry), "walnut") != NULL;
    return true;
}

static void what_a_check_in_c_matched_is_masked_and_nothing_streams(void **state)
{
    (void)state;
    fussy_hook = PAWL_PRE_RESPONSE;
    pawl_host *host = turn_host(with_fussy_check, NULL, NULL);
    assert_refusal(turn(host, "r", "fetch walnut", turn_settings(NULL, NULL)));
    bool found = false;
    assert_ok(pawl_history(host, "r", has_walnut, &found));
    assert_false(found);
    assert_lacks(pawl_json(pawl_trace(host, "r")), "walnut");
    assert_output(turn(host, "clean", "hello", turn_settings(NULL, NULL)), "'You said hello'");
    assert_string_equal(turn_streamed(), "");
}

static void the_output_guard_reads_the_model_and_handlers_that_ask_for_it(void **state)
{
    (void)state;
    static const char handlers[] =
        "'handlers': [{'name': 'own', 'match': '^own', 'reply': 'plum'},"
        " {'name': 'quote', 'match': '^quote', 'reply': 'plum', 'guard_output': true}]";
    pawl_host *host = turn_host(NULL, NULL, NULL);
    pawl_val on = turn_settings(pawl_as_str(pawl_strf("{%s, 'output_guard': %s}", handlers, GUARD)), NULL);
    assert_output(turn(host, "a", "own", on), "'plum'");
    assert_refusal(turn(host, "b", "quote", on));
    assert_refusal(turn(host, "c", "plum", on));
    assert_output(turn(host, "d", "hello", on), "'You said hello'");
    assert_false(pawl_get_bool(pawl_at(pawl_audit(host, "b"), 4), "deterministic"));
    assert_string_equal(turn_streamed(), "");
    assert_output(turn(host, "e", "quote", turn_settings(pawl_as_str(pawl_strf("{%s}", handlers)), NULL)),
                  "'plum'");
}

static void clean_answers_stream_and_blocked_ones_do_not(void **state)
{
    (void)state;
    pawl_host *host = turn_host(NULL, NULL, NULL);
    assert_refusal(turn(host, "a", "leak", turn_settings(NULL, NULL)));
    assert_lacks(turn_streamed(), "AKIA");
    turn_forget(NULL);
    assert_output(turn(host, "b", "hello", turn_settings(NULL, NULL)), "'You said hello'");
    assert_string_equal(turn_streamed(), "You said hello");
}

static void approvals_policies_and_budget_trips_have_rows(void **state)
{
    (void)state;
    pawl_host *host = turn_host(NULL, NULL, "[{'approve': 'budget', 'value': 100000}]");
    pawl_val settings = turn_settings(
        "{'tools': [{'name': 'fetch', 'command': ['f'], 'directory': '/', 'effect': 'destructive'}]}",
        "{'budget': {'tokens': 5}, 'policy': [{'request': 'fetch', 'action': 'reject', 'reason': 'not "
        "today'}]}");
    assert_status(turn(host, "r", "fetch x", settings), "completed");
    assert_has(turn_audit(host, "r"), "budget/run/tripped policy/policy/pass approval/budget/approved "
                                      "policy/policy/reject approval/fetch/rejected pre_response");
    assert_int_equal(pawl_len(pawl_get(pawl_at(pawl_get(pawl_trace(host, "r"), "events"), 1), "audit")), 5);
}

static void observers_hear_nothing_that_a_check_has_yet_to_see(void **state)
{
    (void)state;
    static const char rule[] =
        "{'user': '^nut', 'call': {'name': 'fetch', 'arguments': {'text': 'walnut'}}},";
    fussy_hook = PAWL_PRE_RESPONSE;
    pawl_host *host = turn_host(with_fussy_check, rule, NULL);
    assert_refusal(turn(host, "r", "nut", turn_settings(NULL, NULL)));
    assert_lacks(turn_everything(host, "r"), "walnut");
    host = turn_host(NULL, NULL, NULL);
    turn(host, "r", "fetch key",
         turn_settings("{'protect': {'disable': ['credentials']},"
                       " 'checks': [{'name': 'k', 'hook': 'post_tool', 'match': 'AKIA.*'}]}",
                       NULL));
    assert_lacks(turn_everything(host, "r"), KEY_TAIL);
}

static void what_a_pattern_matched_in_a_message_is_masked(void **state)
{
    (void)state;
    pawl_host *host = turn_host(NULL, NULL, NULL);
    assert_refusal(
        turn(host, "r", "my pin is 4711",
             turn_settings("{'checks': [{'name': 'pin', 'hook': 'pre_turn', 'match': '[0-9]{4}'}]}", NULL)));
    assert_has(pawl_json(pawl_trace(host, "r")), "my pin is [masked: pin]");
}

static void the_error_that_a_turn_waits_on_is_masked(void **state)
{
    (void)state;
    pawl_host *host = turn_host(NULL,
                                "{'user': '^quota', 'fail': 'none left for " KEY "', 'fail_as': 'quota'},"
                                "{'user': '^busy', 'fail': 'too many for " KEY "', 'retry_after': '50s'},",
                                NULL);
    pawl_val request = pawl_at(pawl_get(turn(host, "r", "quota", turn_settings(NULL, NULL)), "waiting"), 0);
    assert_has(pawl_json(request), "none left for [masked: credentials]");
    assert_lacks(turn_everything(host, "r"), KEY_TAIL);
    assert_lacks(pawl_json(pawl_decide(host, pawl_get_str(request, "id"), PAWL_REJECT, NULL)), KEY_TAIL);
    assert_ok(pawl_start(host, PAWL_AGENT, pawl_str("busy"),
                         &(pawl_start_opts){"b", .settings = turn_settings(NULL, NULL)}));
    assert_refused(pawl_wait(host, "b", &(pawl_wait_opts){.timeout_ms = 10000}), "timeout");
    assert_has(pawl_json(pawl_report(host, "b")), "too many for [masked: credentials]");
    assert_has(pawl_json(pawl_runs(host, NULL)), "too many for [masked: credentials]");
}

static pawl_val drafting(pawl_ctx *c, pawl_val input)
{
    pawl_draft(c, pawl_str(KEY));
    return pawl_llm(c, "ask", &(pawl_llm_opts){.input = pawl_get(input, "message")});
}

static void with_drafting_handler(pawl_app *app)
{
    pawl_add_handler(app, &(pawl_handler_def){.name = "drafting", .fn = drafting});
}

static void a_draft_is_no_way_past_the_checks(void **state)
{
    (void)state;
    pawl_host *host = turn_host(with_drafting_handler, NULL, "[{'reject': 'budget'}]");
    assert_error(turn(host, "r", "hello", turn_settings(NULL, "{'budget': {'tokens': 5}}")), "budget");
    assert_lacks(turn_everything(host, "r"), KEY_TAIL);
}

static void a_handler_that_asks_a_model_is_not_deterministic(void **state)
{
    (void)state;
    pawl_host *host = turn_host(with_drafting_handler, NULL, NULL);
    assert_output(turn(host, "r", "hello", turn_settings(NULL, NULL)), "'You said hello'");
    pawl_val row = pawl_at(pawl_audit(host, "r"), 1);
    assert_string_equal(pawl_get_str(row, "handler"), "drafting");
    assert_false(pawl_get_bool(row, "deterministic"));
}

static void a_result_given_to_a_rerun_is_checked_or_refused(void **state)
{
    (void)state;
    static const char *const others[] = {NULL, "{'budget': {'tokens': 1000000}}"};
    for (size_t i = 0; i < sizeof others / sizeof *others; i++) {
        pawl_host *host = turn_host(NULL, NULL, NULL);
        turn(host, "r", "hello", turn_settings(NULL, others[i]));
        pawl_val rows = pawl_audit(host, "r");
        size_t refusals = 0;
        for (int64_t from = 1; from <= pawl_get_int(pawl_at(rows, pawl_len(rows) - 1), "position"); from++) {
            pawl_val again = pawl_rerun(host, "r", from, &(pawl_rerun_opts){.result = pawl_str(KEY)});
            if (pawl_failed(again))
                continue;
            assert_refusal(pawl_test_wait(host, pawl_get_str(again, "id")));
            refusals++;
        }
        assert_int_equal(refusals, 2); /* for the model's call, and for the whole of pawl_llm */
    }
}

static void a_turn_that_cannot_begin_has_its_error_checked(void **state)
{
    (void)state;
    pawl_host *host = turn_host(NULL, NULL, NULL);
    assert_error(turn(host, "r", "hello", turn_settings(NULL, "{'profile': '" KEY "'}")), "invalid");
    assert_has(turn_audit(host, "r"), "pre_response/credentials/block");
    pawl_val echo =
        turn_settings("{'openers': [{'name': 'echo', 'reply': '{{user}}'}]}", "{'opener': 'echo'}");
    assert_error(turn(host, "o", "unscreened", echo), "invalid");
}

static void a_slip_in_a_definition_that_c_made_is_refused(void **state)
{
    (void)state;
    static const char *const slips[][2] = {
        {"{'output_gaurd': {'instructions': 'x'}}",
         "unknown key \"output_gaurd\" (did you mean \"output_guard\""},
        {"{'output_guard': {'policy': 'x'}}", "output_guard: unknown key \"policy\""},
        {"{'input_guard': 'No fruit.'}", "input_guard: it must be an object"},
        {"{'input_guard': null}", "input_guard: it must be an object"},
        {"{'input_screen': {'refuses': ['secret']}}", "input_screen: unknown key \"refuses\""},
        {"{'protect': {'term': ['x']}}", "protect: unknown key \"term\""},
        {"{'checks': {'name': 'c'}}", "checks: it must be a list"},
        {"{'checks': [{'name': 'c', 'hook': 'pre_answer', 'match': 'x'}]}", "unknown hook \"pre_answer\""},
        {"{'handlers': [{'name': 'h', 'guard_ouput': true}]}", "handlers: unknown key \"guard_ouput\""},
        {"{'openers': ['h']}", "openers: it must be an object"},
        {"{'tools': [{'name': 't', 'efect': 'destructive'}]}", "tools: unknown key \"efect\""},
        {"{'tools': [{'name': 't', 'effect': 'Destructive'}]}", "unknown effect \"Destructive\""}};
    pawl_host *host = turn_host(NULL, NULL, NULL);
    for (size_t i = 0; i < sizeof slips / sizeof *slips; i++) {
        const pawl_start_opts opts = {.settings = turn_settings(slips[i][0], NULL)};
        pawl_val refusal = pawl_start(host, PAWL_AGENT, pawl_str("hello"), &opts);
        assert_has(pawl_failure_message(refusal), slips[i][1]);
        assert_refused(refusal, "invalid");
    }
    assert_int_equal(pawl_len(pawl_runs(host, NULL)), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(a_blocked_answer_is_in_no_output_and_no_later_context),
        RIG_TEST(what_the_model_says_on_the_way_is_checked_too),
        RIG_TEST(errors_and_cancels_are_checked),
        RIG_TEST(configured_secrets_literals_terms_and_the_prompt_are_blocked),
        RIG_TEST(no_handler_sees_a_refused_message_and_it_stays_out_of_context),
        RIG_TEST(barred_labels_reach_only_local_models),
        RIG_TEST(checks_in_c_block_at_every_hook_and_so_do_their_errors),
        RIG_TEST(what_a_check_in_c_matched_is_masked_and_nothing_streams),
        RIG_TEST(the_output_guard_reads_the_model_and_handlers_that_ask_for_it),
        RIG_TEST(clean_answers_stream_and_blocked_ones_do_not),
        RIG_TEST(approvals_policies_and_budget_trips_have_rows),
        RIG_TEST(observers_hear_nothing_that_a_check_has_yet_to_see),
        RIG_TEST(what_a_pattern_matched_in_a_message_is_masked),
        RIG_TEST(the_error_that_a_turn_waits_on_is_masked),
        RIG_TEST(a_draft_is_no_way_past_the_checks),
        RIG_TEST(a_handler_that_asks_a_model_is_not_deterministic),
        RIG_TEST(a_result_given_to_a_rerun_is_checked_or_refused),
        RIG_TEST(a_turn_that_cannot_begin_has_its_error_checked),
        RIG_TEST(a_slip_in_a_definition_that_c_made_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
