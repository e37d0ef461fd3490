/* What is the same for both formats: HTTP errors, timeouts, stopping, keys and the limit on requests. */
#include "tests/workers/canned.h"
#include "tests/workers/chunks.h"

#include <stdlib.h>
#include <string.h>

#define KEY "made-up-key-0123456789"

static void each_error_gets_its_verdict_and_a_next_move(void **state)
{
    (void)state;
    const struct {
        canned_reply reply;
        effect_verdict verdict;
        const char *reason, *words;
    } cases[] = {
        {{"", 408}, EFFECT_MAY_RETRY, "", "HTTP 408"},
        {{"", 409}, EFFECT_MAY_RETRY, "", "HTTP 409"},
        {{"{'error': {'message': 'Slow down.'}}", 429}, EFFECT_MAY_RETRY, "", "HTTP 429: Slow down"},
        {{"<h1>Bad\r\n\x1b gateway</h1>", 502}, EFFECT_MAY_RETRY, "", "HTTP 502: <h1>Bad gateway</h1>"},
        {{"", 500, "x-should-retry: false\r\n"}, EFFECT_FINAL, "", "HTTP 500"},
        {{"", 400, "x-should-retry: true\r\n"}, EFFECT_MAY_RETRY, "", "HTTP 400"},
        {{"{'detail': 'bad field'}", 422}, EFFECT_FINAL, "", "HTTP 422: bad field"},
        {{"404 page not found", 404}, EFFECT_FINAL, "", "usually ends in /v1"},
        {{"", 307, "Location: /elsewhere\r\n"}, EFFECT_FINAL, "", "redirects are not followed"},
        {{"", 401}, EFFECT_NEEDS_PERSON, "key", "api_key_env"},
        {{"", 402}, EFFECT_NEEDS_PERSON, "quota", "add credit"},
        {{"{'error': {'code': 'insufficient_quota'}}", 429}, EFFECT_NEEDS_PERSON, "quota", "add credit"},
        {{"{'error': {'message': 'Your credit balance is too low'}}", 400},
         EFFECT_NEEDS_PERSON,
         "quota",
         "add credit"},
        {{"{'error': {'code': 'context_length_exceeded'}}", 400}, EFFECT_FINAL, "context", "shorten"},
        {{"{'error': {'type': 'exceed_context_size_error'}}", 500}, EFFECT_FINAL, "context", "shorten"},
        {{"{'error': {'message': 'prompt is too long: 9 tokens'}}", 400}, EFFECT_FINAL, "context", "shorten"},
        {{EVENT("{'error': {'message': 'over the maximum context length'}}")},
         EFFECT_FINAL,
         "context",
         "shorten"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        canned *server = canned_open(&cases[i].reply, 1);
        trial *t = canned_ask(server, "", "");
        assert_failure(t, "model", cases[i].verdict, cases[i].words);
        assert_string_equal(val_str_or(member(val_failure_data(t->effect.result), "reason"), ""),
                            cases[i].reason);
        assert_int_equal(t->effect.spent.cost, 0);
        assert_int_equal(server->requests, 1);
    }
}

static void the_wait_that_a_server_asks_for_is_passed_on(void **state)
{
    (void)state;
    assert_int_equal(canned_ask(CANNED({"", 429, "Retry-After: 30\r\n"}), "", "")->effect.retry_after_ms,
                     30000);
}

static void an_unreachable_server_is_named_and_costs_nothing(void **state)
{
    (void)state;
    canned *server = canned_open(NULL, 0);
    trial *t = canned_ask(server, "", "");
    assert_failure(
        t, "model", EFFECT_MAY_RETRY,
        text("m at http://127.0.0.1:%d/v1/chat/completions: cannot connect: connection refused; check",
             server->port));
    assert_int_equal(t->effect.spent.cost, 0);
}

static void a_request_on_a_reused_connection_is_never_sent_twice(void **state)
{
    (void)state;
    canned *server = CANNED({ANSWER("ok")}, {NULL, .then = THEN_CLOSE}, {ANSWER("again")});
    canned_ask(server, "", "");
    assert_failure(canned_ask(server, "", ""), "model", EFFECT_MAY_RETRY,
                   "closed the connection without a reply");
    assert_int_equal(server->requests, 2);
}

static void connections_are_reused(void **state)
{
    (void)state;
    canned *server = CANNED({ANSWER("ok")});
    for (int i = 0; i < 3; i++)
        assert_json(member(canned_ask(server, "", "")->effect.result, "message.content"), "'ok'");
    assert_int_equal(server->connections, 1);
}

static void the_last_event_ends_the_call_though_the_reply_stays_open(void **state)
{
    (void)state;
    canned *server = CANNED({ANSWER("ok"), .then = THEN_HANG});
    assert_json(member(canned_ask(server, "", "")->effect.result, "message.content"), "'ok'");
    RUN_UNTIL(server->hang_ups == 1);
}

/* Timeouts */

static void each_timeout_watches_its_own_phase(void **state)
{
    (void)state;
    assert_failure(canned_ask(CANNED({NULL, .then = THEN_HANG}),
                              "'timeouts': {'first_byte': '60ms', 'idle': '1ms'}", ""),
                   "model", EFFECT_MAY_RETRY,
                   "no reply within 60 ms; if the model is just slow, raise timeouts.first_byte");
    assert_failure(
        canned_ask(CANNED({"", .then = THEN_HANG}), "'timeouts': {'first_byte': '60ms', 'idle': '1ms'}", ""),
        "model", EFFECT_MAY_RETRY, "timeouts.first_byte");
    assert_failure(canned_ask(CANNED({SAY("a"), .then = THEN_HANG}), "'timeouts': {'idle': '30ms'}", ""),
                   "model", EFFECT_MAY_RETRY,
                   "nothing more came for 30 ms; if the model is just slow, raise timeouts.idle");
    assert_failure(
        canned_ask(CANNED({text(":%09000d", 0), .piece_bytes = 1}), "'timeouts': {'total': '300ms'}", ""),
        "model", EFFECT_MAY_RETRY, "did not end within 300 ms");
}

static void a_handshake_that_is_never_answered_meets_the_connect_timeout(void **state)
{
    (void)state;
    canned *server = CANNED({ANSWER("not over TLS")});
    trial *t = canned_ask(
        server, text("'base_url': 'https://127.0.0.1:%d/v1', 'timeouts': {'connect': '50ms'}", server->port),
        "");
    assert_failure(t, "model", EFFECT_MAY_RETRY, "cannot connect: no connection within 50 ms");
    assert_int_equal(t->effect.spent.cost, 0);
}

/* Stopping */

static void stopping_before_the_loop_turns_sends_nothing(void **state)
{
    (void)state;
    canned *server = CANNED({ANSWER("ok")});
    trial *t = canned_start(server, "", "");
    t->effect.stop(&t->effect);
    assert_failure(t, "cancelled", EFFECT_FINAL, "stopped");
    assert_int_equal(t->effect.spent.cost, 0);
    canned_ask(server, "", "");
    assert_int_equal(server->requests, 1);
}

static void stopping_before_the_first_byte_closes_the_socket(void **state)
{
    (void)state;
    canned *server = CANNED({NULL, .then = THEN_HANG});
    trial *t = canned_start(server, "", "");
    RUN_UNTIL(server->requests == 1);
    t->effect.stop(&t->effect);
    assert_failure(t, "cancelled", EFFECT_FINAL, "stopped");
    assert_true(t->effect.spent.estimated && t->effect.spent.input_tokens > 0);
    RUN_UNTIL(server->hang_ups == 1);
}

static void the_stream_callback_may_stop_its_own_effect(void **state)
{
    (void)state;
    canned *server = CANNED({SAY("12345678"), .then = THEN_HANG});
    trial *t = canned_start(server, "", "");
    t->stop_when_streamed = true;
    assert_failure(trial_wait(t), "cancelled", EFFECT_FINAL, "stopped");
    assert_int_equal(t->effect.spent.output_tokens, 2);
    RUN_UNTIL(server->hang_ups == 1);
}

/* Keys and headers */

static void the_key_is_read_at_each_call_and_trimmed(void **state)
{
    (void)state;
    canned *server = CANNED({ANSWER("ok")});
    setenv("TEST_KEY", " " KEY "\r\n", 1);
    canned_ask(server, "'api_key_env': 'TEST_KEY', 'headers': {'X-Team': 7}", "");
    assert_contains(server->heads[0], "\r\nauthorization: Bearer " KEY "\r\n");
    assert_contains(server->heads[0], "\r\nx-team: 7\r\n");
    setenv("TEST_KEY", "another-key", 1);
    canned_ask(server, "'api_key_env': 'TEST_KEY', 'api_key_header': 'Api-Key'", "");
    assert_contains(server->heads[1], "\r\napi-key: another-key\r\n");
}

static void another_server_does_not_get_the_providers_usual_key(void **state)
{
    (void)state;
    canned *server = CANNED({ANSWER("ok")});
    setenv("OPENAI_API_KEY", KEY, 1);
    canned_ask(server, "", "");
    assert_null(strstr(server->heads[0], KEY));
}

static void a_missing_or_broken_key_waits_for_a_person(void **state)
{
    (void)state;
    canned *server = CANNED({"", 401});
    setenv("TEST_KEY", KEY "\nsecond line", 1);
    assert_failure(canned_ask(server, "'api_key_env': 'TEST_KEY'", ""), "model", EFFECT_NEEDS_PERSON,
                   "more than one line");
    assert_int_equal(server->requests, 0);
    unsetenv("TEST_KEY");
    assert_failure(canned_ask(server, "'api_key_env': 'TEST_KEY'", ""), "model", EFFECT_NEEDS_PERSON,
                   "TEST_KEY is not set");
}

static void a_key_that_the_server_echoes_is_hidden(void **state)
{
    (void)state;
    canned *server = CANNED({SAY("It is made-up-") SAY("key-01234") ANSWER("56789, made"), .piece_bytes = 16},
                            {"{'error': {'message': 'Wrong key " KEY "'}}", 401});
    setenv("TEST_KEY", KEY, 1);
    trial *t = canned_ask(server, "'api_key_env': 'TEST_KEY'", "");
    assert_string_equal(t->streamed.data, "It is [secret TEST_KEY], made");
    assert_json(member(t->effect.result, "message.content"), "'It is [secret TEST_KEY], made'");
    assert_failure(canned_ask(server, "'api_key_env': 'TEST_KEY'", ""), "model", EFFECT_NEEDS_PERSON,
                   "Wrong key [secret TEST_KEY]; check the key in TEST_KEY");
}

static void a_loopback_server_is_reached_without_the_proxy(void **state)
{
    (void)state;
    canned *proxy = CANNED({"", 502}), *server = CANNED({ANSWER("ok")});
    unsetenv("no_proxy");
    unsetenv("NO_PROXY");
    setenv("http_proxy", text("http://127.0.0.1:%d", proxy->port), 1);
    trial *t = canned_ask(server, "", "");
    unsetenv("http_proxy");
    assert_json(member(t->effect.result, "message.content"), "'ok'");
}

/* The limit on requests */

static void requests_over_the_limit_wait_their_turn_and_can_be_stopped(void **state)
{
    (void)state;
    canned *server = CANNED({NULL, .then = THEN_HANG}, {NULL, .then = THEN_HANG}, {ANSWER("ok")});
    trial *t[5];
    for (size_t i = 0; i < COUNT_OF(t); i++)
        t[i] = canned_start(server, text("'max_concurrent': 2, 'body': {'n': %zu}", i), "");
    RUN_UNTIL(server->requests >= 2);
    canned_ask(server, "'max_concurrent': 1, 'name': 'other'", "");
    assert_int_equal(server->requests, 3);

    t[2]->effect.stop(&t[2]->effect);
    assert_failure(t[2], "cancelled", EFFECT_FINAL, "stopped");
    t[0]->effect.stop(&t[0]->effect);
    trial_wait(t[4]);
    t[1]->effect.stop(&t[1]->effect);
    assert_int_equal(server->requests, 5);
    assert_json(member(server->bodies[3], "n"), "3");
    assert_json(member(server->bodies[4], "n"), "4");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(each_error_gets_its_verdict_and_a_next_move),
        TEST(the_wait_that_a_server_asks_for_is_passed_on),
        TEST(an_unreachable_server_is_named_and_costs_nothing),
        TEST(a_request_on_a_reused_connection_is_never_sent_twice),
        TEST(connections_are_reused),
        TEST(the_last_event_ends_the_call_though_the_reply_stays_open),
        TEST(each_timeout_watches_its_own_phase),
        TEST(a_handshake_that_is_never_answered_meets_the_connect_timeout),
        TEST(stopping_before_the_loop_turns_sends_nothing),
        TEST(stopping_before_the_first_byte_closes_the_socket),
        TEST(the_stream_callback_may_stop_its_own_effect),
        TEST(the_key_is_read_at_each_call_and_trimmed),
        TEST(another_server_does_not_get_the_providers_usual_key),
        TEST(a_missing_or_broken_key_waits_for_a_person),
        TEST(a_key_that_the_server_echoes_is_hidden),
        TEST(a_loopback_server_is_reached_without_the_proxy),
        TEST(requests_over_the_limit_wait_their_turn_and_can_be_stopped),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
