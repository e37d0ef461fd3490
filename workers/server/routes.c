#include "workers/server/routes.h"

#include "engine/value/json.h"
#include "sdk/schema/schema.h"
#include "sdk/value/text.h"
#include "workers/server/api/api.h"
#include "workers/server/assets.h"

static const struct {
    const char *path;
    route_fn *route;
} ROUTES[] = {{"/health", api_health},
              {"/metrics", api_metrics},
              {"/api/openapi.json", api_description},
              {"/api/me", api_me},
              {"/api/catalog", api_catalog},
              {"/api/agents/{name}/turns", api_start_turn},
              {"/api/agents/{name}/runs", api_start_agent},
              {"/api/workflows/{name}/runs", api_start_run},
              {"/api/runs", api_runs},
              {"/api/runs/{id}", api_run},
              {"/api/runs/{id}/history", api_history},
              {"/api/runs/{id}/history/{position}", api_call},
              {"/api/runs/{id}/events", api_events},
              {"/api/runs/{id}/audit", api_audit},
              {"/api/runs/{id}/trace", api_trace},
              {"/api/runs/{id}/cancel", api_cancel},
              {"/api/runs/{id}/signals/{name}", api_signal},
              {"/api/runs/{id}/retry", api_retry},
              {"/api/runs/{id}/rerun", api_rerun},
              {"/api/inbox", api_inbox},
              {"/api/requests/{id}/approve", api_approve},
              {"/api/requests/{id}/reject", api_reject},
              {"/api/requests/{id}/resolve", api_resolve},
              {"/api/sessions", api_sessions},
              {"/api/sessions/{name}", api_session},
              {"/api/schedules", api_schedules},
              {"/api/schedules/{name}/unschedule", api_unschedule},
              {"/api/changes", api_changes},
              {"/v1/models", api_models},
              {"/v1/models/{name}", api_model},
              {"/v1/chat/completions", api_chat}};

val routes_load(arena *a, val *spec)
{
    *spec = asset_description(a);
    if (val_failed(*spec))
        return *spec;
    val paths = val_get(*spec, "paths");
    INVARIANT(val_len(paths) == COUNT_OF(ROUTES));
    for (size_t i = 0; i < COUNT_OF(ROUTES); i++)
        INVARIANT(val_len(val_get(paths, ROUTES[i].path)) == 1);
    return NULL;
}

/* The daemon leaves escapes alone, so that an escaped slash does not split a segment. */
static val unescape(arena *a, slice escaped)
{
    char *text = arena_copy(a, escaped.data, escaped.len);
    if (!text)
        return val_out_of_memory();
    size_t len = MHD_http_unescape(text);
    val whole = val_str(a, text);
    return len != strlen(text) || val_failed_as(whole, "invalid")
               ? val_fail(a, "invalid", "%s in the URL is not UTF-8 text", text_quote(a, escaped))
               : whole;
}

/* The parameters in `url`, or NULL if it has another pattern. */
static val match(arena *a, slice pattern, slice url)
{
    val found = val_object_of(a, NULL, NULL, 0);
    while (pattern.len > 0 && url.len > 0) {
        slice wanted = text_take_until(&pattern, '/'), given = text_take_until(&url, '/');
        if (wanted.len == 0 || wanted.data[0] != '{' || given.len == 0) {
            if (!slice_equal(wanted, given))
                return NULL;
            continue;
        }
        const char *name = arena_copy(a, wanted.data + 1, wanted.len - 2);
        val text = name ? unescape(a, given) : val_out_of_memory();
        if (val_failed(text))
            return text;
        found = val_with(a, found, name, text);
    }
    return pattern.len == 0 && url.len == 0 ? found : NULL;
}

val routes_find(exchange *x, const char *method, const char *url)
{
    arena *a = &x->arena;
    for (size_t i = 0; i < COUNT_OF(ROUTES); i++) {
        if (!(x->parameters = match(a, slice_of(ROUTES[i].path), slice_of(url))))
            continue;
        if (val_failed(x->parameters))
            return x->parameters;
        val item = val_get(val_get(x->server->spec, "paths"), ROUTES[i].path);
        const char *wanted = val_get(item, "get") ? "GET" : "POST";
        if (strcmp(method, wanted) != 0) {
            x->allow = wanted;
            return val_fail(a, "method", "%s takes %s", ROUTES[i].path, wanted);
        }
        x->operation = val_at(item, 0);
        x->route = ROUTES[i].route;
        return NULL;
    }
    return val_fail(a, "not_found", "there is no route %s; /api/openapi.json lists them",
                    text_quote(a, slice_of(url)));
}

typedef struct {
    arena *arena;
    val members;
} query;

static enum MHD_Result add_to_query(void *data, enum MHD_ValueKind kind, const char *key, const char *value)
{
    (void)kind;
    query *q = data;
    val name = unescape(q->arena, slice_of(key)), text = unescape(q->arena, slice_of(value ? value : ""));
    if (val_failed(name) || val_failed(text))
        q->members = val_failed(name) ? name : text;
    else if (val_getn(q->members, val_slice(name)))
        q->members =
            val_fail(q->arena, "invalid", "the parameter \"%s\" is given twice", val_slice(name).data);
    else if (val_len(name) > 0)
        q->members = val_with(q->arena, q->members, val_slice(name).data, text);
    return val_failed(q->members) ? MHD_NO : MHD_YES;
}

/* An empty one counts as absent, as from a form's empty field. */
static val read_parameter(arena *a, val described, val text)
{
    val schema = val_get(described, "schema");
    if (val_len(text) == 0)
        return val_get(schema, "default");
    if (!val_is_str(val_get(schema, "type"), "integer"))
        return text;
    val number = json_parse(a, val_slice(text));
    val misfit = schema_validate(a, schema, val_failed(number) ? text : number);
    return !misfit ? number
                   : val_fail(a, "invalid", "the parameter \"%s\": %s",
                              val_str_or(val_get(described, "name"), ""), val_failure_message(misfit));
}

static val given_text(const exchange *x, arena *a, val described, query *q)
{
    const char *name = val_str_or(val_get(described, "name"), "");
    if (val_is_str(val_get(described, "in"), "path"))
        return val_get(x->parameters, name);
    if (val_is_str(val_get(described, "in"), "header")) {
        const char *text = exchange_header(x, name);
        return text ? val_bytes(a, slice_of(text)) : NULL;
    }
    val text = val_get(q->members, name);
    q->members = val_with(a, q->members, name, NULL);
    return text;
}

val routes_read_parameters(exchange *x)
{
    arena *a = &x->arena;
    query q = {a, val_object_of(a, NULL, NULL, 0)};
    MHD_get_connection_values(x->connection, MHD_GET_ARGUMENT_KIND, add_to_query, &q);
    val all = val_get(x->operation, "parameters");
    for (size_t i = 0; i < val_len(all) && !val_failed(q.members); i++) {
        val described = val_at(all, i);
        const char *shared = val_str_or(val_get(described, "$ref"), NULL);
        if (shared)
            described = val_get(val_get(val_get(x->server->spec, "components"), "parameters"),
                                strrchr(shared, '/') + 1);
        val read = read_parameter(a, described, given_text(x, a, described, &q));
        if (val_failed(read))
            return read;
        /* A shared one goes by its component's name, since a path and a query may both have an "id". */
        const char *name = shared ? strrchr(shared, '/') + 1 : val_str_or(val_get(described, "name"), "");
        x->parameters = val_with(a, x->parameters, name, read);
    }
    if (val_len(q.members) > 0)
        return val_fail(a, "invalid", "this route has no parameter %s; /api/openapi.json lists them",
                        text_quote(a, val_key_at(q.members, 0)));
    return a->failed ? val_out_of_memory() : val_failed(q.members) ? q.members : NULL;
}

val routes_read_body(exchange *x)
{
    arena *a = &x->arena;
    val content = val_get(val_get(x->operation, "requestBody"), "content");
    val schema = val_get(val_get(content, "application/json"), "schema");
    if (!schema)
        return NULL;
    x->input = x->body.len > 0           ? json_parse(a, buf_slice(&x->body))
               : val_get(schema, "type") ? val_object_of(a, NULL, NULL, 0)
                                         : val_null();
    val failure = val_failed(x->input) ? x->input : schema_validate(a, schema, x->input);
    return failure ? val_fail(a, val_failure_code(failure), "the body: %s", val_failure_message(failure))
                   : NULL;
}

const char *route_text(const exchange *x, const char *parameter)
{
    val text = val_get(x->parameters, parameter);
    return text ? val_slice(text).data : NULL;
}

size_t route_count(const exchange *x, const char *parameter)
{
    return (size_t)val_int_or(val_get(x->parameters, parameter), INT64_MAX);
}

const char *route_member(const exchange *x, const char *key)
{
    return val_str_or(val_get(x->input, key), NULL);
}

val route_page(exchange *x, val items)
{
    val page = val_list(&x->arena, NULL, 0);
    size_t first = route_count(x, "offset");
    for (size_t i = first; i < val_len(items) && i - first < route_count(x, "limit"); i++)
        page = val_append(&x->arena, page, val_at(items, i));
    return page;
}
