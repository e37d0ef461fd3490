/* A few threads that do blocking work for a loop. libuv's own four are shared with DNS and files. */
#pragma once

#include "journal/base/list.h"

#include <pthread.h>
#include <uv.h>

enum { CREW_MOST_THREADS = 16 };

typedef struct job {
    list_link link;
    void (*work)(void *data); /* on one of the crew's threads */
    void (*done)(void *data); /* then on the loop's */
    void *data;
} job;

typedef struct {
    pthread_mutex_t mutex;
    pthread_cond_t called;
    list waiting, finished;
    bool closing;
    pthread_t threads[CREW_MOST_THREADS];
    size_t thread_count;
    uv_async_t news;
    size_t jobs; /* given and not yet done; the loop's */
} crew;

/* 0, or one of libuv's errors. Either way crew_stop ends it, as it does a zeroed crew. */
int crew_start(crew *c, uv_loop_t *loop, size_t threads);
void crew_give(crew *c, job *j);
/* Every job must be done. The loop's owner closes `news`. */
void crew_stop(crew *c);
