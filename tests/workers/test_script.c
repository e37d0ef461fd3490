#include "sdk/model/model.h"
#include "tests/workers/harness.h"

#define USER(words) "{'role': 'user', 'content': '" words "'}"
#define RESULT(tool, words) "{'role': 'tool', 'name': '" tool "', 'content': '" words "'}"

static trial *prepare(const char *rules, const char *messages)
{
    return trial_new(EFFECT_MODEL, json("{'model': {'provider': 'script', 'price': {'input': 1, 'output': 2},"
                                        "'rules': [%s]}, 'messages': [%s]}",
                                        rules, messages));
}

static trial *run(trial *t)
{
    models_start(test_models, &t->effect);
    return trial_wait(t);
}

static const char *said(const char *rules, const char *messages)
{
    val result = run(prepare(rules, messages))->effect.result;
    return val_str_or(member(result, "message.content"), val_failure_message(result));
}

static void an_answer_is_marked_as_scripted_and_streamed(void **state)
{
    (void)state;
    trial *t = run(prepare("{'say': 'Hello.'}", USER("hi")));
    assert_json(
        t->effect.result,
        "{'message': {'role': 'assistant', 'content': 'Hello.'}, 'finish': 'stop', 'scripted': true}");
    assert_string_equal(t->streamed.data, "Hello.");
    assert_true(t->effect.spent.estimated && t->effect.spent.cost > 0);
}

static void the_first_rule_that_holds_answers(void **state)
{
    (void)state;
    const char *rules = "{'user': '(?i)^é', 'say': 'user'}, {'tool': 'f', 'error': true, 'say': 'error'},"
                        "{'tool': 'f', 'user': 'both', 'say': 'both'}, {'result': '^ok$', 'say': 'result'},"
                        "{'tool': 'f', 'say': 'tool'}, {'say': 'else'}";
    assert_string_equal(said(rules, USER("Été") ", {'role': 'system', 'content': 'x'}"), "user");
    assert_string_equal(said(rules, USER("é") ", {'role': 'tool', 'name': 'f', 'error': true}"), "error");
    assert_string_equal(said(rules, USER("both") "," RESULT("f", "")), "both");
    assert_string_equal(said(rules, USER("é") "," RESULT("g", "ok\\r\\n")), "result");
    assert_string_equal(said(rules, USER("é") "," RESULT("f", "no")), "tool");
    assert_string_equal(said(rules, RESULT("f", "ok") "," USER("both")), "else");
}

static void placeholders_take_groups_and_messages(void **state)
{
    (void)state;
    assert_string_equal(
        said("{'user': '(?<who>\\\\w+) (x)?', 'result': 'pid (\\\\d+)',"
             "'say': '{{0}}/{{ 1 }}/{{who}}/{{user}}/{{result}}/{{results}}/{{ not one }}'}",
             RESULT("f", "old") "," USER("ann {{1}}") "," RESULT("f", "a") "," RESULT("f", "pid 7!\\n")),
        "pid 7/7/ann/ann {{1}}/pid 7!/a\npid 7!/{{ not one }}");
    assert_string_equal(said("{'user': 'a(x)?', 'say': '<{{1}}>'}", USER("a")), "<>");
}

static void anything_but_text_is_said_as_json(void **state)
{
    (void)state;
    assert_string_equal(
        said("{'user': '\\\\d+', 'say': {'n': '{{0|json}}', 's': ['{{user}}']}}", USER("\\'12")),
        "{\"n\":12,\"s\":[\"\\\"12\"]}");
    assert_contains(said("{'say': '{{user|json}}'}", USER("x")), "rules[0].say: {{user}} is not JSON");
}

static void calls_get_ids_that_the_conversation_has_not_used(void **state)
{
    (void)state;
    trial *t = run(prepare("{'call': [{'name': 'f', 'arguments': {'x': '{{user}}'}}, {'name': 'g'},"
                           "{'name': 'h', 'arguments': '{x'}]}",
                           "{'role': 'assistant', 'calls': [{'id': 'call_1'}]}," USER("u")));
    val calls = member(t->effect.result, "message.calls");
    assert_json(member(t->effect.result, "finish"), "'tools'");
    assert_json(val_at(calls, 0), "{'id': 'call_2', 'name': 'f', 'arguments': {'x': 'u'}}");
    assert_json(val_at(calls, 1), "{'id': 'call_3', 'name': 'g', 'arguments': {}}");
    assert_json(member(calls, "2.unparsed"), "'{x'");
}

static void a_rule_can_fail_chosen_attempts(void **state)
{
    (void)state;
    const char *rules =
        "{'attempt': [1, 2], 'fail': 'busy', 'retry_after': '30s', 'usage': {'input': 5, 'output': 1}},"
        "{'say': 'ok'}";
    trial *second = prepare(rules, USER("hi")), *third = prepare(rules, USER("hi"));
    second->effect.attempt = 2;
    third->effect.attempt = 3;
    assert_failure(run(second), "model", EFFECT_MAY_RETRY, "the script provider: busy");
    assert_int_equal(second->effect.retry_after_ms, 30000);
    assert_int_equal(second->effect.spent.cost, 7);
    assert_json(member(run(third)->effect.result, "message.content"), "'ok'");
}

static void failures_can_be_of_each_kind(void **state)
{
    (void)state;
    assert_failure(run(prepare("{'fail': 'x', 'fail_as': 'final'}", "")), "model", EFFECT_FINAL, "x");
    assert_failure(run(prepare("{'fail': 'x', 'fail_as': 'Quota'}", "")), "model", EFFECT_NEEDS_PERSON, "x");
    trial *t = run(prepare("{'fail': 'x', 'fail_as': 'context'}", ""));
    assert_failure(t, "model", EFFECT_FINAL, "x");
    assert_json(val_failure_data(t->effect.result), "{'reason': 'context'}");
}

static void no_rule_is_a_final_failure_that_shows_the_message(void **state)
{
    (void)state;
    assert_failure(run(prepare("{'user': 'a', 'say': 'b'}", USER("z"))), "model", EFFECT_FINAL,
                   "no rule matches the message \"z\"");
    assert_failure(run(prepare("{'user': 'a', 'say': 'b'}", RESULT("f", "z"))), "model", EFFECT_FINAL,
                   "result \"z\" of the tool f");
}

static void a_pattern_that_gives_up_is_a_failure_and_not_a_miss(void **state)
{
    (void)state;
    assert_failure(run(prepare("{'user': '^(0+)+$', 'say': 'a'}, {'say': 'b'}", text(USER("%060d!"), 0))),
                   "model", EFFECT_FINAL, "rules[0].user: the pattern needs to be simpler");
}

static void a_delayed_answer_comes_later_and_can_be_stopped(void **state)
{
    (void)state;
    trial *slow = prepare("{'say': 'a', 'delay': '1h'}", ""),
          *quick = prepare("{'say': 'a', 'delay': '5ms'}", "");
    models_start(test_models, &slow->effect);
    assert_json(member(run(quick)->effect.result, "message.content"), "'a'");
    assert_int_equal(slow->finishes, 0);
    slow->effect.stop(&slow->effect);
    assert_failure(slow, "cancelled", EFFECT_FINAL, "stopped");
}

static void a_bad_rule_is_found_before_any_call(void **state)
{
    (void)state;
    const struct {
        const char *rule, *path, *words;
    } cases[] = {
        {"'hello'", "", "rules[1]: expected an object"},
        {"{'user': 'a'}", "", "no answer"},
        {"{'sya': 'a'}", ", 'sya'", "did you mean \"say\""},
        {"{'say': 'a', 'fail': 'b'}", "", "cannot also answer"},
        {"{'say': 'a', 'fail_as': 'final'}", "", "go with \"fail\""},
        {"{'fail': 'a', 'fail_as': 'x'}", ", 'fail_as'", "retry, final, quota or context"},
        {"{'user': '(', 'say': 'a'}", ", 'user'", "not valid: missing closing parenthesis"},
        {"{'user': '(a)', 'say': '{{2}}'}", ", 'say'", "{{2}} is no group"},
        {"{'call': {'name': 'f', 'arguments': {'x': '{{reslt}}'}}}", ", 'call'", "{{reslt}} is no group"},
        {"{'say': 'n: {{user|json}}'}", ", 'say'", "the whole of its string"},
        {"{'call': [{'arguments': {}}]}", ", 'call', 0", "\"name\" is missing"},
        {"{'say': 'a', 'delay': 5}", ", 'delay'", "with its unit"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        val failure = model_check_settings(
            &test_arena, json("{'provider': 'script', 'rules': [{'say': 'a'}, %s]}", cases[i].rule));
        assert_contains(val_failure_message(failure), cases[i].words);
        assert_json(val_failure_data(failure), text("['rules', 1%s]", cases[i].path));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(an_answer_is_marked_as_scripted_and_streamed),
        TEST(the_first_rule_that_holds_answers),
        TEST(placeholders_take_groups_and_messages),
        TEST(anything_but_text_is_said_as_json),
        TEST(calls_get_ids_that_the_conversation_has_not_used),
        TEST(a_rule_can_fail_chosen_attempts),
        TEST(failures_can_be_of_each_kind),
        TEST(no_rule_is_a_final_failure_that_shows_the_message),
        TEST(a_pattern_that_gives_up_is_a_failure_and_not_a_miss),
        TEST(a_delayed_answer_comes_later_and_can_be_stopped),
        TEST(a_bad_rule_is_found_before_any_call),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
