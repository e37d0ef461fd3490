/* A request's way in: who sent it, what it asks for, its body, and then its route. */
#include "workers/server/exchange.h"

#include "engine/base/frame.h"
#include "journal/base/limits.h"
#include "sdk/value/text.h"
#include "workers/server/access.h"
#include "workers/server/api/api.h"
#include "workers/server/assets.h"
#include "workers/server/connections.h"
#include "workers/server/routes.h"

#include <stdlib.h>

const char *exchange_header(const exchange *x, const char *name)
{
    return MHD_lookup_connection_value(x->connection, MHD_HEADER_KIND, name);
}

static val too_large(arena *a)
{
    return val_fail(a, "too_large", "a body may have at most %ld bytes", LIMIT_HTTP_BODY_BYTES);
}

static bool offer_file(exchange *x, const char *url, const char *method)
{
    bool is_page = strcmp(url, "/") == 0;
    if ((strcmp(method, "GET") != 0 && strcmp(method, "HEAD") != 0) ||
        (!is_page && strncmp(url, "/console/", strlen("/console/")) != 0))
        return false;
    const asset *file = asset_find(is_page ? "console/index.html" : url + 1);
    if (file) {
        x->type = file->type;
        buf_add(&x->out, file->content.data, file->content.len);
    }
    return file != NULL;
}

/* NULL if the request may go on. */
static val admit(exchange *x, const char *url, const char *method)
{
    arena *a = &x->arena;
    const server_config *config = &x->server->config;
    const char *host = exchange_header(x, "Host");
    if (!access_allows_host(config->hosts, host))
        return val_fail(a, "forbidden", "this server does not answer to the Host %s; see --allow-host",
                        text_quote(a, slice_of(host ? host : "")));
    if (!access_allows_origin(config->hosts, host, exchange_header(x, "Origin")))
        return val_fail(a, "forbidden", "pages of other origins may not call this server");
    if (offer_file(x, url, method))
        return NULL;
    x->token = access_identify(config->tokens, exchange_header(x, "Authorization"));
    if (!x->token)
        return val_fail(a, "unauthorized",
                        "a valid token is needed; send the header Authorization: Bearer TOKEN");
    val failure = routes_find(x, method, url);
    if (!failure && strcmp(method, "GET") != 0 && val_is_true(val_get(x->token, "read_only")))
        return val_fail(a, "forbidden", "the token of \"%s\" may only read",
                        val_str_or(val_get(x->token, "name"), ""));
    if (!failure && x->route != api_start_agent && x->route != api_start_run &&
        val_is_true(val_get(x->token, "start_only")))
        return val_fail(
            a, "forbidden",
            "the token of \"%s\" may only post to /api/agents/NAME/runs and /api/workflows/NAME/runs",
            val_str_or(val_get(x->token, "name"), ""));
    return failure ? failure : routes_read_parameters(x);
}

static void receive(exchange *x, slice part)
{
    if (x->refusal || !x->route)
        return;
    if (x->body.len + part.len > LIMIT_HTTP_BODY_BYTES)
        x->refusal = too_large(&x->arena);
    else if (!buf_add(&x->body, part.data, part.len))
        x->refusal = val_out_of_memory();
    if (x->refusal)
        buf_free(&x->body);
}

static void release_source(exchange *x)
{
    if (!x->source)
        return;
    x->source->release(x->source_data);
    x->source = NULL;
    x->server->tally.streams--;
}

static void run_route(void *data)
{
    exchange *x = data;
    frame f = {&x->arena};
    frame_enter(&f);
    val reply = routes_read_body(x);
    buf_free(&x->body);
    if (!reply)
        reply = x->route(x);
    frame_leave(&f);
    if (x->arena.failed)
        reply = val_out_of_memory();
    if (reply) {
        release_source(x);
        reply_set(x, reply);
    }
    arena_free(&x->arena);
}

static void route_ran(void *data)
{
    exchange *x = data;
    x->stage = HELD;
    if (x->source)
        x->source->begin(x, x->source_data);
    else
        reply_flush(x, true);
}

static enum MHD_Result dispatch(exchange *x, const char *method)
{
    server *s = x->server;
    connection_set_busy(s, x->connection, true);
    if (!x->refusal && s->stopping_since_ms)
        x->refusal = val_fail(&x->arena, "stopped", "the server is stopping; try again");
    if (x->refusal)
        reply_set(x, x->refusal);
    if (x->refusal || !x->route) {
        x->stage = ANSWERED;
        return reply_queue(x);
    }
    x->stage = WORKING;
    x->suspended = true;
    MHD_suspend_connection(x->connection);
    x->job = (job){.work = run_route, route_ran, x};
    crew_give(strcmp(method, "GET") == 0 ? &s->readers : &s->writers, &x->job);
    return MHD_YES;
}

/* A refusal waits for the body, unless that is too large: closing early may cost the client the answer. */
static enum MHD_Result begin(exchange *x, const char *url, const char *method)
{
    list_push(&x->server->exchanges, &x->link);
    x->is_openai = strncmp(url, "/v1/", strlen("/v1/")) == 0;
    x->refusal = val_unless_starved(&x->arena, admit(x, url, method));
    if (!x->refusal)
        connection_set_busy(x->server, x->connection, false);
    const char *length = exchange_header(x, "Content-Length");
    if (!length || strtoull(length, NULL, 10) <= LIMIT_HTTP_BODY_BYTES)
        return MHD_YES;
    if (!x->refusal)
        x->refusal = too_large(&x->arena);
    return dispatch(x, method);
}

enum MHD_Result exchange_handle(void *data, struct MHD_Connection *connection, const char *url,
                                const char *method, const char *version, const char *upload,
                                size_t *upload_size, void **context)
{
    (void)version;
    exchange *x = *context;
    if (!x) {
        *context = x = malloc(sizeof *x);
        if (!x)
            return MHD_NO;
        *x = (exchange){data, connection, .status = MHD_HTTP_OK};
        return begin(x, url, method);
    }
    if (*upload_size > 0) {
        receive(x, (slice){upload, *upload_size});
        *upload_size = 0;
        return MHD_YES;
    }
    if (x->stage == RECEIVING)
        return dispatch(x, method);
    return x->gone ? MHD_NO : reply_queue(x);
}

void exchange_completed(void *data, struct MHD_Connection *connection, void **context,
                        enum MHD_RequestTerminationCode why)
{
    (void)why;
    server *s = data;
    exchange *x = *context;
    connection_set_busy(s, connection, false);
    if (!x)
        return;
    *context = NULL;
    list_remove(&x->link);
    release_source(x);
    arena_free(&x->arena);
    buf_free(&x->body);
    buf_free(&x->out);
    free(x->run);
    free(x);
}
