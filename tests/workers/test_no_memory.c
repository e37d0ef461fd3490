/* Fails each allocation of an effect in turn. It must end as it would have, or with a failure that is
 * retried; and a request that does go out must be whole. */
#include "tests/workers/canned.h"
#include "tests/workers/chunks.h"
#include "workers/tools/command.h"

#include <stdlib.h>

#define INPUT \
    "'tools': [{'name': 'f'}], 'schema': {'type': 'array', 'items': {'type': 'integer', 'minimum': 1}}," \
    "'messages': [{'role': 'user', 'content': 'U'}, {'role': 'assistant', 'content': 'A'," \
    "'calls': [{'id': 'a:0', 'name': 'f', 'arguments': {'x': 1}}]}," \
    "{'role': 'tool', 'call': 'a:0', 'content': 'R', 'error': true}]"

/* False once there was no allocation left to fail. Number 0 fails none, and sets *usual. */
static bool try_failing(long number, trial *t, val *usual)
{
    allocations_left = number;
    if (t->effect.kind == EFFECT_MODEL)
        models_start(test_models, &t->effect);
    else
        command_start(&test_loop, &t->effect);
    trial_wait(t);
    bool reached = allocations_left == 0;
    allocations_left = 0;
    val result = t->effect.result;
    if (number == 0) {
        assert_string_equal(val_failure_message(result), "");
        *usual = result;
    } else if (val_failed(result) ? t->effect.verdict != EFFECT_MAY_RETRY : !val_equal(result, *usual)) {
        fail_msg("with allocation %ld failing: %s, verdict %d", number, shown(result), t->effect.verdict);
    }
    assert_true(reached || number > 3);
    return reached;
}

static void sweep_model(const char *settings, const char *stream)
{
    setenv("TEST_KEY", "made-up-key", 1);
    settings = text("%s, 'api_key_env': 'TEST_KEY', 'timeouts': {'first_byte': '1s'}, 'headers': {'a': 1}",
                    settings);
    val usual = NULL, request = NULL;
    bool more = true;
    for (long number = 0; more; number++) {
        canned *server = CANNED({stream, .then = THEN_CLOSE});
        more = try_failing(number, canned_prepare(server, settings, INPUT), &usual);
        request = request ? request : server->bodies[0];
        if (server->requests > 0) {
            assert_json(server->bodies[0], shown(request));
            assert_contains(server->heads[0], "made-up-key");
        }
        canned_close_all();
    }
}

static void a_chat_completion_survives_it(void **state)
{
    (void)state;
    sweep_model("'provider': 'openai'",
                DELTA("'reasoning_content': 'hm'") SAY("{\\'value\\': [\\'made-up-key\\']}")
                    CALL("'id': 'b', 'function': {'name': 'f', 'arguments': '{\\'x\\':1}'}")
                        CALL("'function': {'name': 'f', 'arguments': '{\\'x\\':2}'}") FINISH("tool_calls")
                            DONE);
}

static void an_anthropic_message_survives_it(void **state)
{
    (void)state;
    sweep_model("'provider': 'anthropic'",
                "{'type': 'message', 'stop_reason': 'tool_use', 'content': ["
                "{'type': 'thinking', 'thinking': 'hm', 'signature': 's'}, {'type': 'text', 'text': 'ok'},"
                "{'type': 'tool_use', 'id': 'b', 'name': 'f', 'input': {'x': 1}}]}");
}

static void sweep(effect_kind kind, val input)
{
    val usual = NULL;
    for (long number = 0; try_failing(number, trial_new(kind, input), &usual);)
        number++;
}

static void a_script_survives_it(void **state)
{
    (void)state;
    sweep(EFFECT_MODEL,
          json("{'model': {'provider': 'script', 'rules': [{'result': '(R)', 'say': {'a': '{{1}}'},"
               "'delay': '1ms', 'call': {'name': 'f', 'arguments': {'x': '{{user}}'}}}]}, " INPUT "}"));
}

static void a_program_survives_it(void **state)
{
    (void)state;
    setenv("TEST_KEY", "made-up-key", 1);
    sweep(EFFECT_COMMAND, json("{'command': ['sh', '-c', 'cat; echo $N $TEST_KEY'], 'input': {'a': 1},"
                               "'env': {'N': 5}, 'pass_env': ['TEST_KEY']}"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_chat_completion_survives_it),
        TEST(an_anthropic_message_survives_it),
        TEST(a_script_survives_it),
        TEST(a_program_survives_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
