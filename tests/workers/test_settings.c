#include "sdk/model/model.h"
#include "tests/workers/harness.h"

#include <string.h>

static val checked(const char *members)
{
    val normal = model_check_settings(&test_arena, json("{%s}", members));
    if (!val_failed(normal))
        assert_json(model_check_settings(&test_arena, normal), shown(normal));
    return normal;
}

static val openai(const char *members)
{
    return checked(text("'provider': 'openai', 'name': 'm', %s", members));
}

static void settings_come_back_in_normal_form(void **state)
{
    (void)state;
    assert_json(
        checked(
            "'provider': 'OpenAI', 'name': 'm', 'base_url': 'http://127.0.0.1:1/v1/', 'api_key_env': null,"
            "'price': {'input': '$0.40', 'output': 2}, 'timeouts': {'idle': '1.5m', 'total': 0},"
            "'headers': {'X-A': 'b'}, 'max_tokens': '100'"),
        "{'provider': 'openai', 'name': 'm', 'base_url': 'http://127.0.0.1:1/v1', "
        "'max_tokens': 100,"
        "'price': {'input': 0.4, 'output': 2}, 'timeouts': {'idle_ms': 90000, 'total_ms': 0},"
        "'headers': {'x-a': 'b'}, 'api_key_header': 'authorization', 'max_tokens_field': 'max_tokens'}");
}

static void each_provider_has_its_own_defaults(void **state)
{
    (void)state;
    assert_json(checked("'provider': 'openai', 'name': 'm'"),
                "{'provider': 'openai', 'name': 'm', 'base_url': 'https://api.openai.com/v1',"
                "'api_key_env': 'OPENAI_API_KEY', 'api_key_header': 'authorization',"
                "'max_tokens_field': 'max_completion_tokens'}");
    assert_json(
        checked("'provider': 'anthropic', 'name': 'm'"),
        "{'provider': 'anthropic', 'name': 'm', 'base_url': 'https://api.anthropic.com/v1',"
        "'api_key_env': 'ANTHROPIC_API_KEY', 'api_key_header': 'x-api-key', 'api_version': '2023-06-01',"
        "'max_tokens': 8192}");
    assert_json(checked("'provider': 'script', 'rules': {'say': 'a'}"),
                "{'provider': 'script', 'name': 'script', 'rules': [{'say': 'a'}]}");
}

static void the_usual_key_is_the_one_that_checking_fills_in(void **state)
{
    (void)state;
    static const char *const PROVIDERS[] = {"openai", "Anthropic"};
    static const char *const URLS[] = {"null", "'https://api.openai.com/v1/chat/completions'",
                                       "'https://api.anthropic.com/v1/'", "'http://127.0.0.1:1/v1'"};
    for (size_t i = 0; i < COUNT_OF(PROVIDERS) * COUNT_OF(URLS); i++) {
        const char *members =
            text("'provider': '%s', 'name': 'm', 'base_url': %s", PROVIDERS[i % 2], URLS[i / 2]);
        const char *usual = model_usual_key(&test_arena, json("{%s}", members));
        assert_string_equal(usual ? usual : "", val_str_or(val_get(checked(members), "api_key_env"), ""));
        assert_null(model_usual_key(&test_arena, json("{%s, 'api_key_env': 'OWN'}", members)));
    }
}

static void a_whole_endpoint_is_cut_back_to_its_base(void **state)
{
    (void)state;
    assert_json(member(openai("'base_url': 'http://127.0.0.1/v1/chat/completions/?v=1'"), "base_url"),
                "'http://127.0.0.1/v1?v=1'");
}

static void a_bad_setting_gets_its_place_and_a_next_move(void **state)
{
    (void)state;
    const struct {
        const char *members, *path, *words;
    } cases[] = {
        {"'provider': 'ollama'", "['provider']", "provider: expected openai (any chat-completions server"},
        {"'provider': null", "['provider']", "\"provider\" is missing"},
        {"'name': null", "[]", "\"name\" is missing"},
        {"'name': 4.1", "['name']", "put it in quotes"},
        {"'max_tokens': 8.000", "['max_tokens']", "in digits alone"},
        {"'max_tokens': '8.000'", "['max_tokens']", "in digits alone"},
        {"'baseurl': 'x'", "['baseurl']", "unknown key \"baseurl\" (did you mean \"base_url\"?)"},
        {"'rules': []", "['rules']", "unknown key \"rules\"; use provider,"},
        {"'base_url': '127.0.0.1:8080'", "['base_url']", "must start with http://"},
        {"'base_url': 'file:///tmp'", "['base_url']", "such as http://"},
        {"'price': 3", "['price']", "expected an object"},
        {"'price': {'input': 1}", "['price']", "price: \"output\" is missing"},
        {"'price': {'input': -1, 'output': 1}", "['price', 'input']", "price.input: expected dollars"},
        {"'price': {'input': '0,40', 'output': 1}", "['price', 'input']", "such as 0.40"},
        {"'price': {'input': 4e-7, 'output': 1}", "['price', 'input']", "price of one token"},
        {"'provider': 'anthropic', 'api_version': '01.06.2023'", "['api_version']", "such as 2023-06-01"},
        {"'max_tokens': '1,000'", "['max_tokens']", "a whole number"},
        {"'max_tokens': 0", "['max_tokens']", "the least is 1"},
        {"'attempts': 1.5", "['attempts']", "a whole number"},
        {"'timeouts': {'idle': 30}", "['timeouts', 'idle']", "with its unit"},
        {"'timeouts': {'idle': '1s', 'idle_ms': 5}", "['timeouts', 'idle_ms']", "not both"},
        {"'headers': {'a b': 'c'}", "['headers', 'a b']", "the name of a header"},
        {"'headers': {'a': 'b\\r\\nc: d'}", "['headers', 'a']", "line break"},
        {"'body': {'max_tokens': 5}", "['body', 'max_tokens']", "budgets would not see it"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        val failure = openai(cases[i].members);
        assert_contains(val_failure_message(failure), cases[i].words);
        assert_string_equal(val_failure_code(failure), "invalid");
        assert_json(val_failure_data(failure), cases[i].path);
    }
}

static void a_key_in_the_settings_is_refused_and_not_repeated(void **state)
{
    (void)state;
    const char *const cases[] = {
        "'api_key': 'sk-hush'", "'api_key_env': 'sk-hush'", "'headers': {'Authorization': 'Bearer sk-hush'}",
        "'headers': {'X-Api-Key': 'sk-hush'}", "'base_url': 'http://me:sk-hush@127.0.0.1/v1'"};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_contains(val_failure_message(openai(cases[i])), "api_key_env");
        assert_null(strstr(shown(openai(cases[i])), "hush"));
    }
}

static void cost_is_exact_and_rounds_up_once(void **state)
{
    (void)state;
    val settings = openai("'price': {'input': 0.4, 'output': 1.6}");
    assert_int_equal(model_spend(settings, (model_usage){.input = 1000000, .output = 500000}).cost, 1200000);
    assert_int_equal(model_spend(settings, (model_usage){.input = 1, .output = 1}).cost, 2);
    assert_int_equal(model_spend(settings, (model_usage){.cache_read = 1}).cost, 1);
    assert_int_equal(model_spend(openai("'attempts': 1"), (model_usage){.input = 5}).cost, 0);
}

static void the_largest_counts_and_prices_do_not_overflow(void **state)
{
    (void)state;
    val settings = openai("'price': {'input': 1000000, 'output': 1000000}");
    assert_int_equal(model_spend(settings, (model_usage){INT64_MAX, INT64_MAX, INT64_MAX, INT64_MAX}).cost,
                     4000000000000000);
}

static void the_worst_case_is_a_bound_only_with_max_tokens(void **state)
{
    (void)state;
    spend bound = model_worst_case(
        openai("'price': {'input': 1, 'output': 2, 'cache_write': 3}, 'max_tokens': 50"), 976);
    assert_int_equal(bound.cost, 2000 * 3 + 50 * 2);
    assert_false(bound.estimated);
    assert_true(model_worst_case(openai("'price': {'input': 1, 'output': 2}"), 976).estimated);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(settings_come_back_in_normal_form),
        TEST(each_provider_has_its_own_defaults),
        TEST(the_usual_key_is_the_one_that_checking_fills_in),
        TEST(a_whole_endpoint_is_cut_back_to_its_base),
        TEST(a_bad_setting_gets_its_place_and_a_next_move),
        TEST(a_key_in_the_settings_is_refused_and_not_repeated),
        TEST(cost_is_exact_and_rounds_up_once),
        TEST(the_largest_counts_and_prices_do_not_overflow),
        TEST(the_worst_case_is_a_bound_only_with_max_tokens),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
