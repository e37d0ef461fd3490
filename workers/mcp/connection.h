/* One run's dealings with one MCP server: finding out which protocol it speaks, and matching answers to
 * requests. A connection closes itself when its server fails, and leaves the list that it is in. */
#pragma once

#include "workers/mcp/channel.h"

typedef struct connection connection;
typedef struct mcp_request mcp_request;

/* The asker's, until one of the last two callbacks comes or it is withdrawn. They come from the loop or from
 * connection_close, and what they are given lasts until they return. */
struct mcp_request {
    const char *method;
    val params;
    val headers; /* further ones, for a stateless server over HTTP */
    void (*sent)(mcp_request *r);
    void (*answered)(mcp_request *r, val result);
    void (*failed)(mcp_request *r, const channel_fault *fault);

    int64_t id; /* 0 until it is sent */
    bool resent;
    list_link link;
};

typedef enum { PROBING, INITIALIZING, READY, CLOSED } connection_state;

struct connection {
    arena arena;
    val settings;
    channel *channel; /* it knows the secrets and the protocol's version */
    connection_state state;
    list requests;
    int64_t last_id, probe_id, initialize_id;
    bool probed_twice, is_stateless_too;
    uv_timer_t deadline, pause;
    int open_handles;
    list_link link; /* the owner's */
};

/* `settings` are as mcp.h gives them, and are copied. NULL, with `why` and `verdict` set, if it cannot be
 * opened. */
connection *connection_open(uv_loop_t *loop, val settings, problem *why, effect_verdict *verdict);
void connection_ask(connection *c, mcp_request *r);
/* Tells the server to stop, if it has been asked. No callback comes. */
void connection_withdraw(connection *c, mcp_request *r, const char *reason);
/* Closes it after this long, unless it is asked something first. */
void connection_rest(connection *c, int64_t wait_ms);
void connection_close(connection *c);
