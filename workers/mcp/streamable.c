/* Streamable HTTP: each message is a POST, and a request's answer comes in its reply, as JSON or in a stream
 * of events. Servers that want `initialize` add a session id, a GET for their own requests, and streams that
 * resume.
 *
 * Every exchange starts from its timer, in the order of the list, and none passes a barrier. */
#include "engine/value/json.h"
#include "journal/base/limits.h"
#include "sdk/http/http.h"
#include "workers/http/address.h"
#include "workers/http/sse.h"
#include "workers/mcp/channel.h"

#include <stdlib.h>
#include <strings.h>

enum { USUAL_RETRY_MS = 1000, LEAST_RETRY_MS = 10, BARRIER_MS = 2000, CONNECT_MS = 30000, NOTICE_MS = 10000 };

typedef struct {
    channel channel;
    uv_loop_t *loop;
    http_client *http;
    val settings, session;
    list exchanges;
    bool closing;
} endpoint;

typedef enum { ASKING, TELLING, LISTENING } purpose;

typedef struct {
    endpoint *endpoint;
    arena arena;
    purpose purpose;
    int64_t id; /* of a request */
    const char *method, *shown;
    val body, headers, session;
    uv_timer_t timer;
    http_call *call;
    sse_reader events;
    buf reply; /* unless it is a stream */
    size_t pending_bytes;
    bool queued, barrier, opens_session, resumed, is_stream;
    list_link link;
} exchange;

static bool is_over(const exchange *x)
{
    return !x->link.in;
}

static void free_exchange(uv_handle_t *timer)
{
    exchange *x = timer->data;
    sse_free(&x->events);
    buf_free(&x->reply);
    arena_free(&x->arena);
    free(x);
}

static void on_due(uv_timer_t *timer);
static exchange *add_exchange(endpoint *p, purpose why, const char *method);

static void advance(endpoint *p)
{
    LIST_EACH(&p->exchanges, exchange, link, x) {
        if (x->queued)
            uv_timer_start(&x->timer, on_due, 0, 0);
        x->queued = false;
        if (x->barrier)
            return;
    }
}

static void remove_exchange(exchange *x)
{
    if (x->call)
        http_abort(x->call);
    x->call = NULL;
    list_remove(&x->link);
    uv_close((uv_handle_t *)&x->timer, free_exchange);
}

/* Once the owner has gone and the last notices are out, this ends the session, and then frees the endpoint.
 */
static void proceed(endpoint *p)
{
    if (p->closing && p->exchanges.count == 0 && p->session) {
        add_exchange(p, TELLING, "DELETE");
        p->session = NULL;
    }
    advance(p);
    if (!p->closing || p->exchanges.count > 0)
        return;
    http_close(p->http);
    arena_free(&p->channel.arena);
    free(p);
}

/* The endpoint may be gone when this returns. */
static void end_exchange(exchange *x, const channel_fault *fault)
{
    endpoint *p = x->endpoint;
    channel_owner to = p->channel.to;
    bool awaited = fault && x->purpose == ASKING;
    remove_exchange(x);
    proceed(p);
    if (awaited)
        to.failed(to.owner, x->id, fault);
}

static void fail(exchange *x, channel_fault fault)
{
    val cause = val_strf(&x->arena, "%s: %s", x->shown ? x->shown : "", fault.cause);
    fault.cause = val_slice(secrets_hide(&x->endpoint->channel.secrets, &x->arena, cause)).data;
    /* Whatever has gone wrong since, the server took the request. */
    end_exchange(x, x->resumed ? &(channel_fault){fault.cause, EFFECT_UNKNOWN} : &fault);
}

/* Replies */

static bool answers(const exchange *x, val message)
{
    for (size_t i = 0; val_kind_of(message) == VAL_LIST && i < val_len(message); i++)
        if (answers(x, val_at(message, i)))
            return true;
    return x->purpose == ASKING && !val_get(message, "method") &&
           val_int_or(val_get(message, "id"), 0) == x->id;
}

static void take_message(exchange *x, slice text)
{
    arena a = {0};
    val message = json_parse(&a, val_slice(val_text(&a, text)));
    channel_owner to = x->endpoint->channel.to;
    bool heard = !val_failed(message) && x->purpose != TELLING;
    x->pending_bytes = 0;
    if (a.failed) {
        fail(x, (channel_fault){"out of memory", EFFECT_UNKNOWN});
    } else if (answers(x, message)) {
        if (x->call)
            http_release(x->call);
        x->call = NULL;
        end_exchange(x, NULL);
    }
    if (heard)
        to.received(to.owner, message);
    arena_free(&a);
}

static void lift_barrier(exchange *x)
{
    x->barrier = false;
    advance(x->endpoint);
}

static void on_replied(void *owner)
{
    exchange *x = owner;
    endpoint *p = x->endpoint;
    const char *type = http_header(x->call, "content-type"),
               *session = http_header(x->call, "mcp-session-id");
    x->is_stream = http_status(x->call) / 100 == 2 && type && strncasecmp(type, "text/event-stream", 17) == 0;
    if (x->opens_session && session && *session)
        x->session = p->session = val_text(&p->channel.arena, slice_of(session));
    lift_barrier(x);
}

static void on_received(void *owner, slice piece)
{
    exchange *x = owner;
    x->pending_bytes += piece.len;
    if (x->pending_bytes > LIMIT_MCP_MESSAGE_BYTES)
        fail(x, (channel_fault){"it sent a message that is too large", EFFECT_UNKNOWN});
    else if (!x->is_stream)
        buf_add(&x->reply, piece.data, piece.len);
    for (sse_event event; x->is_stream && !is_over(x) && sse_next(&x->events, &piece, &event);)
        take_message(x, event.data);
}

static void take_refusal(exchange *x, int status)
{
    endpoint *p = x->endpoint;
    val reply = json_parse(&x->arena, buf_slice(&x->reply));
    /* The protocol says 404, and many servers say 400. */
    bool stale = x->purpose == ASKING && x->session && !x->resumed &&
                 (status == 404 || (status == 400 && !answers(x, reply)));
    if (stale && x->session == p->session) {
        p->session = NULL;
        p->channel.version = NULL;
    }
    fail(x,
         (channel_fault){address_explain(&x->arena, x->call, buf_slice(&x->reply), &p->channel.secrets),
                         EFFECT_FINAL, status, http_retry_after_ms(x->call), val_get(reply, "error"), stale});
}

/* A server may close a stream and let us come back for the rest. */
static bool resume(exchange *x)
{
    const char *last = buf_slice(&x->events.last_id).data;
    bool named = *last && !http_header_value_flaw(buf_slice(&x->events.last_id));
    if (!x->is_stream || x->endpoint->channel.stateless || x->purpose == TELLING ||
        (x->purpose == ASKING && !named))
        return false;
    int64_t wait_ms = x->events.retry_ms > 0 ? x->events.retry_ms : USUAL_RETRY_MS;
    x->headers =
        val_with(&x->arena, NULL, "Last-Event-ID", named ? val_text(&x->arena, slice_of(last)) : NULL);
    x->method = "GET";
    x->body = NULL;
    x->resumed = true;
    x->is_stream = false;
    x->pending_bytes = 0;
    sse_reconnect(&x->events);
    uv_timer_start(&x->timer, on_due, (uint64_t)(wait_ms > LEAST_RETRY_MS ? wait_ms : LEAST_RETRY_MS), 0);
    return true;
}

static void on_ended(void *owner, const http_outcome *outcome)
{
    exchange *x = owner;
    bool complete = outcome->ending == HTTP_COMPLETE, sent = http_sent(x->call);
    if (complete && http_status(x->call) / 100 != 2) {
        take_refusal(x, http_status(x->call));
        return;
    }
    x->call = NULL;
    sse_event event;
    if (complete && !x->is_stream)
        take_message(x, buf_slice(&x->reply));
    else if (complete && x->events.last_id.len == 0 && sse_last(&x->events, &event))
        take_message(x, event.data);
    if (is_over(x) || resume(x))
        return;
    if (x->reply.failed || sse_failed(&x->events))
        fail(x, (channel_fault){"out of memory", EFFECT_UNKNOWN});
    else if (complete)
        fail(x, (channel_fault){"its reply held no answer; check that this is an MCP endpoint",
                                EFFECT_UNKNOWN, .unanswered = true});
    else
        fail(x, (channel_fault){outcome->cause.message, address_judge_outcome(outcome, sent)});
}

/* Requests */

static val usual_headers(exchange *x, arena *a)
{
    const char *version = x->opens_session ? NULL : x->endpoint->channel.version;
    val headers = val_with(a, x->headers, "Accept",
                           val_str(a, x->body ? "application/json, text/event-stream" : "text/event-stream"));
    headers = val_with(a, headers, "Content-Type", x->body ? val_str(a, "application/json") : NULL);
    headers = val_with(a, headers, "Mcp-Session-Id", x->session);
    return val_with(a, headers, "MCP-Protocol-Version", version ? val_str(a, version) : NULL);
}

static void begin(exchange *x)
{
    endpoint *p = x->endpoint;
    arena a = {0};
    secrets known = {0}; /* the channel has them already */
    address to = {0};
    problem why;
    http_request plan = {x->method,
                         .body = x->body ? val_slice(x->body) : (slice){0},
                         .replied = on_replied,
                         .received = on_received,
                         .ended = on_ended,
                         .owner = x};
    plan.timeouts_ms[HTTP_CONNECT] = CONNECT_MS;
    plan.timeouts_ms[HTTP_TOTAL] = x->purpose != TELLING ? 0
                                   : p->closing          ? LIMIT_COMMAND_GRACE_MS
                                                         : NOTICE_MS;
    if (address_read(&to, &a, p->settings, usual_headers(x, &a), &known, &why)) {
        plan.url = to.url;
        plan.headers = to.headers;
        x->call = http_start(p->http, &plan, &why);
    }
    x->shown = arena_str(&x->arena, to.shown);
    arena_free(&a);
    if (!x->call)
        fail(x, (channel_fault){why.message, EFFECT_MAY_RETRY});
    else if (x->barrier &&
             x->purpose == LISTENING) /* some servers send no headers before their first event */
        uv_timer_start(&x->timer, on_due, BARRIER_MS, 0);
}

static void on_due(uv_timer_t *timer)
{
    exchange *x = timer->data;
    if (!x->call)
        begin(x);
    else if (x->endpoint->closing)
        end_exchange(x, NULL);
    else
        lift_barrier(x);
}

static exchange *add_exchange(endpoint *p, purpose why, const char *method)
{
    exchange *x = malloc(sizeof *x);
    if (!x)
        return NULL;
    *x = (exchange){p, .purpose = why, .method = method, .session = p->session, .queued = true};
    uv_timer_init(p->loop, &x->timer);
    x->timer.data = x;
    list_push(&p->exchanges, &x->link);
    return x;
}

static bool post(channel *ch, val message, val headers)
{
    endpoint *p = (endpoint *)ch;
    val method = val_get(message, "method");
    int64_t id = method ? val_int_or(val_get(message, "id"), 0) : 0;
    exchange *x = add_exchange(p, id ? ASKING : TELLING, "POST");
    if (!x)
        return false;
    x->id = id;
    x->body = json_text(&x->arena, message);
    x->headers = val_copy(&x->arena, headers);
    x->opens_session = val_is_str(method, "initialize");
    /* A server refuses the requests that overtake this. */
    x->barrier = val_is_str(method, "notifications/initialized");
    if (val_failed(x->body) || x->arena.failed) {
        remove_exchange(x);
        return false;
    }
    exchange *listener =
        x->barrier && val_get(p->settings, "elicitation") ? add_exchange(p, LISTENING, "GET") : NULL;
    if (listener)
        listener->barrier = true;
    advance(p);
    return true;
}

static void drop(channel *ch, int64_t id)
{
    LIST_EACH(&((endpoint *)ch)->exchanges, exchange, link, x)
        if (x->purpose == ASKING && x->id == id)
            remove_exchange(x);
}

static void close_channel(channel *ch)
{
    endpoint *p = (endpoint *)ch;
    p->closing = true;
    LIST_EACH(&p->exchanges, exchange, link, x)
        if (x->purpose != TELLING)
            remove_exchange(x);
        else if (x->call)
            uv_timer_start(&x->timer, on_due, LIMIT_COMMAND_GRACE_MS, 0);
    proceed(p);
}

channel *channel_over_http(uv_loop_t *loop, val settings, const channel_owner *to, problem *why,
                           effect_verdict *verdict)
{
    endpoint *p = malloc(sizeof *p);
    *verdict = EFFECT_MAY_RETRY;
    problem_set(why, "out of memory");
    if (!p)
        return NULL;
    *p = (endpoint){{post, drop, close_channel, NULL, *to}, loop, http_open(loop)};
    arena *a = &p->channel.arena;
    p->settings = val_copy(a, settings);
    a->failed |= !p->http || !secrets_add_named(&p->channel.secrets, a, val_get(settings, "hide"));
    if (address_read(&(address){0}, a, settings, NULL, &p->channel.secrets, why))
        return &p->channel;
    *verdict = a->failed ? EFFECT_MAY_RETRY : EFFECT_NEEDS_PERSON;
    close_channel(&p->channel);
    return NULL;
}
