/* The real host: a libuv loop on a thread of its own, which turns the pump and carries out effects. Callbacks
 * only take note of what happened. Scopes run just before the loop sleeps, and so never inside libcurl. */
#include "sdk/pump/outlet.h"
#include "sdk/value/frame.h"
#include "workers/base/clock.h"
#include "workers/host/pool.h"
#include "workers/host/watchdog.h"
#include "workers/host/writer.h"
#include "workers/model/models.h"
#include "workers/tools/tools.h"

#include <malloc.h>
#include <sodium.h>
#include <stdlib.h>
#include <string.h>

enum { POLL_MS = 1000, CROWD = 32, TURNS_IN_A_ROW = 16 };

typedef struct {
    pawl_host host;
    uv_loop_t loop;
    uv_async_t wakeup;
    uv_prepare_t before_sleep;
    uv_timer_t next_turn, poll;
    uv_poll_t hint;
    pthread_t thread;
    pool pool;
    writer writer;
    watchdog watchdog;
    char signal_stack[SIGNAL_STACK_BYTES];
    models *models;
    tools *tools;
    size_t bodies, transfers; /* effects under way on the pool, and on the loop */
    bool was_crowded;         /* since memory was last given back */
    atomic_bool closing;
} live_host;

static _Thread_local const pawl_host *pumping;

static live_host *live(pawl_host *h)
{
    return (live_host *)h;
}

static int64_t now_ms(pawl_host *h)
{
    (void)h;
    return clock_now_ms();
}

static uint64_t draw(pawl_host *h)
{
    (void)h;
    uint64_t bits = 0;
    randombytes_buf(&bits, sizeof bits);
    return bits;
}

static void wake(void *data)
{
    uv_async_send(&((live_host *)data)->wakeup);
}

static void nudge(pawl_host *h)
{
    wake(h);
}

static bool is_pumping(pawl_host *h)
{
    return pumping == h;
}

static void transfer_finished(effect *e)
{
    live_host *l = e->host;
    l->transfers--;
    outlet_close(&l->host, e);
    driver_finished(l->host.pump.driver, e);
    wake(l);
}

static void streamed(effect *e, slice text)
{
    outlet_stream(e->host, e, text);
}

static void run_body(void *data, effect *e)
{
    live_host *l = data;
    l->bodies++;
    pool_add(&l->pool, e);
}

static void launch(pawl_host *h, effect *e)
{
    live_host *l = live(h);
    if (e->kind == EFFECT_STEP || e->kind == EFFECT_PROBE) {
        run_body(l, e);
        return;
    }
    l->transfers++;
    e->host = l;
    e->finished = transfer_finished;
    e->streamed = streamed;
    uv_update_time(&l->loop);
    if (e->kind == EFFECT_MODEL)
        models_start(l->models, e);
    else
        tools_start(l->tools, e);
}

static void stop(pawl_host *h, effect *e)
{
    (void)h;
    if (e->stop)
        e->stop(e);
}

static void released(pawl_host *h, const char *root, bool ended)
{
    if (live(h)->tools)
        tools_release(live(h)->tools, root, ended);
}

static bool idle(pawl_host *h, watcher *w, int64_t until_ms)
{
    int64_t wait_ms = until_ms - clock_now_ms();
    if (until_ms == 0 || wait_ms > 0)
        board_sleep(&h->board, w, until_ms == 0 ? 0 : wait_ms);
    return true;
}

static void collect(live_host *l)
{
    pump *p = &l->host.pump;
    if (writer_has_finished(&l->writer))
        pump_written(p);
    list finished = {0};
    pool_collect(&l->pool, &finished);
    for (effect *e = NULL; (e = LIST_POP(&finished, effect, link)); l->bodies--) {
        if (e->finished)
            e->finished(e); /* a custom model client's */
        else
            driver_finished(p->driver, e);
    }
}

/* False once there is nothing more to do without waiting. */
static bool turn(live_host *l)
{
    pump *p = &l->host.pump;
    collect(l);
    pool_start_added(&l->pool);
    bool has_batch = pump_turn(p);
    pool_start_added(&l->pool);
    if (!has_batch)
        return false;
    l->was_crowded |= driver_run_count(p->driver) >= CROWD;
    /* With nothing else to do meanwhile, handing the batch over would only add two thread switches. */
    bool alone = l->transfers == 0 && l->bodies == 0 && driver_run_count(p->driver) <= 1;
    if (!alone && writer_begin(&l->writer))
        return true;
    pump_write(p);
    pump_written(p);
    pool_start_added(&l->pool);
    if (alone && l->bodies == 1)
        pool_await_briefly(&l->pool);
    return true;
}

static void close_handle(uv_handle_t *handle)
{
    if (handle->loop && !uv_is_closing(handle))
        uv_close(handle, NULL);
}

static void on_timer(uv_timer_t *timer)
{
    (void)timer;
}

static void on_before_sleep(uv_prepare_t *handle)
{
    live_host *l = handle->data;
    pump *p = &l->host.pump;
    int turns = 0;
    while (turn(l) && ++turns < TURNS_IN_A_ROW)
        continue;
    if (atomic_load(&l->closing) && pump_is_empty(p) && l->bodies + l->transfers == 0) {
        uv_stop(&l->loop);
        return;
    }
    int64_t due_ms = turns == TURNS_IN_A_ROW ? 1 : pump_next_turn_ms(p);
    if (due_ms == 0) {
        uv_timer_stop(&l->next_turn);
        return;
    }
    int64_t wait_ms = due_ms - clock_now_ms();
    uv_update_time(&l->loop);
    uv_timer_start(&l->next_turn, on_timer, wait_ms > 0 ? (uint64_t)wait_ms : 0, 0);
}

/* A host may wait for days after a crowd of runs, and should not keep their memory meanwhile. */
static void give_memory_back(live_host *l)
{
    l->was_crowded = false;
    driver_shed(l->host.pump.driver);
#ifdef __GLIBC__
    malloc_trim(0);
#endif
}

static void on_poll(uv_timer_t *timer)
{
    live_host *l = timer->data;
    if (l->was_crowded && pump_is_empty(&l->host.pump))
        give_memory_back(l);
    pump_poll(&l->host.pump);
}

static void on_hint(uv_poll_t *handle, int status, int events)
{
    (void)status;
    (void)events;
    live_host *l = handle->data;
    store_clear_hint(l->host.store);
    pump_poll(&l->host.pump);
}

static void *run_loop(void *data)
{
    live_host *l = data;
    pumping = &l->host;
    stack_t former;
    sigaltstack(&(stack_t){.ss_sp = l->signal_stack, .ss_size = sizeof l->signal_stack}, &former);
    watchdog_start(&l->watchdog, &l->host);
    uv_run(&l->loop, UV_RUN_DEFAULT);
    watchdog_stop(&l->watchdog);
    sigaltstack(&former, NULL);
    return NULL;
}

static int add_handles(live_host *l)
{
    l->before_sleep.data = l->poll.data = l->hint.data = l;
    uv_prepare_init(&l->loop, &l->before_sleep);
    uv_prepare_start(&l->before_sleep, on_before_sleep);
    uv_timer_init(&l->loop, &l->next_turn);
    uv_timer_init(&l->loop, &l->poll);
    uv_timer_start(&l->poll, on_poll, POLL_MS, POLL_MS);
    int hint_fd = store_hint_fd(l->host.store);
    if (hint_fd >= 0 && uv_poll_init(&l->loop, &l->hint, hint_fd) == 0)
        uv_poll_start(&l->hint, UV_READABLE, on_hint);
    l->models = models_open(&l->loop, (body_runner){run_body, l});
    l->tools = tools_open(&l->loop);
    return l->models && l->tools ? uv_async_init(&l->loop, &l->wakeup, NULL) : UV_ENOMEM;
}

/* The program's signals go to its own threads, and a closed pipe or socket gives an error here. */
static int start_thread(live_host *l)
{
    static const int faults[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT, SIGTRAP, SIGPROF};
    sigset_t blocked;
    sigset_t before;
    sigfillset(&blocked);
    for (size_t i = 0; i < COUNT_OF(faults); i++)
        sigdelset(&blocked, faults[i]);
    pthread_sigmask(SIG_SETMASK, &blocked, &before);
    int error = pthread_create(&l->thread, NULL, run_loop, l);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return -error;
}

static void dismantle(live_host *l)
{
    pool_free(&l->pool);
    writer_free(&l->writer);
    models_close(l->models);
    tools_close(l->tools);
    l->tools = NULL;
    uv_handle_t *handles[] = {(uv_handle_t *)&l->wakeup, (uv_handle_t *)&l->before_sleep,
                              (uv_handle_t *)&l->next_turn, (uv_handle_t *)&l->poll, (uv_handle_t *)&l->hint};
    for (size_t i = 0; i < COUNT_OF(handles); i++)
        close_handle(handles[i]);
    uv_run(&l->loop, UV_RUN_DEFAULT);
    uv_loop_close(&l->loop);
}

static void close_host(pawl_host *h)
{
    live_host *l = live(h);
    atomic_store(&l->closing, true);
    wake(l);
    pthread_join(l->thread, NULL);
    dismantle(l);
    host_free(h);
    free(l);
}

static int start(live_host *l)
{
    int error = uv_loop_init(&l->loop);
    if (error)
        return error;
    pool_init(&l->pool, &l->host.app, wake, l);
    writer_init(&l->writer, &l->host.pump, wake, l);
    if ((error = add_handles(l)) || (error = start_thread(l)))
        dismantle(l);
    return error;
}

pawl_host *pawl_open(pawl_setup_fn setup, const pawl_open_opts *opts)
{
    static const host_ops ops = {now_ms, draw, launch, stop, nudge, is_pumping, idle, close_host, released};
    live_host *l = calloc(1, sizeof *l);
    if (!l) {
        frame_fail(val_out_of_memory());
        return NULL;
    }
    if (host_init(&l->host, &ops, setup, opts ? opts : &(pawl_open_opts){0})) {
        int error = start(l);
        if (!error)
            return &l->host;
        if (frame_arena())
            frame_fail(val_fail(frame_arena(), "system", "the host's thread cannot be started: %s",
                                uv_strerror(error)));
    }
    host_free(&l->host);
    free(l);
    return NULL;
}
