/* Custom clients on the test kit, and with them fallbacks and trimming at every position of a crash. */
#include "tests/workflow/past.h"
#include "tests/workflow/turns.h"

#include <string.h>

static const char NUMBER[] = "{\"type\": \"object\", \"properties\": {\"n\": {\"type\": \"integer\"}},"
                             " \"required\": [\"n\"], \"additionalProperties\": false}";

static bool is(pawl_val object, const char *key, const char *text)
{
    return pawl_has(object, key) && pawl_equal(pawl_get(object, key), pawl_str(text));
}

static pawl_val fail_as(pawl_io *io, pawl_val act)
{
    pawl_val failure = pawl_fail("oops", "%s", pawl_get_str(act, "fail"));
    if (is(act, "fail", "quota") || is(act, "fail", "key"))
        return pawl_model_error(io, is(act, "fail", "key") ? PAWL_KEY_REFUSED : PAWL_QUOTA_SPENT, failure);
    if (is(act, "fail", "later"))
        return pawl_retry_after(io, 30000, failure);
    return is(act, "fail", "final") ? pawl_give_up(io, failure) : failure;
}

/* Writes its model's name to the ledger, and does what its options say:
 * {"stream"?: text, "elapse"?, "fail"?: how, "until"?: the attempt that does not, "then"?: its result}. */
static pawl_val actor(pawl_io *io, pawl_val request)
{
    pawl_val act = pawl_get(pawl_get(request, "model"), "options");
    ledger_add(pawl_get_str(pawl_get(request, "model"), "name"));
    for (const char *byte = pawl_has(act, "stream") ? pawl_get_str(act, "stream") : ""; *byte; byte++)
        pawl_model_stream(io, byte, 1);
    if (pawl_has(act, "elapse"))
        pawl_test_elapse(io, pawl_get_int(act, "elapse"));
    bool spared =
        pawl_has(act, "until") && pawl_get_int(pawl_current(), "attempt") >= pawl_get_int(act, "until");
    if (pawl_has(act, "fail") && !spared)
        return fail_as(io, act);
    return pawl_has(act, "then") ? pawl_get(act, "then") : NULL;
}

/* Takes 3,000 bytes. It calls "page" for pages 1 to 5, gives an answer that misfits, and when that is sent
 * back, 1 if it can still see the question. */
static pawl_val reader(pawl_io *io, pawl_val request)
{
    pawl_val messages = pawl_get(request, "messages");
    const char *all = pawl_json(messages);
    if (strlen(all) > 3000)
        return pawl_model_error(io, PAWL_CONTEXT_FULL, pawl_fail("full", "too long"));
    pawl_model_usage(io, &(pawl_usage){.input = 5, .output = 1, .cache_read = 10});
    pawl_val last = pawl_at(messages, pawl_len(messages) - 1);
    if (strstr(all, "does not fit the schema"))
        return pawl_strf("{\"n\": %d}", strstr(all, "The question.") != NULL);
    int page = is(last, "role", "tool") ? pawl_get_str(last, "content")[0] - '0' : 0;
    if (page == 5)
        return pawl_strf("%1500s", "no JSON");
    return pawl_object(
        "calls", json(pawl_as_str(pawl_strf("{'name': 'page', 'arguments': {'n': %d}}", page + 1))), NULL);
}

static pawl_val read_page(pawl_ctx *c, pawl_val arguments)
{
    pawl_step(c, &WRITE, pawl_get(arguments, "n"));
    return pawl_strf("%-900" PRId64, pawl_get_int(arguments, "n"));
}

static pawl_val note_model(pawl_ctx *c, pawl_val model)
{
    return pawl_step(c, &WRITE, pawl_strf("?%s", pawl_get_str(model, "name")));
}

static pawl_val ask(pawl_ctx *c, pawl_val model)
{
    return pawl_llm(c, "ask", &(pawl_llm_opts){.prompt = "Go.", .model = model});
}

static pawl_val ask_with_hook(pawl_ctx *c, pawl_val model)
{
    return pawl_llm(c, "ask",
                    &(pawl_llm_opts){.prompt = "Go.", .model = model, .before_request = note_model});
}

static pawl_val study(pawl_ctx *c, pawl_val model)
{
    const pawl_tool_def tool = {"page", .parameters = NUMBER, .workflow = read_page};
    pawl_say(c, PAWL_USER, "The question.");
    pawl_val answer = pawl_llm(
        c, "study", &(pawl_llm_opts){.schema = NUMBER, .tools = &tool, .tool_count = 1, .model = model});
    return pawl_object("answer", answer, "messages", pawl_int((int64_t)pawl_len(pawl_messages(c))), NULL);
}

static pawl_fn workflow;

static void setup(pawl_app *app)
{
    pawl_add_workflow(app, "main", workflow);
    pawl_add_model_client(app, "actor", actor);
    pawl_add_model_client(app, "reader", reader);
    turn_observe(app);
}

static pawl_val acting(const char *name, const char *act, pawl_val fallback)
{
    pawl_val model =
        json("{'provider': 'custom', 'client': 'actor', 'attempts': 2, 'price': {'input': 1, 'output': 1}}");
    return pawl_with(pawl_with(pawl_with(model, "name", pawl_str(name)), "options", json(act)), "fallback",
                     fallback);
}

static pawl_host *host_of(pawl_fn fn, const char *answers)
{
    workflow = fn;
    turn_forget(NULL);
    return host_with(setup, &(pawl_test_opts){.answers = answers ? json(answers) : NULL});
}

static pawl_val sweep_of(pawl_fn fn, pawl_val model, const char *effects)
{
    workflow = fn;
    return sweep_with(setup, model, effects, NULL);
}

static const char *error_of(pawl_val report)
{
    assert_status(report, "failed");
    return pawl_get_str(pawl_get(report, "error"), "message");
}

static void observers_hear_just_the_text_that_is_recorded(void **state)
{
    (void)state;
    static const char *const ACTS[] = {"{'stream': 'a€😀'}", "{'then': 'a€😀'}",
                                       "{'stream': 'a€', 'then': 'a€😀'}",
                                       "{'stream': 'a€😀', 'then': {'calls': [], 'finish': 'stop'}}"};
    for (size_t i = 0; i < sizeof ACTS / sizeof *ACTS; i++) {
        assert_output(run_main(host_of(ask, NULL), acting("a", ACTS[i], NULL)), "'a€😀'");
        assert_string_equal(turn_streamed(), "a€😀");
    }
}

static void b4_a_failed_attempt_is_taken_back_and_paid_for(void **state)
{
    (void)state;
    pawl_val once = run_main(host_of(ask, NULL), acting("a", "{'stream': 'half'}", NULL));
    pawl_val twice =
        run_main(host_of(ask, NULL), acting("a", "{'stream': 'half', 'fail': 'later', 'until': 2}", NULL));
    assert_output(twice, "'half'");
    assert_string_equal(turn_streamed(), "half|half");
    assert_true(pawl_get_int(twice, "cost") > pawl_get_int(once, "cost") * 3 / 2);
    assert_int_equal(pawl_get_int(twice, "updated") - pawl_get_int(twice, "created"), 30000);
}

static void a_reply_of_the_wrong_shape_fails_at_once_and_says_why(void **state)
{
    (void)state;
    static const char *const CASES[][2] = {
        {"{'then': 7}", "expected an object"},
        {"{'then': {'contnet': 'x'}}", "did you mean \"content\""},
        {"{'then': {'calls': [{'arguments': {}}]}}", "calls[0]: \"name\" is missing"},
        {"{'stream': 'one', 'then': 'two'}", "does not begin with what was streamed"},
        {"{'fail': 'final'}", "the model client \"actor\": final"},
    };
    for (size_t i = 0; i < sizeof CASES / sizeof *CASES; i++) {
        pawl_val model = acting("a", CASES[i][0], acting("b", "{'then': 'unused'}", NULL));
        assert_non_null(strstr(error_of(run_main(host_of(ask, NULL), model)), CASES[i][1]));
        assert_string_equal(ledger(), "a ");
    }
    assert_error(run_main(host_of(ask, NULL), acting("a", "{'then': {'finish': 'refusal'}}", NULL)),
                 "refusal");
}

static void a_cancel_does_not_wait_for_the_client_or_try_its_fallback(void **state)
{
    (void)state;
    pawl_host *host = host_of(ask, NULL);
    int64_t start_ms = pawl_test_now(host);
    pawl_val model = acting("a", "{'elapse': 60000, 'fail': 'quota'}", acting("b", "{}", NULL));
    assert_ok(pawl_start(host, "main", model, &(pawl_start_opts){.id = "r"}));
    pawl_test_advance(host, 1000);
    assert_ok(pawl_cancel(host, "r", &(pawl_command_opts){.reason = "enough"}));
    assert_status(pawl_test_wait(host, "r"), "cancelled");
    assert_int_equal(pawl_test_now(host), start_ms + 1000);
    assert_string_equal(ledger(), "a ");
}

static void each_fallback_is_tried_in_order_after_the_hook(void **state)
{
    (void)state;
    pawl_val model =
        acting("a", "{'fail': 'busy'}", acting("b", "{'fail': 'key'}", acting("c", "{'then': 'hi'}", NULL)));
    assert_output(sweep_of(ask_with_hook, model, "?a a ?b b ?c c "), "'hi'");
}

static void the_last_model_fails_or_waits_as_one_without_fallbacks_does(void **state)
{
    (void)state;
    assert_error(
        sweep_of(ask, acting("a", "{'fail': 'quota'}", acting("b", "{'fail': 'busy'}", NULL)), "a b "),
        "model");
    pawl_val model =
        acting("a", "{'fail': 'busy'}", acting("b", "{'fail': 'quota', 'until': 2, 'then': 'hi'}", NULL));
    assert_output(run_main(host_of(ask, "[{'approve': 'b'}]"), model), "'hi'");
    assert_string_equal(ledger(), "a a b b ");
}

static void a_cost_budget_refuses_a_fallback_with_no_price_before_any_request(void **state)
{
    (void)state;
    pawl_host *host = host_of(ask, NULL);
    pawl_val model = acting("a", "{}", pawl_with(acting("b", "{}", NULL), "price", NULL));
    assert_ok(pawl_start(host, "main", model,
                         &(pawl_start_opts){.id = "r", .settings = json("{'budget': {'cost': 1000000}}")}));
    assert_non_null(strstr(error_of(pawl_test_wait(host, "r")), "\"a\" or its fallback has no price"));
    assert_string_equal(ledger(), "");
}

static void text_for_local_models_does_not_fall_back_to_another(void **state)
{
    (void)state;
    pawl_val settings = turn_settings("{'input_screen': {'local_only': ['secret']}}", NULL);
    for (int local = 0; local < 2; local++) {
        pawl_val spare = pawl_with(acting("b", "{'then': 'hi'}", NULL), "local", pawl_bool(local));
        pawl_val model = pawl_with(acting("a", "{'fail': 'quota'}", spare), "local", pawl_bool(true));
        pawl_val report = turn(host_of(ask, NULL), "r", "Mine is " KEY, pawl_with(settings, "model", model));
        assert_string_equal(pawl_get_str(report, "output"), local ? "hi" : REFUSAL);
        assert_string_equal(ledger(), local ? "a b " : "a ");
    }
}

static void m7_a_fallback_with_a_small_window_keeps_the_question_through_a_repair(void **state)
{
    (void)state;
    pawl_val small = json(
        "{'provider': 'custom', 'client': 'reader', 'price': {'input': 2, 'output': 10, 'cache_read': 1}}");
    pawl_val report = sweep_of(study, acting("a", "{'fail': 'quota'}", small), "a 1 2 3 4 5 ");
    assert_output(report, "{'answer': {'n': 1}, 'messages': 14}");
    assert_int_equal(pawl_get_int(report, "cost"), 7 * (5 * 2 + 10 + 10));
}

static pawl_val streams_from_a_step(pawl_io *io, pawl_val input)
{
    pawl_model_stream(io, "x", 1);
    return input;
}

static pawl_val misuses(pawl_ctx *c, pawl_val input)
{
    static const pawl_step_def step = {"step", streams_from_a_step};
    return pawl_step(c, &step, input);
}

static void adds_twice(pawl_app *app)
{
    pawl_add_model_client(app, "one", actor);
    pawl_add_model_client(app, "one", reader);
}

static void misuse_is_refused_by_name(void **state)
{
    (void)state;
    assert_string_equal(error_of(run_main(host_of(misuses, NULL), NULL)),
                        "pawl_model_stream belongs in a model client");
    pawl_frame *frame = pawl_frame_open();
    assert_null(pawl_test_open(adds_twice, NULL));
    assert_non_null(
        strstr(pawl_failure_message(pawl_error()), "two model clients are registered as \"one\""));
    pawl_frame_close(frame);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(observers_hear_just_the_text_that_is_recorded),
        RIG_TEST(b4_a_failed_attempt_is_taken_back_and_paid_for),
        RIG_TEST(a_reply_of_the_wrong_shape_fails_at_once_and_says_why),
        RIG_TEST(a_cancel_does_not_wait_for_the_client_or_try_its_fallback),
        RIG_TEST(each_fallback_is_tried_in_order_after_the_hook),
        RIG_TEST(the_last_model_fails_or_waits_as_one_without_fallbacks_does),
        RIG_TEST(a_cost_budget_refuses_a_fallback_with_no_price_before_any_request),
        RIG_TEST(text_for_local_models_does_not_fall_back_to_another),
        RIG_TEST(m7_a_fallback_with_a_small_window_keeps_the_question_through_a_repair),
        RIG_TEST(misuse_is_refused_by_name),
    };
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    turn_forget(NULL);
    return failures;
}
