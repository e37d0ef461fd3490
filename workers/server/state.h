/* What the parts of the server share. Other threads may read `config`, `host` and `spec`, and use what is
 * atomic; the rest is the loop's. */
#pragma once

#include "sdk/report/history.h"
#include "workers/server/crew.h"
#include "workers/server/live/changes.h"
#include "workers/server/live/notices.h"
#include "workers/server/server.h"

#include <microhttpd.h>
#include <stdatomic.h>

enum { STATUS_CLASSES = 6, KEPT_HISTORIES = 4 };

typedef struct {
    atomic_llong events[PAWL_EVENT_PROGRESS + 1];
    atomic_llong ended[RUN_STATUS_COUNT];
    atomic_llong responses[STATUS_CLASSES];
    atomic_llong connections, streams;
} tally;

struct server {
    server_config config;
    pawl_host *host;
    val spec; /* openapi.yaml */
    tally tally;
    _Atomic(run_history *) histories[KEPT_HISTORIES]; /* a reader takes one out while it uses it */
    atomic_llong histories_idle_ms;
    int64_t started_ms;
    uv_loop_t loop;
    uv_prepare_t before_sleep;
    uv_poll_t sockets, stop;
    uv_timer_t next_run, tick;
    struct MHD_Daemon *daemon;
    bool resumed; /* a connection was, so the daemon must run again */
    int64_t most_streams;
    /* Apart, so that a slow disk holds up no read, and a long search no stream. */
    crew writers, readers, followers;
    list connections, exchanges;
    notices notices;
    map topics;
    list due_followers;
    size_t reads; /* of theirs, under way */
    changes changes;
    uint64_t stopping_since_ms; /* by the loop's clock; 0 while it serves */
};
