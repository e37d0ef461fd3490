#include "workers/server/connections.h"

#include <poll.h>
#include <stdlib.h>

typedef struct {
    list_link link;
    int fd;
    uint64_t deadline_ms;
} deadline;

static int fd_of(struct MHD_Connection *connection)
{
    return MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
}

static uint64_t from_now_ms(const server *s)
{
    return uv_now(&s->loop) + (uint64_t)s->config.idle_ms;
}

void connection_notice(void *data, struct MHD_Connection *connection, void **context,
                       enum MHD_ConnectionNotificationCode what)
{
    server *s = data;
    deadline *d = *context;
    if (what == MHD_CONNECTION_NOTIFY_CLOSED) {
        if (d)
            list_remove(&d->link);
        free(d);
    } else if ((*context = d = malloc(sizeof *d))) {
        *d = (deadline){.fd = fd_of(connection), from_now_ms(s)};
        list_push(&s->connections, &d->link);
    } else {
        shutdown(fd_of(connection), SHUT_RDWR);
    }
    s->tally.connections = (long long)s->connections.count;
}

void connection_set_busy(server *s, struct MHD_Connection *connection, bool busy)
{
    deadline *d = MHD_get_connection_info(connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;
    if (d)
        d->deadline_ms = busy ? UINT64_MAX : from_now_ms(s);
}

bool connection_is_closed(struct MHD_Connection *connection)
{
    return poll(&(struct pollfd){fd_of(connection), POLLRDHUP}, 1, 0) > 0;
}

void connections_cut(server *s, bool all)
{
    LIST_EACH(&s->connections, deadline, link, d)
        if (all || uv_now(&s->loop) >= d->deadline_ms)
            shutdown(d->fd, SHUT_RDWR);
}
