#include "workers/agentfile/http.h"

#include "sdk/http/http.h"
#include "sdk/http/placeholders.h"
#include "sdk/http/url.h"
#include "sdk/value/text.h"
#include "workers/agentfile/tools.h"

#include <strings.h>

/* The value is not repeated in the message, since it may hold a secret. */
static val unless_flawed(arena *a, const node *n, const char *key, val v, const char *flaw)
{
    return flaw && !val_failed(v) ? node_fail(a, n, "\"%s\": %s", key, flaw) : v;
}

static val read_method(arena *a, const node *n, const char *key)
{
    char *method = arena_str(a, val_slice(n->text).data);
    if (!method)
        return val_out_of_memory();
    for (char *c = method; *c; c++)
        *c = (char)(*c >= 'a' && *c <= 'z' ? *c - 'a' + 'A' : *c);
    return unless_flawed(a, n, key, val_str(a, method), http_method_flaw(method));
}

val http_read_url(arena *a, const node *n, const char *key)
{
    val url = key_word(a, n, key);
    return unless_flawed(a, n, key, url, url_flaw(val_slice(url).data));
}

static val read_header_name(arena *a, const node *n, const char *key)
{
    val name = key_word(a, n, key);
    return unless_flawed(a, n, val_slice(name).data, name, http_header_name_flaw(val_slice(name)));
}

static val read_literal(arena *a, const node *n, const char *key)
{
    val text = key_word(a, n, key);
    bool expands = strstr(val_slice(text).data, "${") && !strstr(val_slice(text).data, "${{");
    return unless_flawed(
        a, n, key, text,
        expands ? "${...} is not expanded; name the variable in bearer_env, headers_env or query_env" : NULL);
}

static val read_header(arena *a, const node *n, const char *key)
{
    val value = read_literal(a, n, key);
    const char *flaw = http_header_value_flaw(val_slice(value));
    if (strcasestr(key, "authorization") || strcasestr(key, "api-key"))
        flaw = "a secret here would be stored with every run; use bearer_env or headers_env";
    else if (strcasecmp(key, "host") == 0 && placeholders_list(a, NULL, value))
        flaw = "the model may not choose the host";
    return unless_flawed(a, n, key, value, flaw);
}

val http_read_headers(arena *a, const node *n, const char *key)
{
    return key_mapping(a, n, key, read_header_name, read_header);
}

val http_read_headers_env(arena *a, const node *n, const char *key)
{
    return key_mapping(a, n, key, read_header_name, tool_read_variable);
}

val http_read_query_env(arena *a, const node *n, const char *key)
{
    return key_mapping(a, n, key, key_word, tool_read_variable);
}

static val read_query(arena *a, const node *n, const char *key)
{
    return key_mapping(a, n, key, key_word, read_literal);
}

static val read_body(arena *a, const node *n, const char *key)
{
    (void)a;
    (void)key;
    return val_is_null(n->value) ? NULL : n->value;
}

static const key_rule HTTP_KEYS[] = {HTTP_ADDRESS_KEYS,
                                     {"method", read_method},
                                     {"query", read_query},
                                     {"body", read_body},
                                     {"idempotency_header", read_header_name},
                                     {NULL}};

/* Nothing could be escaped in text of a format that we do not know. */
static bool splices_into_format(arena *a, val http)
{
    val body = val_get(http, "body");
    const char *type = val_str_or(http_find_header(val_get(http, "headers"), "content-type"), "text/plain");
    return val_kind_of(body) == VAL_STR && placeholders_list(a, NULL, body) &&
           !placeholder_is_whole(val_slice(body)) &&
           (strncasecmp(type, "text/plain", 10) != 0 || strncmp(val_slice(body).data, "{\"", 2) == 0);
}

val http_read(arena *a, const node *n, const char *key)
{
    val http = keys_read(a, n, "\"http\"", HTTP_KEYS);
    if (val_failed(http))
        return http;
    if (!val_get(http, "url") == !val_get(http, "url_env"))
        return node_fail(a, n, "\"%s\" needs either \"url\" or \"url_env\"", key);
    if (!val_get(http, "method"))
        http = val_with(a, http, "method", val_str(a, val_get(http, "body") ? "POST" : "GET"));
    if (splices_into_format(a, http))
        return node_fail(a, node_get(n, "body"),
                         "an argument could change the structure of this body; write it as a mapping");
    return http;
}

static val check_part(arena *a, const node *part, val parameters, bool needs_all)
{
    val used = placeholders_list(a, NULL, part->value), declared = val_get(parameters, "properties");
    for (size_t i = 0; i < val_len(used); i++) {
        slice name = val_key_at(used, i);
        const char *near = text_nearest_key(name.data, declared);
        if (!val_getn(declared, name) && near)
            return node_fail(a, part, "{{%s}} is not among the tool's parameters (did you mean \"%s\"?)",
                             name.data, near);
        if (!val_getn(declared, name))
            return node_fail(a, part,
                             "{{%s}} is not among the tool's parameters; add it to their \"properties\"",
                             name.data);
        if (needs_all && !val_has_item(val_get(parameters, "required"), val_strn(a, name)))
            return node_fail(a, part, "the request cannot be made without {{%s}}; list it under \"required\"",
                             name.data);
    }
    return val_failed(used) ? used : NULL;
}

val http_check_placeholders(arena *a, const node *n, val parameters)
{
    val failure = NULL;
    for (size_t i = 0; !failure && i < n->count; i++) {
        const node *part = n->members[i].value;
        failure = check_part(a, part, parameters, val_kind_of(part->value) == VAL_STR);
    }
    return failure;
}
