/* A scope that neither returns nor makes a durable call holds up every run of its host. This thread names it.
 */
#pragma once

#include <pawl/host.h>
#include <pthread.h>
#include <semaphore.h>

enum { WATCHDOG_FIRST_S = 5, WATCHDOG_LAST_S = 60 };

/* The name of its PAWL_EVENT_WARNING, whose `attempt` is the seconds that have passed: one of the two above.
 */
#define WATCHDOG_EVENT "stuck"

typedef struct {
    pawl_host *host;
    pthread_t thread;
    sem_t closing;
    bool started;
} watchdog;

void watchdog_start(watchdog *w, pawl_host *host); /* does nothing if nobody would hear */
void watchdog_stop(watchdog *w);
