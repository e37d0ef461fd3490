#include "workers/host/watchdog.h"

#include "sdk/host/host.h"

#include <time.h>

static void bark(watchdog *w, int seconds)
{
    arena a = {0};
    const char *run_id = NULL;
    const char *name = driver_name_running(w->host->pump.driver, &a, &run_id);
    val text = val_strf(&a,
                        "\"%s\" has run for %d s without a durable call, and holds up every run; "
                        "long work belongs in a step",
                        name ? name : "", seconds);
    if (name)
        app_notify(&w->host->app, w->host, &(event){EVENT_WARNING, run_id, WATCHDOG_EVENT, seconds, text});
    arena_free(&a);
}

static void *watch_scopes(void *data)
{
    watchdog *w = data;
    uint64_t last = 0;
    for (int seconds = 0;;) {
        struct timespec until;
        clock_gettime(CLOCK_MONOTONIC, &until);
        until.tv_sec++;
        if (sem_clockwait(&w->closing, CLOCK_MONOTONIC, &until) == 0)
            return NULL;
        uint64_t now = driver_running(w->host->pump.driver);
        seconds = now != 0 && now == last ? seconds + 1 : 0;
        last = now;
        if (seconds == WATCHDOG_FIRST_S || seconds == WATCHDOG_LAST_S)
            bark(w, seconds);
    }
}

void watchdog_start(watchdog *w, pawl_host *host)
{
    w->host = host;
    w->started = host->app.observers.len > 0 && sem_init(&w->closing, 0, 0) == 0 &&
                 pthread_create(&w->thread, NULL, watch_scopes, w) == 0;
}

void watchdog_stop(watchdog *w)
{
    if (!w->started)
        return;
    sem_post(&w->closing);
    pthread_join(w->thread, NULL);
    sem_destroy(&w->closing);
}
