/* A reply's way out, whole or as a stream. */
#include "engine/value/json.h"
#include "journal/base/limits.h"
#include "workers/server/connections.h"
#include "workers/server/exchange.h"

enum { BLOCK_BYTES = 4096, HEARTBEAT_MS = 10000 };

static const char EVENT_STREAM[] = "text/event-stream";

static const char *const HEADERS[][2] = {
    {"Content-Security-Policy",
     "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; font-src 'self'; "
     "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
     "require-trusted-types-for 'script'"},
    {"X-Content-Type-Options", "nosniff"},
    {"Referrer-Policy", "no-referrer"},
    {"Cross-Origin-Resource-Policy", "same-origin"},
    {"Cache-Control", "no-store"}};

static unsigned status_of(val failure)
{
    static const struct {
        const char *code;
        unsigned status;
    } STATUSES[] = {{"invalid", 400},      {"ambiguous", 400}, {"json", 400},      {"limit", 400},
                    {"unauthorized", 401}, {"forbidden", 403}, {"not_found", 404}, {"no_workflow", 404},
                    {"method", 405},       {"too_late", 409},  {"conflict", 409},  {"refused", 409},
                    {"too_large", 413},    {"store", 503},     {"memory", 503},    {"busy", 503},
                    {"stopped", 503}};
    for (size_t i = 0; i < COUNT_OF(STATUSES); i++)
        if (val_failed_as(failure, STATUSES[i].code))
            return STATUSES[i].status;
    return MHD_HTTP_INTERNAL_SERVER_ERROR;
}

val reply_error(const exchange *x, arena *a, val failure)
{
    val code = val_str(a, val_failure_code(failure));
    return val_object(a, "error",
                      val_object(a, "code", code, "type", x->is_openai ? code : NULL, "message",
                                 val_str(a, val_failure_message(failure)), "data", val_failure_data(failure),
                                 NULL),
                      NULL);
}

void reply_set(exchange *x, val reply)
{
    arena a = {0};
    if (val_failed(reply)) {
        x->status = status_of(reply);
        reply = reply_error(x, &a, reply);
    }
    x->type = "application/json";
    buf_free(&x->out);
    json_write(&x->out, reply, JSON_COMPACT);
    buf_add_str(&x->out, "\n");
    arena_free(&a);
}

static ssize_t give_next(void *data, uint64_t position, char *into, size_t room)
{
    (void)position;
    exchange *x = data;
    if (x->gone || x->out.failed)
        return MHD_CONTENT_READER_END_WITH_ERROR;
    size_t len = x->out.len - x->sent < room ? x->out.len - x->sent : room;
    if (len == 0 && x->stage == ANSWERED)
        return MHD_CONTENT_READER_END_OF_STREAM;
    if (len == 0) {
        x->suspended = true;
        MHD_suspend_connection(x->connection);
        return 0;
    }
    memcpy(into, x->out.data + x->sent, len);
    x->sent += len;
    if (x->sent == x->out.len) {
        buf_free(&x->out);
        x->sent = 0;
        if (x->stage == STREAMING && x->source->drained)
            x->source->drained(x->source_data);
    } else if (x->sent > x->out.len / 2) {
        buf_drop_front(&x->out, x->sent);
        x->sent = 0;
    }
    return (ssize_t)len;
}

static bool add_header(struct MHD_Response *response, const char *name, const char *value)
{
    return !value || MHD_add_response_header(response, name, value) == MHD_YES;
}

static bool add_headers(const exchange *x, struct MHD_Response *response)
{
    bool whole = true;
    for (size_t i = 0; i < COUNT_OF(HEADERS); i++)
        whole = whole && add_header(response, HEADERS[i][0], HEADERS[i][1]);
    /* OpenAI's clients would send the request again, and so start a second run. */
    const char *retry = x->run && x->status >= MHD_HTTP_BAD_REQUEST ? "false" : NULL;
    return whole && add_header(response, "Content-Type", x->type) &&
           add_header(response, "Pawl-Run", x->run) && add_header(response, "X-Should-Retry", retry) &&
           add_header(response, "Allow", x->allow) &&
           add_header(response, "WWW-Authenticate", x->status == MHD_HTTP_UNAUTHORIZED ? "Bearer" : NULL) &&
           add_header(response, "X-Accel-Buffering", x->type == EVENT_STREAM ? "no" : NULL);
}

enum MHD_Result reply_queue(exchange *x)
{
    if (x->out.failed)
        return MHD_NO;
    struct MHD_Response *response =
        x->type == EVENT_STREAM
            ? MHD_create_response_from_callback(MHD_SIZE_UNKNOWN, BLOCK_BYTES, give_next, x, NULL)
            : MHD_create_response_from_buffer(x->out.len, x->out.data, MHD_RESPMEM_PERSISTENT);
    if (!response)
        return MHD_NO;
    enum MHD_Result result =
        add_headers(x, response) ? MHD_queue_response(x->connection, x->status, response) : MHD_NO;
    MHD_destroy_response(response);
    x->server->tally.responses[x->status / 100]++;
    return result;
}

void reply_flush(exchange *x, bool last)
{
    if (last)
        x->stage = ANSWERED;
    if (!x->suspended || (x->stage != ANSWERED && x->out.len == 0 && !x->out.failed))
        return;
    x->active_ms = uv_now(&x->server->loop);
    x->suspended = false;
    x->server->resumed = true;
    MHD_resume_connection(x->connection);
}

void reply_begin_stream(exchange *x)
{
    x->stage = STREAMING;
    x->type = EVENT_STREAM;
    buf_add_str(&x->out, ":\n\n");
    reply_flush(x, false);
}

void reply_event(exchange *x, const char *id, const char *type, val data)
{
    if (x->stage != STREAMING)
        return;
    /* The client resumes after a cut, but would not notice a gap. */
    x->out.failed |= val_refused(data);
    if (id)
        buf_printf(&x->out, "id: %s\n", id);
    if (type)
        buf_printf(&x->out, "event: %s\n", type);
    buf_add_str(&x->out, "data: ");
    json_write(&x->out, data, JSON_COMPACT);
    buf_add_str(&x->out, "\n\n");
    reply_flush(x, false);
}

bool reply_is_backed_up(const exchange *x)
{
    return x->out.len - x->sent > LIMIT_STREAM_BACKLOG_BYTES;
}

void reply_keep_alive(exchange *x)
{
    if (!x->suspended || x->stage == WORKING)
        return;
    x->gone = connection_is_closed(x->connection);
    if (x->stage == STREAMING && uv_now(&x->server->loop) - x->active_ms >= HEARTBEAT_MS)
        buf_add_str(&x->out, ":\n\n");
    reply_flush(x, x->gone);
}

val reply_from(exchange *x, const source *from, void *data)
{
    server *s = x->server;
    if (!data)
        return val_out_of_memory();
    x->source = from;
    x->source_data = data;
    if (s->tally.streams++ < s->most_streams)
        return NULL;
    return val_fail(&x->arena, "busy", "%lld streams are open, which is the most; try again later",
                    (long long)s->most_streams);
}
