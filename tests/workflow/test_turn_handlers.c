/* Deterministic handlers and openers. */
#include "sdk/agent/turn/pipeline.h"
#include "tests/workflow/turns.h"

#include <string.h>

#define RESPONSE_ROWS \
    "pre_response/credentials/allow pre_response/identity/allow pre_response/internal/allow "
#define HOURS \
    "{'name': 'hours', 'match': '(?i)open on (?<day>\\\\w+)', 'reply': '9 to 5 on {{day}}', 'trace': " \
    "'opening hours', 'metadata': {'day': '{{day}}'}}"

static pawl_val first(pawl_ctx *c, pawl_val input)
{
    const char *message = pawl_get_str(input, "message");
    if (strcmp(message, "act then fail") == 0) {
        pawl_step(c, &WRITE_UNDOABLE, pawl_str("acted"));
        return pawl_fail("broken", "it broke");
    }
    if (strcmp(message, "ask") == 0)
        return pawl_approve(c, "may", pawl_str("allowed"), NULL);
    if (strcmp(message, "number") == 0)
        return pawl_int(5);
    return strstr(message, "open") ? pawl_reply(pawl_str("first"), pawl_get(input, "label")) : NULL;
}

static pawl_val second(pawl_ctx *c, pawl_val input)
{
    (void)c;
    return strstr(pawl_get_str(input, "message"), "open") ? pawl_str("second") : NULL;
}

static pawl_val silent(pawl_ctx *c, pawl_val input)
{
    (void)c, (void)input;
    return NULL;
}

static void setup(pawl_app *app)
{
    pawl_add_step(app, &ERASE);
    pawl_add_handler(app, &(pawl_handler_def){.name = "first", .fn = first});
    pawl_add_handler(app, &(pawl_handler_def){.name = "second", .fn = second});
    pawl_add_handler(app, &(pawl_handler_def){.name = "silent", .fn = silent, .opener = true});
}

static void a_handler_answers_with_no_model_and_is_on_record(void **state)
{
    (void)state;
    pawl_host *host = turn_host(NULL, NULL, NULL);
    pawl_val report = turn(host, "r", "Open on Monday?", turn_settings("{'handlers': [" HOURS "]}", NULL));
    assert_output(report, "'9 to 5 on Monday'");
    assert_int_equal(pawl_get_int(report, "tokens"), 0);
    assert_string_equal(turn_audit(host, "r"), "pre_turn/label/allow " RESPONSE_ROWS);
    pawl_val row = pawl_at(pawl_audit(host, "r"), 1);
    assert_true(pawl_get_bool(row, "deterministic"));
    assert_string_equal(pawl_get_str(row, "handler"), "hours");
    pawl_val events = pawl_get(pawl_trace(host, "r"), "events");
    static const char *const names[] = {"turn.start", "handler.end", "guard.end", "turn.end"};
    static const size_t rows[] = {1, 0, 3, 0};
    assert_int_equal(pawl_len(events), 4);
    for (size_t i = 0; i < 4; i++) {
        assert_string_equal(pawl_get_str(pawl_at(events, i), "event"), names[i]);
        assert_int_equal(pawl_len(pawl_get(pawl_at(events, i), "audit")), rows[i]);
    }
    assert_string_equal(pawl_get_str(pawl_at(events, 1), "trace"), "opening hours");
    assert_json(pawl_get(pawl_at(events, 1), "metadata"), "{'day': 'Monday'}");
    assert_string_equal(turn_conversation(host), "user:Open on Monday? assistant:9 to 5 on Monday ");
}

static void a_turn_that_no_handler_claims_goes_to_the_model(void **state)
{
    (void)state;
    pawl_host *host = turn_host(setup, NULL, NULL);
    assert_output(turn(host, "r", "hello", turn_settings("{'handlers': [" HOURS "]}", NULL)),
                  "'You said hello'");
    pawl_val row = pawl_at(pawl_audit(host, "r"), 1);
    assert_false(pawl_get_bool(row, "deterministic"));
    assert_int_equal(pawl_kind_of(pawl_get(row, "handler")), PAWL_NULL);
}

static void the_order_is_file_then_c_then_intercept_order_then_profile(void **state)
{
    (void)state;
    static const struct {
        const char *agent, *others, *output;
    } cases[] = {
        {"{'handlers': [" HOURS "]}", NULL, "'9 to 5 on x'"},
        {"{}", NULL, "'first'"},
        {"{'handlers': [" HOURS "], 'intercept_order': ['second']}", NULL, "'second'"},
        {"{'handlers': [{'name': 'first', 'enabled': false}], 'intercept_order': ['first']}", NULL,
         "'second'"},
        {"{'handlers': [" HOURS
         "], 'intercept_order': ['second'], 'profiles': {'p': {'intercept_order': ['first']}}}",
         "{'profile': 'p'}", "'first'"},
        {"{'handlers': [{'name': 'first', 'enabled': false}], 'profiles': {'p': {'enable': ['first']}}}",
         "{'profile': 'p'}", "'first'"},
        {"{'profiles': {'p': {'disable': ['first', 'second']}}}", "{'profile': 'p'}", "'You said open on x'"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        assert_output(turn(turn_host(setup, NULL, NULL), "r", "open on x",
                           turn_settings(cases[i].agent, cases[i].others)),
                      cases[i].output);
}

static void the_resolved_order_says_where_each_came_from(void **state)
{
    (void)state;
    pawl_host *host = turn_host(setup, NULL, NULL);
    pawl_val pipeline =
        pipeline_of(host, turn_settings("{'handlers': [" HOURS "], 'intercept_order': ['second']}", NULL));
    pawl_val handlers = pawl_get(pipeline, "handlers");
    assert_string_equal(pawl_get_str(pawl_at(handlers, 0), "moved_by"), "intercept_order");
    assert_string_equal(pawl_get_str(pawl_at(handlers, 1), "origin"), "file");
    assert_string_equal(pawl_get_str(pawl_at(handlers, 2), "origin"), "program");
    assert_string_equal(
        pawl_failure_message(pipeline_of(host, turn_settings("{'intercept_order': ['secnod']}", NULL))),
        "intercept_order names the handler \"secnod\", but there is none (did you mean \"second\"?)");
    assert_refused(pipeline_of(host, turn_settings(NULL, "{'profile': 'none'}")), "invalid");
}

static void a_handler_that_fails_after_an_effect_fails_the_turn(void **state)
{
    (void)state;
    pawl_host *host = turn_host(setup, NULL, NULL);
    pawl_val report = turn(host, "r", "act then fail", turn_settings(NULL, NULL));
    assert_error(report, "broken");
    assert_int_equal(pawl_get_int(report, "tokens"), 0);
    assert_string_equal(ledger(), "acted -acted ");
    assert_string_equal(turn_audit(host, "r"), "pre_turn/label/allow " RESPONSE_ROWS);
    assert_string_equal(turn_conversation(host), "");
    assert_error(turn(host, "n", "number", turn_settings(NULL, NULL)), "handler");
}

static void a_turn_waits_for_the_program_that_has_its_handler(void **state)
{
    (void)state;
    pawl_host *host = turn_host(setup, NULL, NULL);
    pawl_val request = pawl_at(pawl_get(turn(host, "r", "ask", turn_settings(NULL, NULL)), "waiting"), 0);
    assert_ok(pawl_decide(host, pawl_get_str(request, "id"), PAWL_APPROVE, &(pawl_command_opts){.by = "me"}));
    assert_ok(pawl_test_crash(host, 0, turn_observe));
    assert_status(pawl_test_wait(host, "r"), "diverged");
    assert_ok(pawl_test_crash(host, 0, setup));
    assert_output(pawl_test_wait(host, "r"), "'allowed'");
    assert_string_equal(turn_audit(host, "r"), "pre_turn/label/allow approval/may/approved " RESPONSE_ROWS);
}

static void a_handler_in_the_file_calls_a_tool_through_its_checks(void **state)
{
    (void)state;
    pawl_host *host = turn_host(NULL, NULL, NULL);
    pawl_val settings = turn_settings(
        "{'handlers': [{'name': 'get', 'match': '^get (.*)', 'tool': 'fetch', 'arguments': {'text': '{{1}}'},"
        " 'reply': '{{1}} is {{result}}'}], 'checks': [{'name': 'no_x', 'hook': 'pre_tool', 'match': "
        "'xxx'}]}",
        NULL);
    assert_output(turn(host, "a", "get this", settings), "'this is this'");
    assert_error(turn(host, "b", "get xxx", settings), "blocked");
    assert_string_equal(ledger(), "this ");
    assert_string_equal(pawl_get_str(turn(host, "c", "get key", settings), "output"), REFUSAL);
    assert_null(strstr(turn_everything(host, "c"), KEY_TAIL));
}

static void an_opener_skips_the_input_screen_and_nothing_else(void **state)
{
    (void)state;
    static const char agent[] =
        "{'openers': [{'name': 'welcome', 'reply': 'Hello.'}, {'name': 'bad', 'reply': '" KEY "'}]}";
    pawl_host *host = turn_host(setup, NULL, NULL);
    assert_output(turn(host, "a", NULL, turn_settings(agent, "{'opener': 'welcome'}")), "'Hello.'");
    assert_string_equal(turn_audit(host, "a"), RESPONSE_ROWS);
    assert_string_equal(turn_conversation(host), "user:Begin. assistant:Hello. ");
    assert_string_equal(
        pawl_get_str(turn(host, "b", NULL, turn_settings(agent, "{'opener': 'bad'}")), "output"), REFUSAL);
    assert_error(turn(host, "c", NULL, turn_settings(agent, "{'opener': 'silent'}")), "opener");
    assert_error(turn(host, "d", NULL, turn_settings(agent, "{'opener': 'first'}")), "invalid");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(a_handler_answers_with_no_model_and_is_on_record),
        RIG_TEST(a_turn_that_no_handler_claims_goes_to_the_model),
        RIG_TEST(the_order_is_file_then_c_then_intercept_order_then_profile),
        RIG_TEST(the_resolved_order_says_where_each_came_from),
        RIG_TEST(a_handler_that_fails_after_an_effect_fails_the_turn),
        RIG_TEST(a_turn_waits_for_the_program_that_has_its_handler),
        RIG_TEST(a_handler_in_the_file_calls_a_tool_through_its_checks),
        RIG_TEST(an_opener_skips_the_input_screen_and_nothing_else),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
