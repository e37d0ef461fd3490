/* The stream of store-wide changes. One survey serves all of its listeners, and none is made without any. */
#pragma once

#include "sdk/report/events.h"
#include "workers/server/crew.h"
#include "workers/server/live/notices.h"

typedef struct {
    list listeners;
    uv_timer_t timer;
    uint64_t rested_ms; /* the next survey waits until then */
    bool surveying, due;
    arena heard;
    val ended; /* ids, in `heard`: a run that is retried may end again between two surveys */
    /* The job's, while it runs */
    job job;
    survey survey;
    arena found;
    val suspects, runs;
    uint64_t inbox_hash;
    int64_t inbox_count;
    bool inbox_changed;
    uint64_t took_ms;
} changes;

void changes_open(server *s);
void changes_hear(server *s, const notice *n);
void changes_poll(server *s);
void changes_free(changes *c);
