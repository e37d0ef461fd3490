/* A way to exchange JSON-RPC messages with an MCP server: its standard streams, or Streamable HTTP. Callbacks
 * come from the loop, never from inside these functions, and may call any of them. What they are given lasts
 * until they return. */
#pragma once

#include "engine/base/effect.h"
#include "journal/base/problem.h"
#include "workers/base/secrets.h"

#include <uv.h>

typedef struct {
    const char *cause;      /* with secrets hidden */
    effect_verdict verdict; /* unless there is a status to judge by */
    int status;             /* of an HTTP reply that refuses; else 0 */
    int64_t retry_after_ms;
    val error;       /* the JSON-RPC error in that reply, or NULL */
    bool stale;      /* the server has forgotten the session, and so did not act */
    bool unanswered; /* the server itself ended its reply, or its life, with no answer */
} channel_fault;

typedef struct {
    void (*received)(void *owner, val message);
    /* The request with this id will get no answer. With the id 0 none will, and the owner must close the
     * channel. */
    void (*failed)(void *owner, int64_t id, const channel_fault *fault);
    void *owner;
} channel_owner;

typedef struct channel channel;

struct channel {
    /* Copies what it needs; false if out of memory. `headers` is an object of further ones, for HTTP. */
    bool (*send)(channel *ch, val message, val headers);
    void (*drop)(channel *ch,
                 int64_t id); /* nobody waits for this answer any more; NULL if that changes nothing */
    /* No callback comes after it. The channel takes its leave of the server, briefly, and frees itself. */
    void (*close)(channel *ch);
    /* For a server that is about to be closed: the end of its log, as tail_quote gives it. May be NULL. */
    const char *(*last_words)(channel *ch);

    channel_owner to;
    arena arena;
    secrets secrets;
    /* The owner sets these. A channel clears `version` when the server has forgotten the handshake. */
    const char *version;
    bool stateless;
};

/* `settings` are as mcp.h gives them, and are copied. NULL, with `why` and `verdict` set, if it cannot be
 * opened. */
channel *channel_over_stdio(uv_loop_t *loop, val settings, const channel_owner *to, problem *why,
                            effect_verdict *verdict);
channel *channel_over_http(uv_loop_t *loop, val settings, const channel_owner *to, problem *why,
                           effect_verdict *verdict);
