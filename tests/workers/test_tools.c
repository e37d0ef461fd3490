/* HTTP requests and MCP calls as effects, and the values that go into them. */
#include "sdk/flow/secret_names.h"
#include "sdk/http/placeholders.h"
#include "sdk/http/url.h"
#include "tests/workers/canned.h"
#include "workers/base/secrets.h"
#include "workers/http/sse.h"
#include "workers/mcp/mirror.h"
#include "workers/tools/tools.h"

#include <curl/curl.h>
#include <pawl/test.h>
#include <stdlib.h>

#define LIMITS "'timeout_ms': 1000, 'max_output_bytes': 100, 'hide': {'TEST_KEY': 4}"
#define DISCOVERED "{'id': 1, 'result': {'supportedVersions': ['2026-07-28']}}"
#define ECHOED "'result': {'content': [{'type': 'text', 'text': 'made-up-key'}]}"

static void random_values_never_change_the_host_or_the_depth_of_the_path(void **state)
{
    (void)state;
    static const char *const PIECES[] = {".",   "..", "/", "\\", "?", "#",  "@",    ":",
                                         "%2e", "%",  "a", "é",  " ", "\n", "{{b}}"};
    unsigned seed = 5;
    int filled = 0;
    for (int round = 0; round < 3000; round++) {
        const char *given = "";
        for (int count = rand_r(&seed) % 4; count > 0; count--)
            given = text("%s%s", given, PIECES[(size_t)rand_r(&seed) % COUNT_OF(PIECES)]);
        val values = val_object(&test_arena, "a", val_str(&test_arena, given), "b", val_bool(true), NULL);
        val url = url_fill(&test_arena, "http://h/in/{{a}}/out", values);
        if (val_failed_as(url, "invalid"))
            continue;
        filled++;
        CURLU *parsed = curl_url();
        char *path = NULL, *decoded = NULL;
        assert_int_equal(curl_url_set(parsed, CURLUPART_URL, val_slice(url).data, 0), CURLUE_OK);
        assert_int_equal(curl_url_get(parsed, CURLUPART_PATH, &path, 0), CURLUE_OK);
        assert_string_equal(text("http://h%s", path), val_slice(url).data);
        assert_string_equal(strchr(path + strlen("/in/"), '/'), "/out");
        decoded = curl_easy_unescape(NULL, path, 0, NULL);
        assert_string_equal(decoded, text("/in/%s/out", given));
        assert_null(strstr(decoded, "/../"));
        curl_free(decoded);
        curl_free(path);
        curl_url_cleanup(parsed);
    }
    assert_true(filled > 1500);
}

static void only_whole_placeholders_are_filled_and_only_once(void **state)
{
    (void)state;
    val shape = json("['{{a}}', '{{ n }}', '{{{n}}}', '{{a}} {{n}}', '{{}}', '{{n}', '{ n }', '{{gone}}', "
                     "{'k': 'x{{gone}}'}]");
    assert_json(placeholders_fill(&test_arena, shape, json("{'a': '{{n}}', 'n': 1}")),
                "['{{n}}', 1, '{1}', '{{n}} 1', '{{}}', '{{n}', '{ n }', {}]");
}

static void secrets_are_found_wherever_a_definition_names_them(void **state)
{
    (void)state;
    val agent =
        json("{'tools': [{'pass_env': ['A'], 'env': {'x_env': 'NOT'}, 'parameters': {'y_env': 'NOT'}},"
             "{'http': {'headers_env': {'K': 'B'}, 'bearer_env': 'A', 'body': {'z_env': 'NOT'}}}],"
             "'mcp': {'query': {'url_env': 'C'}, 'test_env': {'command': ['NOT']}}}");
    val settings = val_object(&test_arena, "agent", agent, "model",
                              json("{'provider': 'anthropic', 'name': 'm'}"), NULL);
    assert_json(secret_names(&test_arena, settings), "{'ANTHROPIC_API_KEY': 8, 'A': 4, 'B': 4, 'C': 4}");
    assert_json(secret_names(&test_arena, NULL), "{}");
}

static void a_secret_is_hidden_however_it_is_escaped_and_wherever_it_is_cut(void **state)
{
    (void)state;
    static const char PRINTED[] =
        "a/b+c= a\\/b+c= a\\u002fb\\u002Bc= a/b%2bc%3D %61%2Fb+c= a/b+c% a\\/b\\u002";
    secrets hidden = {0};
    assert_true(secrets_add(&hidden, &test_arena, "K", "a/b+c="));
    for (size_t cut = 0; cut < sizeof PRINTED; cut++) {
        buf pending = {0}, out = {0};
        buf_add(&pending, PRINTED, cut);
        secrets_filter(&hidden, &pending, false, &out);
        buf_add_str(&pending, PRINTED + cut);
        secrets_filter(&hidden, &pending, true, &out);
        assert_string_equal(out.data,
                            "[secret K] [secret K] [secret K] [secret K] [secret K] a/b+c% a\\/b\\u002");
        buf_free(&pending);
        buf_free(&out);
    }
}

static pawl_val charge(pawl_ctx *c, pawl_val input)
{
    const pawl_http_opts request = {
        .url = "http://bank.invalid/{{id}}", .values = input, .body = input, .once = true};
    return pawl_get(pawl_http(c, "charge", &request), "body");
}

static void set_up_charge(pawl_app *app)
{
    pawl_add_workflow(app, "charge", charge);
}

static pawl_val play_bank(pawl_io *io, pawl_val request)
{
    (void)io;
    return pawl_object(
        "body", pawl_strf("%s %s", pawl_get_str(request, "method"), pawl_get_str(request, "url")), NULL);
}

static void a_request_replays_after_a_crash_at_any_position(void **state)
{
    (void)state;
    pawl_frame *frame = pawl_frame_open();
    val swept =
        pawl_test_sweep(set_up_charge, "charge", json("{'id': 7}"), &(pawl_sweep_opts){{.exec = play_bank}});
    assert_string_equal(val_failure_message(swept), "");
    assert_json(member(swept, "report.output"), "'POST http://bank.invalid/7'");
    pawl_frame_close(frame);
}

static void a_header_that_is_not_plain_is_sent_in_base64(void **state)
{
    (void)state;
    val values = json("['a b', 42.0, false, ' a', 'é', '=?base64?a?=', '=?base64?a']"), headers = NULL;
    for (size_t i = 0; i < val_len(values); i++)
        headers = val_append(&test_arena, headers, mirror_value(&test_arena, val_at(values, i)));
    assert_json(headers, "['a b', '42', 'false', '=?base64?IGE=?=', '=?base64?w6k=?=', "
                         "'=?base64?PT9iYXNlNjQ/YT89?=', '=?base64?a']");
}

static void a_mark_counts_only_on_a_chain_of_properties(void **state)
{
    (void)state;
    const char *marked = "{'type': 'string', 'x-mcp-header': 'H'}";
    assert_json(mirror_marks(&test_arena,
                             json("{'properties': {'x-mcp-header': {'properties': {'b': %s}}}}", marked)),
                "{'Mcp-Param-H': ['x-mcp-header', 'b']}");
    assert_true(val_failed_as(mirror_marks(&test_arena, json("{'properties': {'a': {'items': %s}}}", marked)),
                              "invalid"));
}

static void an_events_id_counts_once_the_event_is_whole(void **state)
{
    (void)state;
    sse_reader reader = {0};
    sse_event event;
    slice input = slice_of("id: 1\nretry: 250\n\nretry: soon\nid: 2\ndata: cut");
    assert_false(sse_next(&reader, &input, &event));
    sse_reconnect(&reader);
    input = slice_of("data: whole\n\n");
    assert_true(sse_next(&reader, &input, &event));
    assert_string_equal(event.data.data, "whole");
    assert_string_equal(reader.last_id.data, "1");
    assert_int_equal(reader.retry_ms, 250);
    sse_free(&reader);
}

static canned *server; /* of the latest trial, if it is over HTTP */

static void count_handle(uv_handle_t *handle, void *count)
{
    (void)handle;
    ++*(int *)count;
}

static int open_handles(void)
{
    int count = 0;
    uv_walk(&test_loop, count_handle, &count);
    return count;
}

/* Fails each allocation in turn. The effect must end as it would have, or so that it is not taken for an
 * answer; and a request that does go out must be whole. */
static void sweep(val (*prepare)(void), const char *path, const char *expected)
{
    setenv("TEST_KEY", "made-up-key", 1);
    const char *first_line = NULL;
    val body = NULL;
    long number = 0;
    int handles_before = open_handles();
    for (bool reached = true; reached; number++) {
        tools *all = tools_open(&test_loop);
        trial *t = trial_new(EFFECT_COMMAND, prepare());
        allocations_left = number;
        tools_start(all, &t->effect);
        trial_wait(t);
        reached = allocations_left == 0;
        allocations_left = 0;
        val result = t->effect.result;
        bool lost = t->effect.arena.failed || val_failed_as(result, "memory") ||
                    (val_failed(result) && t->effect.verdict != EFFECT_FINAL);
        assert_null(strstr(shown(result), "made-up-key"));
        if (number == 0 || !lost)
            assert_json(path ? member(result, path) : result, expected);
        if (server && server->requests > 0) {
            first_line = first_line ? first_line
                                    : text("%.*s", (int)strcspn(server->heads[0], "\r"), server->heads[0]);
            body = body ? body : server->bodies[0];
            assert_contains(server->heads[0], first_line);
            assert_contains(server->heads[0], "Bearer made-up-key");
            assert_json(server->bodies[0], shown(body));
        }
        tools_close(all);
        canned_close_all();
        RUN_UNTIL(open_handles() == handles_before);
    }
    assert_true(number > 5);
}

static val prepare_request(void)
{
    server = CANNED({"made-up-key"});
    return json("{'via': 'http', 'method': 'POST', 'url': 'http://127.0.0.1:%d/', 'body': {'a': 1}, 'query': "
                "{'q': 1},"
                "'bearer_env': 'TEST_KEY', " LIMITS "}",
                server->port);
}

static val prepare_call(const char *settings)
{
    return json("{'via': 'mcp', 'server': 's', 'tool': 't', 'arguments': {'a': 1}, 'mirrored': "
                "{'Mcp-Param-A': ['a']},"
                "'settings': {%s, 'start_timeout_ms': 5000}, " LIMITS "}",
                settings);
}

static val prepare_call_over_http(void)
{
    server = CANNED({DISCOVERED}, {"id: 1\ndata: {'id': 2, " ECHOED "}\n\n",
                                   .headers = "Content-Type: text/event-stream\r\n"});
    return prepare_call(text("'url': 'http://127.0.0.1:%d/', 'bearer_env': 'TEST_KEY'", server->port));
}

static val prepare_call_over_stdio(void)
{
    server = NULL;
    setenv("FIRST", quoted(DISCOVERED), 1);
    setenv("SECOND", quoted("{'id': 2, " ECHOED "}"), 1);
    return prepare_call("'command': ['sh', '-c', 'read a; echo $FIRST; read a; echo $SECOND'], 'pass_env': "
                        "['FIRST', 'SECOND']");
}

static void a_request_survives_running_out_of_memory(void **state)
{
    (void)state;
    sweep(prepare_request, "body", "'[secret TEST_KEY]'");
}

static void a_call_over_http_survives_running_out_of_memory(void **state)
{
    (void)state;
    sweep(prepare_call_over_http, NULL, "'[secret TEST_KEY]'");
}

static void a_call_over_stdio_survives_running_out_of_memory(void **state)
{
    (void)state;
    sweep(prepare_call_over_stdio, NULL, "'[secret TEST_KEY]'");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(random_values_never_change_the_host_or_the_depth_of_the_path),
        TEST(only_whole_placeholders_are_filled_and_only_once),
        TEST(secrets_are_found_wherever_a_definition_names_them),
        TEST(a_secret_is_hidden_however_it_is_escaped_and_wherever_it_is_cut),
        TEST(a_request_replays_after_a_crash_at_any_position),
        TEST(a_header_that_is_not_plain_is_sent_in_base64),
        TEST(a_mark_counts_only_on_a_chain_of_properties),
        TEST(an_events_id_counts_once_the_event_is_whole),
        TEST(a_request_survives_running_out_of_memory),
        TEST(a_call_over_http_survives_running_out_of_memory),
        TEST(a_call_over_stdio_survives_running_out_of_memory),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
