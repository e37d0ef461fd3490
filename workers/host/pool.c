#include "workers/host/pool.h"

#include "journal/base/limits.h"
#include "sdk/flow/step.h"
#include "workers/base/clock.h"
#include "workers/host/isolate.h"

#include <sched.h>

enum { BRIEF_US = 60 };

static void *work(void *data);

void pool_init(pool *p, struct pawl_app *app, void (*ready)(void *data), void *data)
{
    *p = (pool){PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER, .app = app, ready, data};
    pthread_sigmask(SIG_SETMASK, NULL, &p->signals);
}

/* One thread at a time is called, and calls the next only if work is left. So quick bodies keep few threads
 * busy, and blocking ones soon have one each. */
static void summon(pool *p)
{
    if (p->summoned || p->waiting.count == 0)
        return;
    if (p->idle > 0) {
        p->summoned = true;
        pthread_cond_signal(&p->work);
        return;
    }
    size_t count = BUF_COUNT(&p->threads, pthread_t);
    p->threads.failed = false;
    pthread_t *thread = count < LIMIT_STEP_THREADS ? buf_extend(&p->threads, sizeof *thread) : NULL;
    p->summoned = thread && pthread_create(thread, NULL, work, p) == 0;
    if (!p->summoned)
        buf_truncate(&p->threads, count * sizeof *thread);
}

static void finish(pool *p, effect *e)
{
    list_push(&p->finished, &e->link);
    if (p->finished.count > 1)
        return;
    atomic_store_explicit(&p->has_finished, true, memory_order_relaxed);
    p->ready(p->data);
}

static void *work(void *data)
{
    pool *p = data;
    char signal_stack[SIGNAL_STACK_BYTES];
    stack_t former;
    sigaltstack(&(stack_t){.ss_sp = signal_stack, .ss_size = sizeof signal_stack}, &former);
    pthread_sigmask(SIG_SETMASK, &p->signals, NULL);
    pthread_mutex_lock(&p->mutex);
    p->summoned = false;
    while (!p->closing) {
        effect *e = LIST_POP(&p->waiting, effect, link);
        if (!e) {
            p->idle++;
            pthread_cond_wait(&p->work, &p->mutex);
            p->idle--;
            p->summoned = false;
            continue;
        }
        summon(p);
        pthread_mutex_unlock(&p->mutex);
        atomic_store_explicit(&e->began_ms, clock_now_ms(), memory_order_relaxed);
        const pawl_step_def *step = e->code;
        (step && step->isolate ? isolate_perform : step_perform)(&(pawl_io){e, p->app});
        pthread_mutex_lock(&p->mutex);
        finish(p, e);
    }
    pthread_mutex_unlock(&p->mutex);
    sigaltstack(&former, NULL);
    return NULL;
}

void pool_add(pool *p, effect *e)
{
    atomic_store_explicit(&e->began_ms, INT64_MAX, memory_order_relaxed);
    list_push(&p->added, &e->link);
}

void pool_start_added(pool *p)
{
    if (p->added.count == 0)
        return;
    pthread_mutex_lock(&p->mutex);
    list_move_all(&p->waiting, &p->added);
    summon(p);
    for (effect *e = NULL; p->threads.len == 0 && (e = LIST_POP(&p->waiting, effect, link));) {
        e->result = val_out_of_memory();
        finish(p, e);
    }
    pthread_mutex_unlock(&p->mutex);
}

bool pool_await_briefly(pool *p)
{
    int64_t until_us = clock_steady_us() + BRIEF_US;
    while (!atomic_load(&p->has_finished) && clock_steady_us() < until_us)
        sched_yield();
    return atomic_load(&p->has_finished);
}

void pool_collect(pool *p, list *finished)
{
    pthread_mutex_lock(&p->mutex);
    list_move_all(finished, &p->finished);
    atomic_store_explicit(&p->has_finished, false, memory_order_relaxed);
    pthread_mutex_unlock(&p->mutex);
}

void pool_free(pool *p)
{
    pthread_mutex_lock(&p->mutex);
    p->closing = true;
    pthread_cond_broadcast(&p->work);
    pthread_mutex_unlock(&p->mutex);
    for (size_t i = 0; i < BUF_COUNT(&p->threads, pthread_t); i++)
        pthread_join(BUF_ITEMS(&p->threads, pthread_t)[i], NULL);
    buf_free(&p->threads);
    pthread_cond_destroy(&p->work);
    pthread_mutex_destroy(&p->mutex);
}
