#include "workers/cli/drive/interrupts.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

enum { SIGNAL_EXIT_BASE = 128, MOST_EARLY_SIGNALS = 2 };

struct interrupts {
    pthread_t thread;
    sigset_t watched, former_mask;
    int fd;
    atomic_int code;
    atomic_bool ending;
    pthread_mutex_t lock; /* guards the rest, and keeps `host` from being closed while it is being stopped */
    pawl_host *host;
    bool diverted, caught;
    const char *run; /* that a diverted Ctrl-C cancels */
};

/* The signal's number, or 0 if the time passed or the watch is ending. */
static int next_signal(interrupts *watch, const struct timespec *patience)
{
    int number = 0;
    do
        number = sigtimedwait(&watch->watched, NULL, patience);
    while (number < 0 && errno == EINTR);
    return number < 0 || watch->ending ? 0 : number;
}

static void cancel_if_caught(const interrupts *watch)
{
    pawl_frame *frame = watch->caught && watch->run && watch->host ? pawl_frame_open() : NULL;
    if (!frame)
        return;
    pawl_cancel(watch->host, watch->run, &(pawl_command_opts){.reason = "interrupted with Ctrl-C"});
    pawl_frame_close(frame);
}

static bool divert(interrupts *watch)
{
    pthread_mutex_lock(&watch->lock);
    bool diverts = watch->diverted && !(watch->caught && watch->run);
    if (diverts) {
        watch->caught = true;
        cancel_if_caught(watch);
        (void)eventfd_write(watch->fd, 1);
    }
    pthread_mutex_unlock(&watch->lock);
    return diverts;
}

static void *watch_signals(void *data)
{
    interrupts *watch = data;
    int number = 0, early = 0;
    do
        number = next_signal(watch, NULL);
    while (number == SIGINT && divert(watch));
    if (!number)
        return NULL;
    pthread_mutex_lock(&watch->lock);
    watch->code = SIGNAL_EXIT_BASE + number;
    if (watch->host)
        pawl_stop(watch->host);
    pthread_mutex_unlock(&watch->lock);
    (void)eventfd_write(watch->fd, 1);

    /* `timeout` and a closing terminal send their signal twice, and mean it once. */
    while (next_signal(watch, &(struct timespec){.tv_nsec = 500L * 1000 * 1000}))
        if (++early == MOST_EARLY_SIGNALS)
            _exit(watch->code);
    if (watch->ending)
        return NULL;
    (void)dprintf(STDERR_FILENO, "Letting the steps in flight finish. Ctrl-C again exits at once.\n");
    if (next_signal(watch, NULL))
        _exit(watch->code);
    return NULL;
}

interrupts *interrupts_start(void)
{
    interrupts *watch = calloc(1, sizeof *watch);
    if (!watch)
        return NULL;
    watch->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    watch->fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    sigemptyset(&watch->watched);
    sigaddset(&watch->watched, SIGINT);
    sigaddset(&watch->watched, SIGTERM);
    struct sigaction hangup; /* nohup ignores it, and a blocked signal would arrive all the same */
    if (sigaction(SIGHUP, NULL, &hangup) == 0 && hangup.sa_handler == SIG_DFL)
        sigaddset(&watch->watched, SIGHUP);
    int error = watch->fd < 0 ? errno : pthread_sigmask(SIG_BLOCK, &watch->watched, &watch->former_mask);
    if (!error && (error = pthread_create(&watch->thread, NULL, watch_signals, watch)) != 0)
        pthread_sigmask(SIG_SETMASK, &watch->former_mask, NULL);
    if (!error)
        return watch;
    if (watch->fd >= 0)
        close(watch->fd);
    free(watch);
    errno = error;
    return NULL;
}

void interrupts_aim(interrupts *watch, pawl_host *host)
{
    pthread_mutex_lock(&watch->lock);
    watch->host = host;
    if (host && watch->code)
        pawl_stop(host);
    pthread_mutex_unlock(&watch->lock);
}

void interrupts_divert(interrupts *watch)
{
    pthread_mutex_lock(&watch->lock);
    watch->diverted = true;
    pthread_mutex_unlock(&watch->lock);
}

void interrupts_aim_at_run(interrupts *watch, const char *run)
{
    pthread_mutex_lock(&watch->lock);
    watch->run = run;
    cancel_if_caught(watch);
    pthread_mutex_unlock(&watch->lock);
}

bool interrupts_take(interrupts *watch)
{
    pthread_mutex_lock(&watch->lock);
    bool caught = watch->caught && !watch->code;
    eventfd_t count = 0;
    if (caught)
        (void)eventfd_read(watch->fd, &count);
    watch->caught = false;
    pthread_mutex_unlock(&watch->lock);
    return caught;
}

int interrupts_code(interrupts *watch)
{
    return watch ? watch->code : 0;
}

int interrupts_fd(const interrupts *watch)
{
    return watch->fd;
}

void interrupts_end(interrupts *watch)
{
    watch->ending = true;
    pthread_kill(watch->thread, SIGINT);
    pthread_join(watch->thread, NULL);
    pthread_sigmask(SIG_SETMASK, &watch->former_mask, NULL);
    close(watch->fd);
    free(watch);
}
