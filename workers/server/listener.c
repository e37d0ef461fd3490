#include "workers/server/listener.h"

#include "sdk/value/text.h"

#include <arpa/inet.h>
#include <errno.h>
#include <strings.h>
#include <unistd.h>

val listener_parse(arena *a, const char *text, listener *l)
{
    const char *colon = strrchr(text, ':');
    size_t port = text_parse_index(slice_of(colon ? colon + 1 : text));
    const char *host = colon && colon > text ? arena_copy(a, text, (size_t)(colon - text)) : "localhost";
    if (!host)
        return val_out_of_memory();
    *l = (listener){.host = strcasecmp(host, "localhost") == 0 ? "127.0.0.1" : host, .fd = -1, (int)port};
    size_t len = strlen(l->host);
    const char *inside =
        len > 2 && l->host[0] == '[' && l->host[len - 1] == ']' ? arena_copy(a, l->host + 1, len - 2) : NULL;
    if (port <= UINT16_MAX && inside && inet_pton(AF_INET6, inside, &l->v6.sin6_addr) == 1) {
        l->v6.sin6_family = AF_INET6;
        l->v6.sin6_port = htons((uint16_t)port);
        l->loopback = IN6_IS_ADDR_LOOPBACK(&l->v6.sin6_addr);
    } else if (port <= UINT16_MAX && inet_pton(AF_INET, l->host, &l->v4.sin_addr) == 1) {
        l->v4.sin_family = AF_INET;
        l->v4.sin_port = htons((uint16_t)port);
        l->loopback = ntohl(l->v4.sin_addr.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
    } else {
        return val_fail(a, "invalid",
                        "--listen takes an IP address and a port, such as " USUAL_ADDRESS
                        " or [::1]:7295, not %s",
                        text_quote(a, slice_of(text)));
    }
    return NULL;
}

/* The worker of a server that was just killed outlives its supervisor by a moment. */
static bool bind_patiently(const listener *l, socklen_t size)
{
    enum { TRIES = 25, PAUSE_US = 20000 };
    for (int tries = 1; bind(l->fd, &l->any, size) != 0; tries++) {
        if (errno != EADDRINUSE || tries == TRIES)
            return false;
        usleep(PAUSE_US);
    }
    return true;
}

val listener_open(arena *a, listener *l)
{
    bool v6 = l->any.sa_family == AF_INET6;
    socklen_t size = v6 ? sizeof l->v6 : sizeof l->v4;
    l->fd = socket(l->any.sa_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (l->fd >= 0 && setsockopt(l->fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) == 0 &&
        bind_patiently(l, size) && listen(l->fd, SOMAXCONN) == 0 && getsockname(l->fd, &l->any, &size) == 0) {
        l->port = ntohs(v6 ? l->v6.sin6_port : l->v4.sin_port);
        return NULL;
    }
    val failure = val_fail(a, "invalid", "cannot listen on %s:%d: %s; choose another with --listen", l->host,
                           l->port, strerror(errno));
    if (l->fd >= 0)
        close(l->fd);
    return failure;
}
