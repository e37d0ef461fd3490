#include "tests/workers/canned.h"
#include "tests/workers/chunks.h"

#include <string.h>

#define TOOLS "'tools': [{'name': 'get_time', 'description': 'Now.'}, {'name': 'f'}, {'name': 'g'}]"
#define CALLS_END FINISH("tool_calls") DONE

static trial *ask(const char *stream)
{
    return canned_ask(CANNED({stream, .then = THEN_CLOSE}), "", TOOLS);
}

static val calls_in(const char *stream)
{
    val result = ask(stream)->effect.result;
    assert_json(val_failed(result) ? result : member(result, "finish"), "'tools'");
    return member(result, "message.calls");
}

/* Requests */

static void a_request_holds_the_conversation_the_tools_and_the_settings(void **state)
{
    (void)state;
    canned *server = CANNED({ANSWER("ok")});
    canned_ask(
        server, "'max_tokens': 9, 'temperature': 0.5, 'body': {'seed': 1}",
        "'tools': [{'name': 'f', 'description': ''}], 'messages': ["
        "{'role': 'system', 'content': 'S'}, {'role': 'user', 'content': 'U'},"
        "{'role': 'assistant', 'content': '', 'calls': [{'id': 'a', 'name': 'f', 'arguments': {'x': 1}},"
        "  {'id': 'b', 'name': 'f', 'unparsed': '{x', 'error': 'bad'}]},"
        "{'role': 'tool', 'call': 'a', 'name': 'f', 'content': 'R'},"
        "{'role': 'tool', 'call': 'b', 'name': 'f', 'content': 'bad', 'error': true}]");
    assert_contains(server->heads[0], "POST /v1/chat/completions HTTP/1.1");
    assert_json(server->bodies[0],
                "{'model': 'm', 'max_tokens': 9, 'temperature': 0.5, 'seed': 1, 'stream': true,"
                "'stream_options': {'include_usage': true},"
                "'tools': [{'type': 'function', 'function': {'name': 'f',"
                "  'parameters': {'type': 'object', 'properties': {}}}}],"
                "'messages': [{'role': 'system', 'content': 'S'}, {'role': 'user', 'content': 'U'},"
                "{'role': 'assistant', 'content': null, 'tool_calls': ["
                "  {'id': 'a', 'type': 'function', 'function': {'name': 'f', 'arguments': '{\\'x\\':1}'}},"
                "  {'id': 'b', 'type': 'function', 'function': {'name': 'f', 'arguments': '{}'}}]},"
                "{'role': 'tool', 'tool_call_id': 'a', 'content': 'R'},"
                "{'role': 'tool', 'tool_call_id': 'b', 'content': 'Error: bad'}]}");
}

static void settings_can_rename_and_remove_members_of_a_request(void **state)
{
    (void)state;
    canned *server = CANNED({ANSWER("ok")});
    canned_ask(
        server,
        "'max_tokens': 9, 'max_tokens_field': 'max_completion_tokens', 'body': {'stream_options': null}", "");
    assert_json(server->bodies[0], "{'model': 'm', 'max_completion_tokens': 9, 'stream': true,"
                                   "'messages': [{'role': 'user', 'content': 'hi'}]}");
}

static void a_schema_is_strict_only_if_strict_mode_can_hold_it(void **state)
{
    (void)state;
    canned *server = CANNED({ANSWER("{}")});
    canned_ask(server, "",
               "'schema': {'type': 'object', 'properties': {'a': {'type': 'string'}}, 'required': ['a']}");
    assert_json(member(server->bodies[0], "response_format.json_schema"),
                "{'name': 'answer', 'strict': true, 'schema': {'type': 'object', 'required': ['a'],"
                "'properties': {'a': {'type': 'string'}}, 'additionalProperties': false}}");
    canned_ask(server, "", "'schema': {'type': 'object', 'properties': {'a': {'type': 'string'}}}");
    assert_json(member(server->bodies[1], "response_format.json_schema"),
                "{'name': 'answer', 'strict': false,"
                "'schema': {'type': 'object', 'properties': {'a': {'type': 'string'}}}}");
}

static void a_schema_that_is_no_object_is_wrapped_and_the_answer_unwrapped(void **state)
{
    (void)state;
    canned *server = CANNED({SAY("{\\'value\\':") ANSWER(" [1, 2]}")});
    trial *t = canned_ask(server, "", "'schema': {'type': 'array', 'items': {'type': 'integer'}}");
    assert_json(member(server->bodies[0], "response_format.json_schema.schema.properties.value.type"),
                "'array'");
    assert_json(member(t->effect.result, "message.content"), "'[1,2]'");
    assert_string_equal(t->streamed.data, "[1,2]");
}

static void a_schema_can_go_in_the_system_message_instead(void **state)
{
    (void)state;
    canned *server = CANNED({ANSWER("5")});
    canned_ask(server, "'schema_in': 'prompt'",
               "'schema': {'type': 'integer'},"
               "'messages': [{'role': 'system', 'content': 'S'}, {'role': 'user', 'content': 'U'}]");
    assert_null(member(server->bodies[0], "response_format"));
    assert_json(
        member(server->bodies[0], "messages"),
        "[{'role': 'system', 'content': 'S\\n\\nGive your final answer as JSON alone, with no code fence, "
        "that fits this JSON Schema: {\\'type\\':\\'integer\\'}'}, {'role': 'user', 'content': 'U'}]");
}

/* Text and usage */

static void text_streams_in_whole_characters_however_it_is_cut(void **state)
{
    (void)state;
    trial *t = canned_ask(
        CANNED({SAY("é\\ud83d") SAY("") SAY("\\ude00\\ud83d") ANSWER("!\xff"), .piece_bytes = 1}), "", "");
    assert_json(t->effect.result,
                "{'message': {'role': 'assistant', 'content': 'é😀\\ufffd!\\ufffd'}, 'finish': 'stop'}");
    assert_string_equal(t->streamed.data, val_slice(member(t->effect.result, "message.content")).data);
}

static void a_reply_that_is_not_streamed_is_read_too(void **state)
{
    (void)state;
    trial *t = ask(
        "\n{'choices': [{'message': {'content': 'ok', 'tool_calls': ["
        "{'function': {'name': 'f', 'arguments': '{}'}}, {'function': {'name': 'f', 'arguments': '{}'}}]}}],"
        "'usage': {'prompt_tokens': 3, 'completion_tokens': 4}}");
    assert_json(
        member(t->effect.result, "message"),
        "{'role': 'assistant', 'content': 'ok', 'calls': [{'id': 'call_1', 'name': 'f', 'arguments': {}},"
        "{'id': 'call_2', 'name': 'f', 'arguments': {}}]}");
    assert_int_equal(t->effect.spent.cost, 11);
    assert_false(t->effect.spent.estimated);
}

static void cached_tokens_are_charged_at_their_own_price(void **state)
{
    (void)state;
    canned *server =
        CANNED({SAY("ok") FINISH("stop") USAGE("'prompt_tokens': 1000, 'completion_tokens': 10,"
                                               "'prompt_tokens_details': {'cached_tokens': 800}") DONE});
    spend spent =
        canned_ask(server, "'price': {'input': 1, 'output': 2, 'cache_read': 0.1}", "")->effect.spent;
    assert_int_equal(spent.cost, 200 + 80 + 20);
    assert_int_equal(spent.input_tokens, 1000);
    assert_int_equal(spent.output_tokens, 10);
    assert_false(spent.estimated);
}

static void missing_zero_or_absurd_usage_becomes_a_marked_estimate(void **state)
{
    (void)state;
    const char *const usages[] = {"", USAGE("'prompt_tokens': 0, 'completion_tokens': 0"),
                                  USAGE("'prompt_tokens': -5, 'completion_tokens': 1e18")};
    for (size_t i = 0; i < COUNT_OF(usages); i++) {
        spend spent = ask(text("%s%s%s", SAY("12345678") FINISH("stop"), usages[i], DONE))->effect.spent;
        assert_true(spent.estimated);
        assert_in_range(spent.input_tokens, 50, 200);
        assert_int_equal(spent.output_tokens, 2);
    }
}

static void the_finish_comes_from_the_answer_and_not_from_its_label(void **state)
{
    (void)state;
    const struct {
        const char *stream, *finish;
    } cases[] = {{CALL("'id': 'a', 'function': {'name': 'f'}") FINISH("stop") DONE, "'tools'"},
                 {SAY("ok") CALLS_END, "'stop'"},
                 {SAY("ok") DONE, "'stop'"},
                 {SAY("ok") FINISH("stop"), "'stop'"},
                 {SAY("o") FINISH("length") DONE, "'length'"},
                 {DELTA("'refusal': 'no'") FINISH("stop") DONE, "'refusal'"},
                 {CALL("'id': 'a', 'function': {'name': 'f'}") FINISH("content_filter") DONE, "'refusal'"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_json(member(ask(cases[i].stream)->effect.result, "finish"), cases[i].finish);
}

/* Tool calls */

#define OPEN(more, name, arguments) \
    CALL(more "'function': {'name': '" name "', 'arguments': '" arguments "'}")
#define MORE(more, arguments) CALL(more "'function': {'arguments': '" arguments "'}")
#define X "{\\'x\\':"

static void parallel_calls_stay_apart_however_they_are_numbered(void **state)
{
    (void)state;
    // clang-format off
    const char *const streams[] = {
        /* interleaved, by index */
        OPEN("'index': 0, 'id': 'a',", "f", "") OPEN("'index': 1, 'id': 'b',", "f", X)
            MORE("'index': 0,", X "1}") MORE("'index': 1,", "2}"),
        /* every index 0 */
        OPEN("'index': 0, 'id': 'a',", "f", X) MORE("'index': 0,", "1}")
            OPEN("'index': 0, 'id': 'b',", "f", X) MORE("'index': 0,", "2}"),
        /* no index */
        OPEN("'id': 'a',", "f", X) MORE("", "1}") OPEN("'id': 'b',", "f", "") MORE("", X "2}"),
        /* interleaved, by id */
        OPEN("'id': 'a',", "f", X) OPEN("'id': 'b',", "f", X) MORE("'id': 'a',", "1}") MORE("'id': 'b',", "2}"),
        /* neither index nor id */
        OPEN("", "f", X "1}") OPEN("", "f", X "2}"),
        /* neither, and the name comes ahead of the arguments */
        OPEN("", "f", "") MORE("", X "1}") OPEN("", "f", "") MORE("", X "2}"),
        /* one id for all */
        OPEN("'index': 0, 'id': 'a',", "f", X "1}") OPEN("'index': 1, 'id': 'a',", "f", X "2}"),
        /* the name and the id in every fragment */
        OPEN("'index': 0, 'id': 'a',", "f", X) OPEN("'index': 0, 'id': 'a',", "f", "1}")
            OPEN("'index': 1, 'id': 'b',", "f", X "2}"),
        /* the index counts fragments */
        OPEN("'index': 0, 'id': 'a',", "f", X) MORE("'index': 1,", "1}")
            OPEN("'index': 2, 'id': 'b',", "f", X) MORE("'index': 3,", "2}"),
        /* a placeholder first, and a summary last */
        OPEN("'index': 0, 'id': 'a',", "f", "{}") MORE("'index': 0,", X "1}")
            OPEN("'index': 1, 'id': 'b',", "f", X "2}") OPEN("'index': 1, 'id': 'b',", "f", X "2}"),
    };
    // clang-format on
    for (size_t i = 0; i < COUNT_OF(streams); i++) {
        val calls = calls_in(text("%s%s", streams[i], CALLS_END));
        const char *first = val_str_or(member(calls, "0.id"), ""),
                   *second = val_str_or(member(calls, "1.id"), "");
        assert_json(calls, text("[{'id': '%s', 'name': 'f', 'arguments': {'x': 1}},"
                                "{'id': '%s', 'name': 'f', 'arguments': {'x': 2}}]",
                                first, second));
        assert_true(*first && *second && strcmp(first, second) != 0);
    }
}

static void a_name_in_pieces_is_joined_but_two_names_are_two_calls(void **state)
{
    (void)state;
    assert_json(
        calls_in(OPEN("'index': 0, 'id': 'a',", "get_", "") OPEN("'index': 0,", "time", "") CALLS_END),
        "[{'id': 'a', 'name': 'get_time', 'arguments': {}}]");
    assert_json(
        calls_in(OPEN("'index': 0,", "f", "") OPEN("'index': 0,", "g", "") CALLS_END),
        "[{'id': 'call_1', 'name': 'f', 'arguments': {}}, {'id': 'call_2', 'name': 'g', 'arguments': {}}]");
}

static void an_id_from_earlier_in_the_conversation_is_replaced(void **state)
{
    (void)state;
    trial *t = canned_ask(CANNED({OPEN("'id': 'call_2',", "f", "{}") CALLS_END}), "",
                          "'messages': [{'role': 'assistant', 'calls': [{'id': 'call_2', 'name': 'f'}]}]");
    assert_json(member(t->effect.result, "message.calls.0.id"), "'call_3'");
}

static val call_with(const char *arguments, const char *ending)
{
    return val_at(
        calls_in(text(CALL("'id': 'a', 'function': {'name': 'f', 'arguments': %s}") "%s", arguments, ending)),
        0);
}

static void arguments_may_be_an_object_or_empty(void **state)
{
    (void)state;
    assert_json(member(call_with("{'n': 9007199254740993}", CALLS_END), "arguments"),
                "{'n': 9007199254740993}");
    const char *const empty[] = {"''", "' '", "null", "'null'", "{}"};
    for (size_t i = 0; i < COUNT_OF(empty); i++)
        assert_json(member(call_with(empty[i], CALLS_END), "arguments"), "{}");
}

static void broken_arguments_are_kept_with_the_reason_and_never_guessed_at(void **state)
{
    (void)state;
    val call = call_with("'{x'", CALLS_END);
    assert_null(member(call, "arguments"));
    assert_json(member(call, "unparsed"), "'{x'");
    assert_contains(val_slice(member(call, "error")).data, "not valid JSON: line 1, column 2");
    assert_contains(val_slice(member(call_with("'[1]'", CALLS_END), "error")).data, "must be a JSON object");
    assert_null(member(call_with("''", FINISH("length") DONE), "arguments"));
}

static void reasoning_and_signatures_go_back_with_their_calls(void **state)
{
    (void)state;
    canned *server = CANNED(
        {DELTA("'reasoning_content': 'h'") DELTA("'reasoning_content': 'm'")
             DELTA("'reasoning_details': [{'type': 't', 'index': 0, 'text': 'a'}]")
                 DELTA("'reasoning_details': [{'type': 't', 'index': 0, 'text': 'b', 'signature': 's'}]")
                     OPEN("'id': 'a', 'extra_content': {'sig': 'z'},", "f", "{}") CALLS_END});
    trial *t = canned_ask(server, "", "");
    assert_int_equal(t->streamed.len, 0);
    canned_ask(server, "", text("'messages': [%s]", shown(member(t->effect.result, "message"))));
    assert_json(member(server->bodies[1], "messages.1"),
                "{'role': 'assistant', 'content': null, 'reasoning_content': 'hm',"
                "'reasoning_details': [{'type': 't', 'index': 0, 'text': 'ab', 'signature': 's'}],"
                "'tool_calls': [{'id': 'a', 'type': 'function', 'extra_content': {'sig': 'z'},"
                "'function': {'name': 'f', 'arguments': '{}'}}]}");
}

/* Broken replies */

static void a_stream_cut_at_any_byte_before_its_finish_is_a_failed_attempt(void **state)
{
    (void)state;
    const char *stream =
        SAY("ok") OPEN("'index': 0, 'id': 'a',", "f", X) MORE("'index': 0,", "1}") FINISH("tool_calls");
    for (int len = 0; len < (int)strlen(stream) - 2; len++)
        assert_failure(ask(text("%.*s", len, stream)), "model", EFFECT_MAY_RETRY, "m at http://127.0.0.1:");
}

static void a_last_event_does_not_vouch_for_half_a_call(void **state)
{
    (void)state;
    assert_failure(ask(OPEN("'id': 'a',", "f", X) DONE), "model", EFFECT_MAY_RETRY,
                   "ended before the answer did");
    assert_failure(ask(DONE), "model", EFFECT_MAY_RETRY, "ended before the answer did");
}

static void an_error_under_200_is_a_failed_attempt(void **state)
{
    (void)state;
    const char *const bodies[] = {"{'error': {'message': 'it broke'}}",
                                  "[{'error': {'message': 'it broke'}}]",
                                  "{'object': 'error', 'message': 'it broke'}",
                                  SAY("a") EVENT("{'error': 'it broke'}") DONE,
                                  SAY("a") EVENT("{'choices': [{'error': {'message': 'it broke'}}]}") DONE,
                                  SAY("a") "event: error\ndata: it broke\n\n",
                                  "error: {'code': 500, 'message': 'it broke'}\n\n"};
    for (size_t i = 0; i < COUNT_OF(bodies); i++)
        assert_failure(ask(bodies[i]), "model", EFFECT_MAY_RETRY, ": it broke");
    assert_failure(ask(SAY("a") FINISH("error") DONE), "model", EFFECT_MAY_RETRY, "gave up");
}

static void a_reply_in_another_format_says_what_to_check(void **state)
{
    (void)state;
    assert_failure(ask("<html>\n<h1>Sign in</h1>"), "model", EFFECT_MAY_RETRY,
                   "base_url: <html> <h1>Sign in");
    assert_failure(ask("{'hello': 1}"), "model", EFFECT_MAY_RETRY, "check provider and base_url");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_request_holds_the_conversation_the_tools_and_the_settings),
        TEST(settings_can_rename_and_remove_members_of_a_request),
        TEST(a_schema_is_strict_only_if_strict_mode_can_hold_it),
        TEST(a_schema_that_is_no_object_is_wrapped_and_the_answer_unwrapped),
        TEST(a_schema_can_go_in_the_system_message_instead),
        TEST(text_streams_in_whole_characters_however_it_is_cut),
        TEST(a_reply_that_is_not_streamed_is_read_too),
        TEST(cached_tokens_are_charged_at_their_own_price),
        TEST(missing_zero_or_absurd_usage_becomes_a_marked_estimate),
        TEST(the_finish_comes_from_the_answer_and_not_from_its_label),
        TEST(parallel_calls_stay_apart_however_they_are_numbered),
        TEST(a_name_in_pieces_is_joined_but_two_names_are_two_calls),
        TEST(an_id_from_earlier_in_the_conversation_is_replaced),
        TEST(arguments_may_be_an_object_or_empty),
        TEST(broken_arguments_are_kept_with_the_reason_and_never_guessed_at),
        TEST(reasoning_and_signatures_go_back_with_their_calls),
        TEST(a_stream_cut_at_any_byte_before_its_finish_is_a_failed_attempt),
        TEST(a_last_event_does_not_vouch_for_half_a_call),
        TEST(an_error_under_200_is_a_failed_attempt),
        TEST(a_reply_in_another_format_says_what_to_check),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
