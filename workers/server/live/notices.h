/* What the host's observer hears, on its way to the loop. Leaving a notice takes a copy and no waiting. */
#pragma once

#include "journal/base/buf.h"
#include "workers/server/server.h"

#include <pthread.h>
#include <uv.h>

typedef struct {
    pawl_event_kind kind;
    int64_t attempt;
    const char *run, *name;
    slice text; /* of a chunk or a tool's remark */
} notice;

typedef struct {
    pthread_mutex_t mutex;
    buf left; /* each notice, then its strings */
    uv_async_t news;
} notices;

int notices_open(server *s); /* 0, or one of libuv's errors */
/* Hands on all that have been left. The loop does so by itself, too. */
void notices_deliver(server *s);
void notices_free(notices *n);
