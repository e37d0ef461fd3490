/* The HTTP server. Its loop runs on the caller's thread and never waits for the store or the host: routes and
 * reads of the journal run on crews of threads, and the host's observer only leaves notices for the loop. */
#pragma once

#include "engine/value/value.h"

#include <pawl/host.h>

typedef struct server server;

/* All of it is borrowed until server_free. */
typedef struct {
    int listener; /* from listener_open; the server closes it */
    val tokens;   /* from access_tokens */
    val hosts;    /* names that a request may have as its Host, besides loopback's */
    val agents;   /* {name: settings} */
    int64_t idle_ms;
} server_config;

/* Starts no thread. NULL, with the reason in `failure`, if it cannot. */
server *server_new(arena *a, const server_config *config, val *failure);
/* For pawl_observe, with the server as its data. */
void server_observe(const pawl_event *e, void *data);
/* Serves until `stop_fd` is readable, then answers what it has begun. Returns NULL or a failure. */
val server_run(server *s, arena *a, pawl_host *host, int stop_fd);
/* Once the host is closed. */
void server_free(server *s);
