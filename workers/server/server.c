#include "workers/server/server.h"

#include "journal/base/limits.h"
#include "workers/base/clock.h"
#include "workers/server/connections.h"
#include "workers/server/live/follower.h"
#include "workers/server/routes.h"

#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

enum { TICK_MS = 500, WRITERS = 16, READERS = 4, FOLLOWERS = 2, HISTORIES_KEPT_MS = 30000 };

_Static_assert(LIMIT_HTTP_HEADER_BYTES > 32L * 1024,
               "only then are connections' pools mapped, and given back whole");

static void wake(uv_timer_t *timer)
{
    (void)timer;
}

static void on_sockets(uv_poll_t *handle, int status, int events)
{
    (void)handle, (void)status, (void)events;
}

static void interrupt_streams(server *s)
{
    arena a = {0};
    val reason = val_fail(&a, "stopped", "the server is stopping; its runs are kept");
    LIST_EACH(&s->exchanges, exchange, link, x)
        if (x->stage == HELD || x->stage == STREAMING)
            x->source->interrupt(x->source_data, reason);
    arena_free(&a);
}

/* Callbacks only take note. The daemon runs here, so it sees every connection that they have resumed. */
static void before_sleep(uv_prepare_t *handle)
{
    server *s = handle->data;
    if (s->stopping_since_ms)
        interrupt_streams(s);
    s->resumed = false;
    MHD_run(s->daemon);
    MHD_UNSIGNED_LONG_LONG wait_ms = 0;
    if (s->resumed || MHD_get_timeout(s->daemon, &wait_ms) == MHD_YES)
        uv_timer_start(&s->next_run, wake, wait_ms, 0);
    if (s->stopping_since_ms && s->exchanges.count + s->followers.jobs == 0)
        uv_stop(&s->loop);
}

static void drop_histories(server *s)
{
    for (size_t i = 0; i < KEPT_HISTORIES; i++)
        history_close(atomic_exchange(&s->histories[i], NULL));
}

static void tick(uv_timer_t *timer)
{
    server *s = timer->data;
    connections_cut(s, s->stopping_since_ms && uv_now(&s->loop) - s->stopping_since_ms >= LIMIT_DRAIN_MS);
    LIST_EACH(&s->exchanges, exchange, link, x)
        reply_keep_alive(x);
    topics_poll(s);
    changes_poll(s);
    if (atomic_fetch_add(&s->histories_idle_ms, TICK_MS) >= HISTORIES_KEPT_MS)
        drop_histories(s);
}

static void on_stop(uv_poll_t *handle, int status, int events)
{
    (void)status, (void)events;
    server *s = handle->data;
    uv_poll_stop(handle);
    s->stopping_since_ms = uv_now(&s->loop);
    int listener_fd = MHD_quiesce_daemon(s->daemon);
    shutdown(listener_fd, SHUT_RDWR); /* a supervisor has it open too */
    close(listener_fd);
}

static size_t keep_escapes(void *data, struct MHD_Connection *connection, char *text)
{
    (void)data, (void)connection;
    return strlen(text);
}

/* Half of the descriptors at most, so that runs still have theirs. */
static unsigned most_connections(void)
{
    const rlim_t wanted = (rlim_t)2 * LIMIT_HTTP_CONNECTIONS;
    struct rlimit files = {0};
    if (getrlimit(RLIMIT_NOFILE, &files) == 0 && files.rlim_cur < wanted) {
        files.rlim_cur = files.rlim_max < wanted ? files.rlim_max : wanted;
        setrlimit(RLIMIT_NOFILE, &files);
    }
    getrlimit(RLIMIT_NOFILE, &files);
    return (unsigned)((files.rlim_cur < wanted ? files.rlim_cur : wanted) / 2);
}

static int start_daemon(server *s)
{
    unsigned connections = most_connections();
    s->most_streams = connections - connections / 8; /* the rest can always approve and cancel */
    // clang-format off
    s->daemon = MHD_start_daemon(MHD_USE_EPOLL | MHD_ALLOW_SUSPEND_RESUME, 0, NULL, NULL, exchange_handle, s,
                                 MHD_OPTION_LISTEN_SOCKET, s->config.listener,
                                 MHD_OPTION_CONNECTION_LIMIT, connections,
                                 MHD_OPTION_CONNECTION_MEMORY_LIMIT, (size_t)LIMIT_HTTP_HEADER_BYTES,
                                 MHD_OPTION_CONNECTION_TIMEOUT, (unsigned)(s->config.idle_ms / 1000 + 1),
                                 MHD_OPTION_NOTIFY_COMPLETED, exchange_completed, s,
                                 MHD_OPTION_NOTIFY_CONNECTION, connection_notice, s,
                                 MHD_OPTION_UNESCAPE_CALLBACK, keep_escapes, NULL,
                                 MHD_OPTION_END);
    // clang-format on
    if (!s->daemon)
        return UV_ENOMEM;
    int error = uv_poll_init(&s->loop, &s->sockets,
                             MHD_get_daemon_info(s->daemon, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd);
    return error ? error : uv_poll_start(&s->sockets, UV_READABLE, on_sockets);
}

static val cannot_start(arena *a, int error)
{
    return val_fail(a, "system", "the server cannot start: %s", uv_strerror(error));
}

server *server_new(arena *a, const server_config *config, val *failure)
{
    server *s = calloc(1, sizeof *s);
    int error = s ? uv_loop_init(&s->loop) : UV_ENOMEM;
    if (error) {
        *failure = cannot_start(a, error);
        close(config->listener);
        free(s);
        return NULL;
    }
    s->config = *config;
    s->started_ms = clock_now_ms();
    error = notices_open(s);
    *failure = error ? cannot_start(a, error) : routes_load(a, &s->spec);
    if (!*failure)
        return s;
    server_free(s);
    return NULL;
}

val server_run(server *s, arena *a, pawl_host *host, int stop_fd)
{
    s->host = host;
    s->before_sleep.data = s->tick.data = s->stop.data = s;
    uv_timer_init(&s->loop, &s->next_run);
    uv_timer_init(&s->loop, &s->tick);
    uv_prepare_init(&s->loop, &s->before_sleep);
    changes_open(s);
    int error = crew_start(&s->writers, &s->loop, WRITERS);
    if (error || (error = crew_start(&s->readers, &s->loop, READERS)) ||
        (error = crew_start(&s->followers, &s->loop, FOLLOWERS)) || (error = start_daemon(s)) ||
        (error = uv_poll_init(&s->loop, &s->stop, stop_fd)))
        return cannot_start(a, error);
    uv_poll_start(&s->stop, UV_READABLE, on_stop);
    uv_timer_start(&s->tick, tick, TICK_MS, TICK_MS);
    uv_prepare_start(&s->before_sleep, before_sleep);
    /* The loop looks at its events once more after it is told to stop. */
    do
        uv_run(&s->loop, UV_RUN_DEFAULT);
    while (s->exchanges.count + s->followers.jobs > 0);
    connections_cut(s, true);
    drop_histories(s);
    return NULL;
}

static void close_handle(uv_handle_t *handle, void *data)
{
    (void)data;
    uv_close(handle, NULL);
}

void server_free(server *s)
{
    crew_stop(&s->writers);
    crew_stop(&s->readers);
    crew_stop(&s->followers);
    uv_walk(&s->loop, close_handle, NULL);
    if (s->daemon)
        MHD_stop_daemon(s->daemon);
    else
        close(s->config.listener);
    uv_run(&s->loop, UV_RUN_DEFAULT);
    uv_loop_close(&s->loop);
    notices_free(&s->notices);
    topics_free(s);
    changes_free(&s->changes);
    free(s);
}
