#include "sdk/agent/tools/http.h"

#include "sdk/flow/flow.h"
#include "sdk/http/placeholders.h"

static const char *text_of(val object, const char *key)
{
    return val_str_or(val_get(object, key), NULL);
}

static bool takes_body(const char *method)
{
    return strcmp(method, "GET") != 0 && strcmp(method, "HEAD") != 0 && strcmp(method, "DELETE") != 0;
}

/* The arguments that no placeholder uses. An undeclared one stays out of a query, where it could stand beside
 * a parameter that the tool's author has fixed. */
static val with_spare_arguments(arena *a, val object, val tool, val arguments, bool declared_only)
{
    val used = placeholders_list(a, NULL, val_get(tool, "http"));
    val declared = val_get(val_get(tool, "parameters"), "properties");
    for (size_t i = 0; i < val_len(arguments); i++) {
        slice key = val_key_at(arguments, i);
        bool spare = strlen(key.data) == key.len && !val_getn(used, key) && !val_getn(object, key);
        if (spare && (!declared_only || val_getn(declared, key)))
            object = val_with(a, object, key.data, val_at(arguments, i));
    }
    return object;
}

static val describe_reply(arena *a, val reply)
{
    val body = val_get(reply, "body");
    int64_t status = val_int_or(val_get(reply, "status"), 0);
    if (val_kind_of(body) == VAL_BYTES && memchr(val_slice(body).data, '\0', val_len(body)))
        return val_strf(a, "HTTP %" PRId64 ", with %zu bytes that are not text", status, val_len(body));
    return val_len(body) > 0 ? val_text(a, val_slice(body)) : val_strf(a, "HTTP %" PRId64, status);
}

pawl_val http_tool_run(pawl_ctx *c, pawl_val tool, pawl_val arguments, bool once)
{
    arena *a = &c->arena;
    val http = val_get(tool, "http");
    pawl_http_opts request = {.method = val_str_or(val_get(http, "method"), "GET"),
                              .url = text_of(http, "url"),
                              .values = arguments,
                              .query = placeholders_fill(a, val_get(http, "query"), arguments),
                              .headers = placeholders_fill(a, val_get(http, "headers"), arguments),
                              .body = placeholders_fill(a, val_get(http, "body"), arguments),
                              .url_env = text_of(http, "url_env"),
                              .bearer_env = text_of(http, "bearer_env"),
                              .headers_env = val_get(http, "headers_env"),
                              .query_env = val_get(http, "query_env"),
                              .idempotency_header = text_of(http, "idempotency_header"),
                              .timeout_ms = val_int_or(val_get(tool, "timeout_ms"), 0),
                              .max_output_bytes = val_int_or(val_get(tool, "max_output_bytes"), 0),
                              .once = once,
                              .retry = {.attempts = val_int_or(val_get(tool, "attempts"), 0)}};
    if (!val_get(http, "body") && takes_body(request.method))
        request.body = with_spare_arguments(a, val_object(a, NULL, NULL), tool, arguments, false);
    else if (!val_get(http, "body"))
        request.query = with_spare_arguments(a, request.query, tool, arguments, true);
    val reply = pawl_http(c, pawl_get_str(tool, "name"), &request);
    return val_failed(reply) ? reply : describe_reply(a, reply);
}
