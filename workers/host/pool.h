/* The threads that run step bodies. A body may block for as long as it likes, so a thread is added whenever
 * work is waiting and every thread is inside one. */
#pragma once

#include "engine/base/effect.h"

#include <pthread.h>
#include <signal.h>

enum { SIGNAL_STACK_BYTES = 64 * 1024 }; /* a handler needs a stack of its own when another overflows */

typedef struct {
    pthread_mutex_t mutex;
    pthread_cond_t work;
    list added, waiting, finished; /* of effect */
    buf threads;                   /* of pthread_t */
    size_t idle;
    bool summoned; /* a thread has been woken or started, and has not yet looked for work */
    bool closing;
    atomic_bool has_finished; /* a hint, for reading without the lock */
    sigset_t signals;
    struct pawl_app *app;
    void (*ready)(void *data);
    void *data;
} pool;

/* Bodies run with the signal mask of the thread that calls this. `ready` is called, on one of the pool's
 * threads, when there is something to collect. */
void pool_init(pool *p, struct pawl_app *app, void (*ready)(void *data), void *data);
/* One thread calls these two. Bodies are handed over together, since waking a thread costs more than most do.
 */
void pool_add(pool *p, effect *e);
void pool_start_added(pool *p);
/* Stays awake for about as long as it would take to be woken. True if there is something to collect. */
bool pool_await_briefly(pool *p);
void pool_collect(pool *p, list *finished);
/* Every effect must have been collected. */
void pool_free(pool *p);
