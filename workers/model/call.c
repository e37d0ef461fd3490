#include "workers/model/call.h"

#include "engine/value/json.h"
#include "journal/base/limits.h"
#include "sdk/agent/request/shape.h"
#include "workers/base/finish.h"
#include "workers/base/secrets.h"
#include "workers/model/diagnose.h"
#include "workers/model/wire/decoder.h"
#include "workers/model/wire/output_schema.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

static const char *const TIMEOUT_NAMES[HTTP_TIMEOUT_COUNT] = {"connect", "first_byte", "idle", "total"};
static const int64_t USUAL_TIMEOUTS_MS[HTTP_TIMEOUT_COUNT] = {10000, 600000, 300000, 3600000};

typedef struct {
    effect *effect;
    lane *place;
    http_client *client;
    http_call *http; /* NULL between requests */
    arena arena;
    val settings;
    const char *url, *key;
    const char **headers;
    secrets secrets;
    bool wrapped; /* the answer comes inside {"value": ...} */
    reply reply;
    decoder decoder;
    size_t request_bytes, streamed_bytes;
    buf unstreamed;
    int pauses;
    bool streaming, stopped; /* the effect's callback is running, and it called `stop` */
} call;

static void send_request(call *c, val input);

/* Ending */

/* A server may bill for any request that it took on, whether or not the answer reached us. */
static void charge(call *c)
{
    const reply *r = &c->reply;
    bool turned_down =
        !c->http || !http_sent(c->http) || http_status(c->http) >= 300 || (r->error && !r->begun);
    if (turned_down)
        return;
    spend_add(&c->effect->spent, model_spend(c->settings, reply_usage(r, c->request_bytes)));
}

static void end_request(call *c)
{
    charge(c);
    if (c->http && c->reply.ended)
        http_release(c->http);
    else if (c->http)
        http_abort(c->http);
    c->http = NULL;
    decoder_reset(&c->decoder);
}

static void finish(call *c, val result, effect_verdict verdict)
{
    effect *e = c->effect;
    end_request(c);
    result = val_copy(&e->arena, secrets_hide(&c->secrets, &c->arena, result));
    if (c->arena.failed && !val_failed_as(result, "cancelled"))
        result = val_out_of_memory();
    if (val_failed_as(result, "memory"))
        verdict = EFFECT_MAY_RETRY;
    reply_free(&c->reply);
    buf_free(&c->unstreamed);
    arena_free(&c->arena);
    lane_leave(c->place);
    free(c);
    finish_effect(e, result, verdict);
}

static val failure(call *c, const char *cause)
{
    if (!cause)
        return val_out_of_memory();
    return val_fail(&c->arena, "model", "%s at %s: %s", val_slice(val_get(c->settings, "name")).data, c->url,
                    cause);
}

static void fail_with_error(call *c, val error)
{
    arena *a = &c->arena;
    if (val_failed(error)) {
        finish(c, failure(c, val_failure_message(error)),
               val_failed_as(error, "memory") ? EFFECT_MAY_RETRY : EFFECT_FINAL);
        return;
    }
    c->effect->retry_after_ms = http_retry_after_ms(c->http);
    diagnosis found = diagnose(a, &(server_error){.settings = c->settings,
                                                  .has_key = c->key != NULL,
                                                  .status = http_status(c->http),
                                                  .should_retry = http_header(c->http, "x-should-retry"),
                                                  .asks_to_wait = c->effect->retry_after_ms > 0,
                                                  .error = secrets_hide(&c->secrets, a, error)});
    val result = failure(c, found.text);
    if (found.reason)
        result = val_fail_with(a, result, val_object(a, "reason", val_str(a, found.reason), NULL));
    finish(c, result, found.verdict);
}

static void fail_in_transit(call *c, const http_outcome *outcome)
{
    arena *a = &c->arena;
    bool sent = http_sent(c->http);
    const char *advice = sent ? "" : "; check that the server is running, and base_url";
    if (outcome->ending == HTTP_TIMED_OUT && sent)
        advice = arena_printf(a, "; if the model is just slow, raise timeouts.%s",
                              TIMEOUT_NAMES[outcome->timeout]);
    if (outcome->ending == HTTP_UNUSABLE)
        advice = "; check base_url, or name the file of a private certificate authority in SSL_CERT_FILE";
    const char *cause = arena_printf(a, "%s%s%s", sent ? "" : "cannot connect: ", outcome->cause.message,
                                     advice ? advice : "");
    finish(c, failure(c, cause), outcome->ending == HTTP_UNUSABLE ? EFFECT_FINAL : EFFECT_MAY_RETRY);
}

static void on_stop(effect *e)
{
    call *c = e->executor;
    if (c && c->streaming)
        c->stopped = true;
    else if (c)
        finish(c, val_fail(&c->arena, "cancelled", "the request to the model was stopped"), EFFECT_FINAL);
}

/* The answer */

/* False if that ended the call. */
static bool stream(call *c, slice text, bool last)
{
    if (!c->effect->streamed)
        return true;
    buf safe = {0};
    buf_add(&c->unstreamed, text.data, text.len);
    secrets_filter(&c->secrets, &c->unstreamed, last, &safe);
    c->streaming = true;
    if (safe.len > 0 && !safe.failed)
        c->effect->streamed(c->effect, buf_slice(&safe));
    c->streaming = false;
    buf_free(&safe);
    if (!c->stopped)
        return true;
    on_stop(c->effect);
    return false;
}

static bool stream_news(call *c)
{
    slice text = buf_slice(&c->reply.text.text);
    size_t from = c->streamed_bytes;
    c->streamed_bytes = text.len;
    return c->wrapped || stream(c, (slice){text.data + from, text.len - from}, false);
}

static void continue_paused(call *c, val message)
{
    arena *a = &c->arena;
    if (++c->pauses > LIMIT_MODEL_PAUSES) {
        finish(c, failure(c, "the server keeps pausing its answer; give it less to do at once"),
               EFFECT_FINAL);
        return;
    }
    end_request(c);
    reply_next_request(&c->reply);
    val input = c->reply.input;
    send_request(
        c, val_with(a, input, "messages", val_append(a, val_copy(a, val_get(input, "messages")), message)));
}

static void answer(call *c)
{
    arena *a = &c->arena;
    reply *r = &c->reply;
    if (reply_looks_cut(r)) {
        fail_with_error(c, val_str(a, "the reply ended before the answer did"));
        return;
    }
    val message = reply_message(r, c->decoder.wire->extra(r));
    bool calls = val_get(message, "calls") != NULL;
    if (val_failed(message) || a->failed) {
        fail_with_error(c, a->failed ? val_out_of_memory() : message);
        return;
    }
    if (r->finish == REPLY_PAUSED && !calls) {
        continue_paused(c, message);
        return;
    }
    if (c->wrapped)
        message = val_with(a, message, "content", output_schema_unwrap(a, val_get(message, "content")));
    const char *why = calls                       ? "tools"
                      : r->refused                ? "refusal"
                      : r->finish == REPLY_LENGTH ? "length"
                                                  : "stop";
    if (stream_news(c) && stream(c, val_slice(c->wrapped ? val_get(message, "content") : NULL), true))
        finish(c, val_object(a, "message", message, "finish", val_str(a, why), NULL), EFFECT_FINAL);
}

static void on_received(void *owner, slice bytes)
{
    call *c = owner;
    decoder_add(&c->decoder, bytes);
    bool accepted = http_status(c->http) < 300;
    if (accepted && !stream_news(c))
        return;
    if (c->reply.error)
        fail_with_error(c, c->reply.error);
    else if (accepted && c->reply.ended)
        answer(c);
}

static void on_ended(void *owner, const http_outcome *outcome)
{
    call *c = owner;
    arena *a = &c->arena;
    reply *r = &c->reply;
    slice body = buf_slice(&c->decoder.body);
    if (http_status(c->http) >= 300) {
        val json = json_parse(a, body);
        fail_with_error(c, val_failed(json)                ? val_text(a, body)
                           : val_kind_of(json) == VAL_LIST ? val_at(json, 0)
                                                           : json);
        return;
    }
    if (outcome->ending != HTTP_COMPLETE) {
        fail_in_transit(c, outcome);
        return;
    }
    decoder_end(&c->decoder);
    if (r->error) {
        fail_with_error(c, r->error);
    } else if (r->ended || r->begun || c->decoder.first == '\0' || c->decoder.first == ':') {
        answer(c);
    } else {
        r->error = val_strf(
            a, "the reply is not in this provider's format, so check provider and base_url: %s", body.data);
        fail_with_error(c, r->error);
    }
}

/* The request */

static void send_request(call *c, val input)
{
    arena scratch = {0};
    buf body = {0};
    val json = val_failed(input) ? input : c->decoder.wire->request(&scratch, input);
    http_request request = {"POST",    c->url, c->headers, .received = on_received, .ended = on_ended,
                            .owner = c};
    for (size_t i = 0; i < HTTP_TIMEOUT_COUNT; i++) {
        const char *key = arena_printf(&scratch, "%s_ms", TIMEOUT_NAMES[i]);
        request.timeouts_ms[i] =
            val_int_or(key ? val_get(val_get(c->settings, "timeouts"), key) : NULL, USUAL_TIMEOUTS_MS[i]);
    }
    problem why = {"out of memory"};
    if (val_failed(json)) {
        problem_set(&why, "cannot make the request: %s", val_failure_message(json));
    } else if (!scratch.failed && !c->arena.failed && json_write(&body, json, JSON_COMPACT)) {
        request.body = buf_slice(&body);
        c->request_bytes = body.len;
        c->http = http_start(c->client, &request, &why);
    }
    effect_verdict verdict =
        val_failed(json) && !val_failed_as(json, "memory") ? EFFECT_FINAL : EFFECT_MAY_RETRY;
    buf_free(&body);
    arena_free(&scratch);
    if (!c->http)
        finish(c, failure(c, why.message), verdict);
}

/* Without the white space that a key picks up from a file or a paste. False if it cannot go in a header. */
static bool read_key(call *c, const char *variable)
{
    const char *key = variable ? getenv(variable) : NULL;
    if (!key)
        return true;
    key += strspn(key, " \t\r\n");
    size_t len = strlen(key);
    while (len > 0 && strchr(" \t\r\n", key[len - 1]))
        len--;
    c->key = len > 0 ? arena_copy(&c->arena, key, len) : NULL;
    if (c->key && len >= LIMIT_KEY_LEAST_BYTES && !secrets_add(&c->secrets, &c->arena, variable, c->key))
        c->arena.failed = true;
    return !c->key || !strpbrk(c->key, "\r\n");
}

/* The settings' own headers replace ours. Running out of memory shows in the arena. */
static const char **list_headers(call *c)
{
    arena *a = &c->arena;
    const char *key_header = val_slice(val_get(c->settings, "api_key_header")).data;
    val key = c->key
                  ? val_strf(a, "%s%s", strcasecmp(key_header, "authorization") == 0 ? "Bearer " : "", c->key)
                  : NULL;
    val all = val_object(a, "content-type", val_str(a, "application/json"), "accept",
                         val_str(a, "application/json, text/event-stream"), "anthropic-version",
                         val_get(c->settings, "api_version"), key_header, key, NULL);
    all = wire_merge(a, all, val_get(c->settings, "headers"));
    const char **lines = arena_array(a, val_len(all) + 1, sizeof(char *));
    for (size_t i = 0; lines && i < val_len(all); i++)
        lines[i] = arena_printf(a, "%s: %s", val_key_at(all, i).data, val_slice(val_at(all, i)).data);
    return lines;
}

/* As wire.h wants it. */
static val input_to_send(call *c)
{
    arena *a = &c->arena;
    val input = val_with(a, c->effect->input, "model", c->settings), schema = val_get(input, "schema");
    val messages = val_get(input, "messages");
    bool in_prompt = !val_is_null(schema) && val_is_str(val_get(c->settings, "schema_in"), "prompt");
    if (in_prompt)
        messages =
            val_append(a, val_copy(a, messages), message_new(a, "system", wire_schema_plea(a, schema)));
    input = val_with(a, input, "messages", val_failed(messages) ? messages : shape_messages(a, messages));
    if (in_prompt || val_is_null(schema))
        return val_with(a, input, "schema", NULL);
    c->wrapped = output_schema_needs_wrapping(schema);
    return c->wrapped ? val_with(a, input, "schema", output_schema_wrap(a, schema)) : input;
}

void model_call_start(http_client *client, effect *e, val settings, lane *place)
{
    const wire *format =
        val_is_str(val_get(settings, "provider"), "anthropic") ? &WIRE_ANTHROPIC : &WIRE_OPENAI;
    const char *base = val_slice(val_get(settings, "base_url")).data, *query = strchrnul(base, '?');
    const char *url = arena_printf(&e->arena, "%.*s%s%s", (int)(query - base), base, format->path, query);
    call *c = url ? calloc(1, sizeof *c) : NULL;
    if (!c) {
        lane_leave(place);
        finish_effect(e, val_out_of_memory(), EFFECT_MAY_RETRY);
        return;
    }
    arena *a = &c->arena;
    *c = (call){.effect = e,
                .place = place,
                .client = client,
                .settings = settings,
                .url = url,
                .decoder = {format, &c->reply}};
    val input = input_to_send(c);
    c->reply = (reply){a, input};
    e->executor = c;
    e->stop = on_stop;

    const char *variable = val_str_or(val_get(settings, "api_key_env"), NULL);
    if (!read_key(c, variable)) {
        val result =
            failure(c, arena_printf(a, "the key in %s has more than one line; correct it", variable));
        finish(c, val_fail_with(a, result, val_object(a, "reason", val_str(a, "key"), NULL)),
               EFFECT_NEEDS_PERSON);
        return;
    }
    c->headers = list_headers(c);
    send_request(c, input);
}
