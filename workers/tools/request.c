#include "workers/tools/request.h"

#include "engine/value/json.h"
#include "engine/value/utf8.h"
#include "sdk/http/http.h"
#include "sdk/http/url.h"
#include "workers/base/finish.h"
#include "workers/http/address.h"
#include "workers/http/signature.h"

#include <stdlib.h>
#include <strings.h>

typedef struct {
    effect *effect;
    arena arena; /* for all that may hold a secret */
    secrets secrets;
    const char *method;
    address to;
    http_call *call;
    buf body;
} request;

static void finish(request *r, val result, effect_verdict verdict)
{
    effect *e = r->effect;
    result = val_copy(&e->arena, result);
    /* The engine then treats the attempt as lost, which is what a request that went out has become. */
    e->arena.failed |= r->arena.failed || r->body.failed;
    if (r->call)
        http_abort(r->call);
    buf_free(&r->body);
    arena_free(&r->arena);
    free(r);
    finish_effect(e, result, verdict);
}

static val failure(request *r, const char *code, const char *cause)
{
    return val_fail(&r->arena, code, "%s %s: %s", r->method, r->to.shown ? r->to.shown : "", cause);
}

/* A cookie is a secret that nobody has named, so it is not kept. */
static val reply_headers(request *r)
{
    arena *a = &r->arena;
    val headers = val_object(a, NULL, NULL);
    const char *name = NULL, *value = NULL;
    for (void *cursor = NULL; http_next_header(r->call, &cursor, &name, &value);) {
        char *key = arena_str(a, val_slice(val_text(a, slice_of(name))).data);
        for (char *c = key; c && *c; c++)
            *c = (char)(*c >= 'A' && *c <= 'Z' ? *c - 'A' + 'a' : *c);
        if (!key || strcmp(key, "set-cookie") == 0)
            continue;
        const char *earlier = val_str_or(val_get(headers, key), NULL);
        headers = val_with(a, headers, key,
                           val_strf(a, "%s%s%s", earlier ? earlier : "", earlier ? ", " : "", value));
    }
    return secrets_hide(&r->secrets, a, headers);
}

static val reply_body(request *r)
{
    buf safe = {0};
    secrets_filter(&r->secrets, &r->body, true, &safe);
    r->arena.failed |= safe.failed;
    slice bytes = buf_slice(&safe);
    val body = utf8_valid_len(bytes) == bytes.len ? val_strn(&r->arena, bytes) : val_bytes(&r->arena, bytes);
    buf_free(&safe);
    return body;
}

static void on_ended(void *owner, const http_outcome *outcome)
{
    request *r = owner;
    arena *a = &r->arena;
    if (outcome->ending != HTTP_COMPLETE) {
        val broken =
            failure(r, outcome->ending == HTTP_TIMED_OUT ? "timeout" : "http", outcome->cause.message);
        finish(r, secrets_hide(&r->secrets, a, broken), address_judge_outcome(outcome, http_sent(r->call)));
        return;
    }
    int status = http_status(r->call);
    /* "See Other" is how some servers say that a write is done. */
    bool succeeded = status / 100 == 2 || (status == 303 && strcmp(r->method, "GET") != 0);
    val refused =
        succeeded ? NULL : failure(r, "http", address_explain(a, r->call, buf_slice(&r->body), &r->secrets));
    val reply =
        val_object(a, "status", val_int(a, status), "headers", reply_headers(r), "body", reply_body(r), NULL);
    r->effect->retry_after_ms = http_retry_after_ms(r->call);
    finish(r, refused ? val_fail_with(a, refused, reply) : reply,
           address_judge_status(status, r->effect->once));
}

static void on_received(void *owner, slice piece)
{
    request *r = owner;
    size_t most = (size_t)val_int_or(val_get(r->effect->input, "max_output_bytes"), 0);
    if (r->body.len + piece.len <= most) {
        buf_add(&r->body, piece.data, piece.len);
        return;
    }
    int status = http_status(r->call);
    val cause = val_strf(
        &r->arena, "HTTP %d, with a body of more than %zu bytes; ask for less, or raise max_output_bytes",
        status, most);
    finish(r, failure(r, "limit", val_slice(cause).data), address_judge_status(status, r->effect->once));
}

static void on_stop(effect *e)
{
    request *r = e->executor;
    if (r)
        finish(r, failure(r, "cancelled", "it was stopped"),
               http_sent(r->call) ? EFFECT_UNKNOWN : EFFECT_MAY_RETRY);
}

/* Sets *type to what suits the body, or to null, which keeps libcurl from calling it a form. */
static slice encode_body(request *r, val *type)
{
    static const char FORM[] = "application/x-www-form-urlencoded";
    arena *a = &r->arena;
    val input = r->effect->input, body = val_get(input, "body");
    val_kind kind = val_kind_of(body);
    *type = val_null();
    if (kind == VAL_NULL) /* an empty one has a Content-Length, which many servers demand of a POST */
        return r->method[0] == 'P' ? slice_of("") : (slice){0};
    *type = val_str(a, kind == VAL_STR     ? "text/plain; charset=utf-8"
                       : kind == VAL_BYTES ? "application/octet-stream"
                                           : "application/json");
    if (kind == VAL_STR || kind == VAL_BYTES)
        return val_slice(body);
    buf text = {0};
    const char *given = val_slice(http_find_header(val_get(input, "headers"), "content-type")).data;
    if (kind == VAL_OBJECT && strncasecmp(given, FORM, strlen(FORM)) == 0)
        url_add_query(&text, a, "", body);
    else
        a->failed |= !json_write(&text, body, JSON_COMPACT);
    slice encoded = {arena_copy(a, buf_slice(&text).data, text.len), text.len};
    a->failed |= text.failed;
    buf_free(&text);
    return encoded;
}

void request_start(http_client *client, effect *e)
{
    request *r = calloc(1, sizeof *r);
    if (!r) {
        finish_effect(e, val_out_of_memory(), EFFECT_MAY_RETRY);
        return;
    }
    arena *a = &r->arena;
    r->effect = e;
    r->method = val_slice(val_get(e->input, "method")).data;
    val type = NULL;
    http_request plan = {r->method, .body = encode_body(r, &type), .received = on_received, .ended = on_ended,
                         .owner = r};
    val usual = val_object(a, "Content-Type", type,
                           val_str_or(val_get(e->input, "idempotency_header"), "Idempotency-Key"),
                           val_str(a, e->key), NULL);
    a->failed |= !secrets_add_named(&r->secrets, a, val_get(e->input, "hide"));
    problem why;
    const char *signer = val_str_or(val_get(e->input, "signing_secret_env"), NULL);
    if (signer)
        usual = signature_add(a, usual, signer, e->key, plan.body, &r->secrets, &why);
    if (!usual || !address_read(&r->to, a, e->input, usual, &r->secrets, &why)) {
        finish(r, failure(r, "http", why.message), a->failed ? EFFECT_MAY_RETRY : EFFECT_NEEDS_PERSON);
        return;
    }
    plan.url = r->to.url;
    plan.headers = r->to.headers;
    plan.timeouts_ms[HTTP_TOTAL] = val_int_or(val_get(e->input, "timeout_ms"), 0);
    r->call = http_start(client, &plan, &why);
    if (!r->call) {
        finish(r, failure(r, "http", why.message), EFFECT_MAY_RETRY);
        return;
    }
    e->executor = r;
    e->stop = on_stop;
}
