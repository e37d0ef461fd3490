/* The handshake. Any answer to the probe but one that names the stateless version leads to `initialize`, and
 * so do silence and death, which is how some older servers take a method that they do not know.
 *
 *     server/discover ---> READY <--- notifications/initialized
 *            |               |                 ^
 *            |               +-- stale --+     |
 *            +---------------------------+-> initialize
 */
#include "workers/mcp/connection.h"

#include "engine/value/json.h"
#include "journal/base/limits.h"
#include "workers/http/address.h"
#include "workers/mcp/content.h"
#include "workers/mcp/mirror.h"

#include <pawl/base.h>
#include <stdlib.h>

#define META "io.modelcontextprotocol/"

enum { METHOD_NOT_FOUND = -32601, UNSUPPORTED_VERSION = -32022, USUAL_START_MS = 60000 };

static const char STATELESS[] = "2026-07-28";
static const char *const WITH_HANDSHAKE[] = {"2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"};

static void on_closed(uv_handle_t *timer)
{
    connection *c = timer->data;
    if (--c->open_handles > 0)
        return;
    arena_free(&c->arena);
    free(c);
}

static void collapse(connection *c, channel_fault fault)
{
    if (c->state == CLOSED)
        return;
    c->state = CLOSED;
    list_remove(&c->link);
    for (mcp_request *r; (r = LIST_POP(&c->requests, mcp_request, link));) {
        channel_fault own = fault;
        own.status = 0;
        own.verdict = r->id                             ? EFFECT_UNKNOWN
                      : fault.verdict == EFFECT_UNKNOWN ? EFFECT_MAY_RETRY
                                                        : fault.verdict;
        r->failed(r, &own);
    }
    if (c->channel)
        c->channel->close(c->channel);
    uv_close((uv_handle_t *)&c->deadline, on_closed);
    uv_close((uv_handle_t *)&c->pause, on_closed);
}

void connection_close(connection *c)
{
    collapse(c, (channel_fault){"the connection was closed", EFFECT_MAY_RETRY});
}

/* Sending */

static void on_no_memory(uv_timer_t *timer)
{
    collapse(timer->data, (channel_fault){"out of memory", EFFECT_MAY_RETRY});
}

/* It frees `a`. A failure is dealt with from the loop, so that no caller finds the connection closed under
 * it. */
static bool transmit(connection *c, arena *a, val message, val headers)
{
    message = val_with(a, message, "jsonrpc", val_str(a, "2.0"));
    bool sent = !a->failed && !val_failed(message) && c->channel->send(c->channel, message, headers);
    if (!sent)
        uv_timer_start(&c->deadline, on_no_memory, 0, 0);
    arena_free(a);
    return sent;
}

static val capabilities(const connection *c, arena *a)
{
    val none = val_object(a, NULL, NULL);
    return val_object(a, "elicitation",
                      val_get(c->settings, "elicitation") ? val_object(a, "form", none, NULL) : NULL, NULL);
}

static val client_info(arena *a)
{
    return val_object(a, "name", val_str(a, "pawl"), "version", val_str(a, pawl_version()), NULL);
}

/* Returns its id, or 0 if it was not sent. */
static int64_t send_request(connection *c, const char *method, val params, val headers)
{
    arena scratch = {0}, *a = &scratch;
    if (c->channel->stateless) {
        val meta = val_with(a, val_get(params, "_meta"), META "protocolVersion", val_str(a, STATELESS));
        meta = val_with(a, meta, META "clientCapabilities", capabilities(c, a));
        params = val_with(a, params, "_meta", val_with(a, meta, META "clientInfo", client_info(a)));
        headers = val_with(a, headers, "Mcp-Method", val_str(a, method));
        headers = val_with(a, headers, "Mcp-Name", mirror_value(a, val_get(params, "name")));
    }
    val message =
        val_object(a, "id", val_int(a, ++c->last_id), "method", val_str(a, method), "params", params, NULL);
    return transmit(c, a, message, c->channel->stateless ? headers : NULL) ? c->last_id : 0;
}

static void send_waiting(connection *c)
{
    LIST_EACH(&c->requests, mcp_request, link, r) {
        if (r->id)
            continue;
        r->id = send_request(c, r->method, r->params, r->headers);
        r->sent(r);
    }
}

void connection_ask(connection *c, mcp_request *r)
{
    r->id = 0;
    list_push(&c->requests, &r->link);
    if (c->state != READY)
        return;
    uv_timer_stop(&c->pause);
    send_waiting(c);
}

static void drop(connection *c, int64_t id)
{
    if (c->channel->drop)
        c->channel->drop(c->channel, id);
}

void connection_withdraw(connection *c, mcp_request *r, const char *reason)
{
    list_remove(&r->link);
    if (!r->id)
        return;
    drop(c, r->id);
    if (c->channel->drop && c->channel->stateless) /* to such a server, closing the stream says it */
        return;
    arena a = {0};
    val params = val_object(&a, "requestId", val_int(&a, r->id), "reason", val_str(&a, reason), NULL);
    transmit(c, &a, val_object(&a, "method", val_str(&a, "notifications/cancelled"), "params", params, NULL),
             NULL);
}

static void on_rested(uv_timer_t *timer)
{
    connection_close(timer->data);
}

void connection_rest(connection *c, int64_t wait_ms)
{
    if (c->state == READY)
        uv_timer_start(&c->pause, on_rested, (uint64_t)wait_ms, 0);
    else
        connection_close(c);
}

/* The handshake */

static int64_t start_timeout_ms(const connection *c)
{
    return val_int_or(val_get(c->settings, "start_timeout_ms"), USUAL_START_MS);
}

static void on_too_slow(uv_timer_t *timer)
{
    connection *c = timer->data;
    val cause =
        val_strf(&c->arena, "it did not answer within its start_timeout of %" PRId64 " ms%s",
                 start_timeout_ms(c), c->channel->last_words ? c->channel->last_words(c->channel) : "");
    collapse(c, (channel_fault){val_slice(cause).data, EFFECT_FINAL});
}

static void become_ready(connection *c, const char *version)
{
    c->state = READY;
    c->channel->version = version;
    c->channel->stateless = version == STATELESS;
    drop(c, c->probe_id);
    c->probe_id = c->initialize_id = 0;
    uv_timer_stop(&c->deadline);
    uv_timer_stop(&c->pause);
    arena a = {0};
    if (version == STATELESS ||
        transmit(c, &a, val_object(&a, "method", val_str(&a, "notifications/initialized"), NULL), NULL))
        send_waiting(c);
}

static void initialize(connection *c)
{
    arena *a = &c->arena;
    c->state = INITIALIZING;
    c->channel->version = NULL;
    c->channel->stateless = false;
    uv_timer_stop(&c->pause);
    c->initialize_id =
        send_request(c, "initialize",
                     val_object(a, "protocolVersion", val_str(a, WITH_HANDSHAKE[0]), "capabilities",
                                capabilities(c, a), "clientInfo", client_info(a), NULL),
                     NULL);
}

/* The probe's answer still counts if it comes: the server may only be slow to start. */
static void on_silence(uv_timer_t *timer)
{
    initialize(timer->data);
}

static void probe(connection *c)
{
    c->channel->version = STATELESS;
    c->channel->stateless = true;
    c->probe_id = send_request(c, "server/discover", NULL, NULL);
    uv_timer_start(&c->pause, on_silence, LIMIT_MCP_PROBE_MS, 0);
}

static const char *common_handshake(val versions)
{
    for (size_t i = 0; i < COUNT_OF(WITH_HANDSHAKE); i++)
        if (val_holds_str(versions, WITH_HANDSHAKE[i]))
            return WITH_HANDSHAKE[i];
    return NULL;
}

static void refuse_versions(connection *c, val versions)
{
    problem why;
    problem_set(&why, "it speaks the versions %s, and Pawl those from %s to %s",
                json_excerpt(&c->arena, secrets_hide(&c->channel->secrets, &c->arena, versions)),
                WITH_HANDSHAKE[COUNT_OF(WITH_HANDSHAKE) - 1], STATELESS);
    collapse(c, (channel_fault){why.message, EFFECT_FINAL});
}

static void take_probe(connection *c, val result, val error)
{
    bool refused = val_int_or(val_get(error, "code"), 0) == UNSUPPORTED_VERSION;
    val versions =
        refused ? val_get(val_get(error, "data"), "supported") : val_get(result, "supportedVersions");
    c->is_stateless_too = val_holds_str(versions, STATELESS);
    c->probe_id = 0;
    if (c->state != PROBING)
        return;
    if (c->is_stateless_too && refused && !c->probed_twice) {
        c->probed_twice = true;
        probe(c);
    } else if (c->is_stateless_too) {
        become_ready(c, STATELESS);
    } else if (val_len(versions) > 0 && !common_handshake(versions)) {
        refuse_versions(c, versions);
    } else {
        initialize(c);
    }
}

static void take_initialized(connection *c, val result)
{
    val versions = VAL_LIST_OF(&c->arena, val_get(result, "protocolVersion"));
    if (c->arena.failed)
        collapse(c, (channel_fault){"out of memory", EFFECT_MAY_RETRY});
    else if (common_handshake(versions))
        become_ready(c, common_handshake(versions));
    else
        refuse_versions(c, versions);
}

/* Receiving */

static mcp_request *find_request(const connection *c, int64_t id)
{
    LIST_EACH(&c->requests, mcp_request, link, r)
        if (id != 0 && r->id == id)
            return r;
    return NULL;
}

static bool open_channel(connection *c, problem *why, effect_verdict *verdict);

static void take_death(connection *c, const channel_fault *fault)
{
    /* One that may have died of the probe is started again, and spared it. */
    if (c->probe_id == 0 || !fault->unanswered) {
        collapse(c, *fault);
        return;
    }
    problem why;
    effect_verdict verdict = EFFECT_FINAL;
    c->channel->close(c->channel);
    c->probe_id = 0;
    if (open_channel(c, &why, &verdict))
        initialize(c);
    else
        collapse(c, (channel_fault){why.message, verdict});
}

static void take_stale(connection *c, mcp_request *r)
{
    r->resent = true;
    r->id = 0;
    if (c->state == READY && c->channel->version) {
        send_waiting(c);
    } else if (c->state == READY) {
        uv_timer_start(&c->deadline, on_too_slow, (uint64_t)start_timeout_ms(c), 0);
        initialize(c);
    }
}

static void on_failed(void *owner, int64_t id, const channel_fault *fault)
{
    connection *c = owner;
    mcp_request *r = find_request(c, id);
    bool is_busy = address_judge_status(fault->status, true) != EFFECT_FINAL;
    if (id == 0) {
        take_death(c, fault);
    } else if (id == c->probe_id && !is_busy && (fault->error || fault->status || fault->unanswered)) {
        take_probe(c, NULL, fault->error);
    } else if (id == c->initialize_id && c->is_stateless_too) {
        become_ready(c, STATELESS);
    } else if (id == c->probe_id || id == c->initialize_id) {
        channel_fault whole = *fault;
        whole.verdict = fault->status ? address_judge_status(fault->status, false) : fault->verdict;
        collapse(c, whole);
    } else if (r && fault->stale && !r->resent) {
        take_stale(c, r);
    } else if (r) {
        list_remove(&r->link);
        r->failed(r, fault);
    }
}

static void answer_server(connection *c, val request)
{
    arena a = {0};
    val result = val_is_str(val_get(request, "method"), "ping") ? val_object(&a, NULL, NULL)
                                                                : content_answer(&a, request, c->settings);
    val error = result ? NULL
                       : val_object(&a, "code", val_int(&a, METHOD_NOT_FOUND), "message",
                                    val_str(&a, "Method not found"), NULL);
    transmit(c, &a, val_object(&a, "id", val_get(request, "id"), "result", result, "error", error, NULL),
             NULL);
}

static void take_error(connection *c, int64_t id, val error)
{
    arena a = {0};
    val safe = secrets_hide(&c->channel->secrets, &a, error);
    val cause = val_strf(&a, "%s (error %s)", val_str_or(val_get(safe, "message"), "it refused"),
                         json_excerpt(&a, val_get(safe, "code")));
    on_failed(c, id, &(channel_fault){val_slice(cause).data, EFFECT_FINAL, .error = error});
    arena_free(&a);
}

static void on_received(void *owner, val message)
{
    connection *c = owner;
    for (size_t i = 0; val_kind_of(message) == VAL_LIST && i < val_len(message) && c->state != CLOSED; i++)
        on_received(c, val_at(message, i));
    val error = val_get(message, "error"), result = val_get(message, "result");
    if (val_get(message, "method") && !val_is_null(val_get(message, "id")))
        answer_server(c, message);
    int64_t id = val_int_or(val_get(message, "id"), c->state == PROBING && error ? c->probe_id : 0);
    if (id == 0 || val_get(message, "method") || (!result && !error))
        return;
    mcp_request *r = find_request(c, id);
    if (!val_is_null(error)) {
        take_error(c, id, error);
    } else if (id == c->probe_id) {
        take_probe(c, result, NULL);
    } else if (id == c->initialize_id) {
        take_initialized(c, result);
    } else if (r) {
        list_remove(&r->link);
        r->answered(r, result);
    }
}

static bool open_channel(connection *c, problem *why, effect_verdict *verdict)
{
    c->channel = (val_get(c->settings, "command") ? channel_over_stdio : channel_over_http)(
        c->pause.loop, c->settings, &(channel_owner){on_received, on_failed, c}, why, verdict);
    return c->channel != NULL;
}

connection *connection_open(uv_loop_t *loop, val settings, problem *why, effect_verdict *verdict)
{
    connection *c = calloc(1, sizeof *c);
    *verdict = EFFECT_MAY_RETRY;
    problem_set(why, "out of memory");
    if (!c)
        return NULL;
    uv_timer_init(loop, &c->deadline);
    uv_timer_init(loop, &c->pause);
    c->deadline.data = c->pause.data = c;
    c->open_handles = 2;
    c->settings = val_copy(&c->arena, settings);
    if (val_failed(c->settings) || !open_channel(c, why, verdict)) {
        connection_close(c);
        return NULL;
    }
    uv_timer_start(&c->deadline, on_too_slow, (uint64_t)start_timeout_ms(c), 0);
    probe(c);
    return c;
}
