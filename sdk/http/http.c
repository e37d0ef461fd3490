#include "sdk/http/http.h"

#include "sdk/flow/outside.h"
#include "sdk/http/placeholders.h"
#include "sdk/http/url.h"
#include "sdk/value/reserved.h"
#include "sdk/value/text.h"

#include <strings.h>

#define CAPITALS "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define WORD CAPITALS "abcdefghijklmnopqrstuvwxyz0123456789_"

const char *http_method_flaw(const char *method)
{
    bool fits = *method && strspn(method, CAPITALS) == strlen(method) && strcmp(method, "CONNECT") != 0;
    return fits ? NULL : "it must be a word such as GET, POST, PUT, PATCH or DELETE";
}

const char *http_header_name_flaw(slice name)
{
    if (name.len == 0 || strspn(name.data, WORD "!#$%&'*+-.^`|~") != name.len)
        return "it is not the name of a header";
    bool frames =
        strcasecmp(name.data, "content-length") == 0 || strcasecmp(name.data, "transfer-encoding") == 0;
    return frames ? "Pawl sets this header itself; remove it" : NULL;
}

const char *http_header_value_flaw(slice value)
{
    for (size_t i = 0; i < value.len; i++)
        if (((unsigned char)value.data[i] < ' ' && value.data[i] != '\t') || value.data[i] == '\x7F')
            return "a header cannot hold a line break or another control character";
    return NULL;
}

val http_find_header(val headers, const char *name)
{
    for (size_t i = 0; val_kind_of(headers) == VAL_OBJECT && i < val_len(headers); i++)
        if (strcasecmp(val_key_at(headers, i).data, name) == 0)
            return val_at(headers, i);
    return NULL;
}

static bool is_variable(const char *name)
{
    return *name && strspn(name, WORD) == strlen(name);
}

static bool all_are_variables(val names)
{
    for (size_t i = 0; i < val_len(names); i++)
        if (!is_variable(val_str_or(val_at(names, i), "")))
            return false;
    return true;
}

static const char *headers_flaw(arena *a, val headers)
{
    for (size_t i = 0; i < val_len(headers); i++) {
        const char *flaw = http_header_name_flaw(val_key_at(headers, i));
        flaw = flaw ? flaw : http_header_value_flaw(placeholder_text(a, val_at(headers, i)));
        if (flaw)
            return val_slice(val_strf(a, "%s: %s", text_quote(a, val_key_at(headers, i)), flaw)).data;
    }
    return NULL;
}

static const char *in_member(arena *a, const char *member, const char *flaw)
{
    return val_slice(val_strf(a, "`%s`: %s", member, flaw)).data;
}

const char *http_request_flaw(arena *a, const pawl_http_opts *opts)
{
    if (!opts || !opts->url == !opts->url_env)
        return "give either `url` or `url_env`";
    if (RESERVED_FLAW(&opts->retry))
        return RESERVED_FLAW(&opts->retry);
    const val objects[] = {opts->values, opts->query, opts->headers, opts->headers_env, opts->query_env};
    for (size_t i = 0; i < COUNT_OF(objects); i++)
        if (!val_is_null(objects[i]) && val_kind_of(objects[i]) != VAL_OBJECT)
            return "`values`, `query`, `headers`, `headers_env` and `query_env` must be objects";
    if (opts->url && url_flaw(opts->url))
        return in_member(a, "url", url_flaw(opts->url));
    if (opts->method && http_method_flaw(opts->method))
        return in_member(a, "method", http_method_flaw(opts->method));
    if (opts->idempotency_header && http_header_name_flaw(slice_of(opts->idempotency_header)))
        return in_member(a, "idempotency_header", http_header_name_flaw(slice_of(opts->idempotency_header)));
    if ((opts->url_env && !is_variable(opts->url_env)) ||
        (opts->signing_secret_env && !is_variable(opts->signing_secret_env)) ||
        (opts->bearer_env && !is_variable(opts->bearer_env)) || !all_are_variables(opts->headers_env) ||
        !all_are_variables(opts->query_env))
        return "the members that end in _env take names of variables, made of letters, digits and _";
    if (opts->timeout_ms < 0 || opts->max_output_bytes < 0)
        return "its limits are negative";
    const char *flaw = headers_flaw(a, opts->headers);
    return flaw ? flaw : headers_flaw(a, opts->headers_env);
}

static val text_or_none(arena *a, const char *text)
{
    return text ? val_str(a, text) : NULL;
}

static val unless_null(val v)
{
    return val_is_null(v) ? NULL : v;
}

pawl_val pawl_http(pawl_ctx *c, const char *name, const pawl_http_opts *opts)
{
    val bad = FLOW_ENTER(c, opts);
    if (bad)
        return bad;
    arena *a = &c->arena;
    const char *flaw = http_request_flaw(a, opts);
    val url = !flaw && opts->url ? url_fill(a, opts->url, opts->values) : NULL;
    if (flaw || val_failed(url))
        return flow_refuse(c, __func__, "\"%s\": %s", name ? name : "",
                           flaw ? flaw : val_failure_message(url));
    const char *method = opts->method ? opts->method : val_is_null(opts->body) ? "GET" : "POST";
    val input = val_object(a, "via", val_str(a, "http"), "method", val_str(a, method), "url", url, "url_env",
                           text_or_none(a, opts->url_env), "query", unless_null(opts->query), "headers",
                           unless_null(opts->headers), "body", unless_null(opts->body), NULL);
    val settings = val_object(a, "bearer_env", text_or_none(a, opts->bearer_env), "headers_env",
                              opts->headers_env, "query_env", opts->query_env, "signing_secret_env",
                              text_or_none(a, opts->signing_secret_env), "idempotency_header",
                              text_or_none(a, opts->idempotency_header), NULL);
    return outside_call(c, &(outside){name, input, settings, opts->timeout_ms, opts->max_output_bytes,
                                      opts->once, opts->retry});
}
