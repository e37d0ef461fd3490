#include "journal/base/limits.h"
#include "tests/workers/canned.h"

#include <stdlib.h>
#include <string.h>

#define ANTHROPIC "'provider': 'anthropic'"
#define EVENT(type, members) "event: " type "\ndata: {'type': '" type "'" members "}\n\n"
#define START \
    EVENT("message_start", ", 'message': {'usage': {'input_tokens': 10, 'cache_read_input_tokens': 100," \
                           "'cache_creation_input_tokens': 1000, 'output_tokens': 1}}")
#define BLOCK(index, members) \
    EVENT("content_block_start", ", 'index': " #index ", 'content_block': {" members "}")
#define DELTA(index, members) EVENT("content_block_delta", ", 'index': " #index ", 'delta': {" members "}")
#define TEXT(index, words) \
    BLOCK(index, "'type': 'text', 'text': ''") \
    DELTA(index, "'type': 'text_delta', 'text': '" words "'") \
    EVENT("content_block_stop", ", 'index': " #index)
#define TOOL(index, id) BLOCK(index, "'type': 'tool_use', 'id': '" id "', 'name': 'f', 'input': {}")
#define INPUT(index, part) DELTA(index, "'type': 'input_json_delta', 'partial_json': '" part "'")
#define REASON(reason) \
    EVENT("message_delta", ", 'delta': {'stop_reason': '" reason "'}, 'usage': {'output_tokens': 7}")
#define END(reason) REASON(reason) EVENT("message_stop", "")

static trial *ask(const char *stream)
{
    return canned_ask(CANNED({stream, .then = THEN_CLOSE}), ANTHROPIC, "");
}

static void a_request_joins_each_sides_messages_into_turns(void **state)
{
    (void)state;
    canned *server = CANNED({START TEXT(0, "ok") END("end_turn")});
    setenv("TEST_KEY", "made-up-key", 1);
    canned_ask(
        server, ANTHROPIC ", 'api_key_env': 'TEST_KEY'",
        "'tools': [{'name': 'f', 'description': 'D'}], 'messages': ["
        "{'role': 'system', 'content': 'S'}, {'role': 'user', 'content': 'U'},"
        "{'role': 'assistant', 'content': ' ', 'calls': [{'id': 'f:0', 'name': 'f', 'arguments': {'x': 1}},"
        "  {'id': 'b', 'name': 'f', 'unparsed': '{x', 'error': 'bad'}]},"
        "{'role': 'tool', 'call': 'f:0', 'content': ''},"
        "{'role': 'tool', 'call': 'b', 'content': 'bad', 'error': true},"
        "{'role': 'assistant', 'content': ''}, {'role': 'user', 'content': 'V'}]");
    assert_contains(server->heads[0], "POST /v1/messages HTTP/1.1");
    assert_contains(server->heads[0], "\r\nx-api-key: made-up-key\r\n");
    assert_contains(server->heads[0], "\r\nanthropic-version: 2023-06-01\r\n");
    assert_json(
        server->bodies[0],
        "{'model': 'm', 'max_tokens': 8192, 'stream': true, 'system': [{'type': 'text', 'text': 'S'}],"
        "'tools': [{'name': 'f', 'description': 'D', 'input_schema': {'type': 'object', 'properties': {}}}],"
        "'messages': [{'role': 'user', 'content': [{'type': 'text', 'text': 'U'}]},"
        "{'role': 'assistant', 'content': [{'type': 'tool_use', 'id': 'f-3a0', 'name': 'f', 'input': {'x': "
        "1}},"
        "  {'type': 'tool_use', 'id': 'b', 'name': 'f', 'input': {}}]},"
        "{'role': 'user', 'content': [{'type': 'tool_result', 'tool_use_id': 'f-3a0'},"
        "  {'type': 'tool_result', 'tool_use_id': 'b', 'content': 'bad', 'is_error': true},"
        "  {'type': 'text', 'text': 'V'}]}]}");
}

static void bounds_of_a_schema_move_into_its_descriptions(void **state)
{
    (void)state;
    canned *server = CANNED({START TEXT(0, "{}") END("end_turn")});
    canned_ask(server, ANTHROPIC ", 'body': {'output_config': {'effort': 'low'}}",
               "'schema': {'type': 'object', 'properties': {'n': {'type': 'integer', 'minimum': 1}}}");
    assert_json(member(server->bodies[0], "output_config"),
                "{'effort': 'low', 'format': {'type': 'json_schema', 'schema': {'type': 'object',"
                "'additionalProperties': false, 'properties': {'n': {'type': 'integer',"
                "'description': 'It must also satisfy {\\'minimum\\':1}'}}}}}");
}

static void a_recursive_schema_is_asked_for_in_words(void **state)
{
    (void)state;
    canned *server = CANNED({START TEXT(0, "{}") END("end_turn")});
    canned_ask(server, ANTHROPIC, "'schema': {'type': 'object', 'properties': {'next': {'$ref': '#'}}}");
    assert_null(member(server->bodies[0], "output_config"));
    assert_contains(val_slice(member(server->bodies[0], "system.0.text")).data, "\"next\":{\"$ref\":\"#\"}");
}

static void each_kind_of_token_is_charged_at_its_price(void **state)
{
    (void)state;
    trial *t = canned_ask(
        CANNED({START EVENT("ping", "") TEXT(0, "ok") END("end_turn")}),
        ANTHROPIC ", 'price': {'input': 3, 'output': 15, 'cache_read': 0.3, 'cache_write': 3.75}", "");
    assert_json(t->effect.result, "{'message': {'role': 'assistant', 'content': 'ok'}, 'finish': 'stop'}");
    assert_int_equal(t->effect.spent.cost, 30 + 30 + 3750 + 105);
    assert_int_equal(t->effect.spent.input_tokens, 1110);
    assert_false(t->effect.spent.estimated);
}

// clang-format off
static const char THOUGHTFUL[] =
    START BLOCK(0, "'type': 'thinking', 'thinking': '', 'signature': ''")
    DELTA(0, "'type': 'thinking_delta', 'thinking': 'h'") DELTA(0, "'type': 'thinking_delta', 'thinking': 'm'")
    DELTA(0, "'type': 'signature_delta', 'signature': 'sig'")
    TEXT(1, "one") TOOL(2, "a") INPUT(2, "{\\'x\\'") INPUT(2, ":1}")
    BLOCK(3, "'type': 'redacted_thinking', 'data': 'zz'") TEXT(4, "two") TOOL(5, "b") INPUT(5, "")
    REASON("tool_use");
// clang-format on

static void thinking_goes_back_unchanged_and_in_order(void **state)
{
    (void)state;
    canned *server = CANNED({text("%s%s", THOUGHTFUL, EVENT("message_stop", ""))});
    trial *t = canned_ask(server, ANTHROPIC, "");
    assert_string_equal(t->streamed.data, "onetwo");
    canned_ask(server, ANTHROPIC, text("'messages': [%s]", shown(member(t->effect.result, "message"))));
    assert_json(
        member(server->bodies[1], "messages.1.content"),
        "[{'type': 'thinking', 'thinking': 'hm', 'signature': 'sig'}, {'type': 'text', 'text': 'one'},"
        "{'type': 'tool_use', 'id': 'a', 'name': 'f', 'input': {'x': 1}},"
        "{'type': 'redacted_thinking', 'data': 'zz'}, {'type': 'text', 'text': 'two'},"
        "{'type': 'tool_use', 'id': 'b', 'name': 'f', 'input': {}}]");
}

static void a_stream_cut_before_its_stop_reason_is_a_failed_attempt(void **state)
{
    (void)state;
    for (int len = 0; len < (int)sizeof THOUGHTFUL - 3; len += 5)
        assert_failure(ask(text("%.*s", len, THOUGHTFUL)), "model", EFFECT_MAY_RETRY,
                       "m at http://127.0.0.1:");
}

static void overload_in_mid_stream_is_retried_and_charged(void **state)
{
    (void)state;
    trial *t = ask(START TEXT(0, "12345678")
                       EVENT("error", ", 'error': {'type': 'overloaded_error', 'message': 'Overloaded'}"));
    assert_failure(t, "model", EFFECT_MAY_RETRY, "Overloaded");
    assert_int_equal(t->effect.spent.cost, 1110 + 2 * 2);
    assert_true(t->effect.spent.estimated);
}

static void an_answer_that_missed_its_schema_is_discarded_and_retried(void **state)
{
    (void)state;
    trial *t = ask(START TEXT(0, "oops") REASON("schema_enforcement_failed") EVENT("message_stop", ""));
    assert_failure(t, "model", EFFECT_MAY_RETRY, "did not fit its schema");
}

static void a_paused_turn_is_continued_and_each_request_charged(void **state)
{
    (void)state;
    canned *server =
        CANNED({START TEXT(0, "one ") BLOCK(1, "'type': 'server_tool_use', 'id': 's', 'input': {}")
                    INPUT(1, "{\\'q\\':1}") END("pause_turn")},
               {START TEXT(0, "two") END("end_turn")});
    trial *t = canned_ask(server, ANTHROPIC, "");
    assert_json(member(server->bodies[1], "messages.1"),
                "{'role': 'assistant', 'content': [{'type': 'text', 'text': 'one '},"
                "{'type': 'server_tool_use', 'id': 's', 'input': {'q': 1}}]}");
    assert_json(member(t->effect.result, "message.content"), "'one two'");
    assert_string_equal(t->streamed.data, "one two");
    assert_int_equal(t->effect.spent.output_tokens, 14);
}

static void pausing_for_ever_is_stopped(void **state)
{
    (void)state;
    canned *server = CANNED({START TEXT(0, "a") END("pause_turn")});
    assert_failure(canned_ask(server, ANTHROPIC, ""), "model", EFFECT_FINAL, "keeps pausing");
    assert_int_equal(server->requests, LIMIT_MODEL_PAUSES + 1);
}

static void a_refusal_carries_no_calls(void **state)
{
    (void)state;
    assert_json(ask(START TEXT(0, "I") TOOL(1, "a") END("refusal"))->effect.result,
                "{'message': {'role': 'assistant', 'content': 'I'}, 'finish': 'refusal'}");
}

static void a_reply_that_is_not_streamed_is_read_too(void **state)
{
    (void)state;
    assert_json(
        ask("{'type': 'message', 'stop_reason': 'tool_use', 'content': [{'type': 'text', 'text': 'ok'},"
            "{'type': 'tool_use', 'id': 'a', 'name': 'f', 'input': {'x': 1}}]}")
            ->effect.result,
        "{'finish': 'tools', 'message': {'role': 'assistant', 'content': 'ok',"
        "'calls': [{'id': 'a', 'name': 'f', 'arguments': {'x': 1}}]}}");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_request_joins_each_sides_messages_into_turns),
        TEST(bounds_of_a_schema_move_into_its_descriptions),
        TEST(a_recursive_schema_is_asked_for_in_words),
        TEST(each_kind_of_token_is_charged_at_its_price),
        TEST(thinking_goes_back_unchanged_and_in_order),
        TEST(a_stream_cut_before_its_stop_reason_is_a_failed_attempt),
        TEST(overload_in_mid_stream_is_retried_and_charged),
        TEST(an_answer_that_missed_its_schema_is_discarded_and_retried),
        TEST(a_paused_turn_is_continued_and_each_request_charged),
        TEST(pausing_for_ever_is_stopped),
        TEST(a_refusal_carries_no_calls),
        TEST(a_reply_that_is_not_streamed_is_read_too),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
