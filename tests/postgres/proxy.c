#include "tests/postgres/proxy.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

enum { MOST_PAIRS = 64, CHUNK = 65536, CLIENT = 0, SERVER = 1, PAUSE_MS = 10, MOST_TRIES = 12000 };
enum { BEFORE_STATEMENT = 6 }; /* a Parse message's type, length and empty name */

typedef struct {
    int ends[2]; /* -1 once closed */
    commit_cut cut;
} pair;

static struct {
    pthread_t thread;
    int listener;
    struct sockaddr_in server;
    pair pairs[MOST_PAIRS];
    char late[CHUNK];
    size_t late_len;
    _Atomic int late_fd;
    _Atomic commit_cut cut;
    atomic_bool running, partitioned, then_partition;
    atomic_size_t bytes_left;
    atomic_uint cuts, round_trips;
} proxy;

void pause_or_fail(int *tries, const char *condition)
{
    if (++*tries > MOST_TRIES)
        fail_msg("waited in vain for %s", condition);
    poll(NULL, 0, PAUSE_MS);
}

static int new_socket(void)
{
    int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    INVARIANT(fd >= 0 && setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int)) == 0);
    return fd;
}

static void close_pair(pair *p)
{
    close(p->ends[CLIENT]);
    close(p->ends[SERVER]);
    *p = (pair){{-1, -1}};
}

static void accept_client(void)
{
    pair *p = proxy.pairs;
    while (p->ends[CLIENT] >= 0)
        INVARIANT(++p < proxy.pairs + MOST_PAIRS);
    *p = (pair){{accept4(proxy.listener, NULL, NULL, SOCK_CLOEXEC), new_socket()}};
    if (connect(p->ends[SERVER], (struct sockaddr *)&proxy.server, sizeof proxy.server) != 0)
        close_pair(p);
}

static void cut_at_commit(pair *p, const char *bytes, size_t len, size_t before)
{
    p->cut = atomic_exchange(&proxy.cut, CUT_NEVER);
    proxy.cuts++;
    send(p->ends[SERVER], bytes, p->cut == CUT_BEFORE || p->cut == CUT_LATE ? before : len, MSG_NOSIGNAL);
    if (p->cut == CUT_LATE) {
        proxy.late_len = len - before;
        memcpy(proxy.late, bytes + before, proxy.late_len);
        proxy.late_fd = p->ends[SERVER];
        p->ends[SERVER] = -1;
    }
    proxy.partitioned = proxy.then_partition;
    if (p->cut != CUT_AFTER && p->cut != CUT_SILENT)
        close_pair(p);
}

static void pass_on(pair *p, int from)
{
    char bytes[CHUNK];
    ssize_t got = read(p->ends[from], bytes, sizeof bytes);
    if (got <= 0 || p->cut == CUT_AFTER) {
        close_pair(p);
        return;
    }
    size_t len = (size_t)got;
    const char *commit = from == CLIENT && proxy.cut ? memmem(bytes, len, "COMMIT", sizeof "COMMIT") : NULL;
    size_t left = proxy.bytes_left;
    proxy.round_trips += from == CLIENT && memmem(bytes, len, "S\0\0\0\4", 5); /* Sync */
    if (commit) {
        cut_at_commit(p, bytes, len, (size_t)(commit - bytes) - BEFORE_STATEMENT);
    } else if (left > 0 && left <= len) {
        proxy.bytes_left = 0;
        proxy.cuts++;
        send(p->ends[!from], bytes, left, MSG_NOSIGNAL);
        close_pair(p);
    } else if (p->cut != CUT_SILENT) {
        atomic_compare_exchange_strong(&proxy.bytes_left, &left, left > 0 ? left - len : 0);
        send(p->ends[!from], bytes, len, MSG_NOSIGNAL);
    }
}

static void *serve(void *unused)
{
    while (proxy.running) {
        struct pollfd fds[1 + 2 * MOST_PAIRS] = {{proxy.listener, POLLIN}};
        for (int i = 0; i < 2 * MOST_PAIRS; i++)
            fds[1 + i] = (struct pollfd){proxy.pairs[i / 2].ends[i % 2], POLLIN};
        poll(fds, proxy.partitioned ? 0 : COUNT_OF(fds), PAUSE_MS);
        for (int i = 0; i < 2 * MOST_PAIRS && !proxy.partitioned; i++)
            if (fds[1 + i].revents && proxy.pairs[i / 2].ends[CLIENT] >= 0)
                pass_on(&proxy.pairs[i / 2], i % 2);
        if (fds[0].revents && !proxy.partitioned)
            accept_client();
    }
    return unused;
}

const char *proxy_start(const char *parameters)
{
    const char *port = strrchr(fx.location, ':') + 1;
    struct sockaddr_in own = {AF_INET, 0, {htonl(INADDR_LOOPBACK)}};
    memset(&proxy, 0, sizeof proxy);
    proxy.server = own;
    proxy.server.sin_port = htons((uint16_t)strtol(port, NULL, 10));
    for (size_t i = 0; i < MOST_PAIRS; i++)
        proxy.pairs[i] = (pair){{-1, -1}};
    proxy.late_fd = -1;
    proxy.listener = new_socket();
    proxy.running = true;
    INVARIANT(bind(proxy.listener, (struct sockaddr *)&own, sizeof own) == 0 &&
              listen(proxy.listener, MOST_PAIRS) == 0 &&
              getsockname(proxy.listener, (struct sockaddr *)&own, &(socklen_t){sizeof own}) == 0 &&
              pthread_create(&proxy.thread, NULL, serve, NULL) == 0);
    return text("%.*s%d%s&%s", (int)(port - fx.location), fx.location, ntohs(own.sin_port), strchr(port, '/'),
                parameters);
}

void proxy_cut_commit(commit_cut how, bool then_partition)
{
    proxy.then_partition = then_partition;
    proxy.cut = how;
}

void proxy_cut_after(size_t bytes)
{
    proxy.bytes_left = bytes;
}

void proxy_partition(bool on)
{
    proxy.partitioned = on;
}

void proxy_deliver_late(void)
{
    int fd = atomic_exchange(&proxy.late_fd, -1);
    char answer[CHUNK];
    assert_true(fd >= 0);
    send(fd, proxy.late, proxy.late_len, MSG_NOSIGNAL);
    shutdown(fd, SHUT_WR);
    while (read(fd, answer, sizeof answer) > 0)
        continue;
    close(fd);
}

unsigned proxy_cuts(void)
{
    return proxy.cuts;
}

unsigned proxy_round_trips(void)
{
    return proxy.round_trips;
}

int proxy_end(void **state)
{
    proxy.partitioned = false;
    int result = kit_end(state);
    if (!atomic_exchange(&proxy.running, false))
        return result;
    pthread_join(proxy.thread, NULL);
    for (size_t i = 0; i < MOST_PAIRS; i++)
        close_pair(&proxy.pairs[i]);
    close(proxy.late_fd);
    close(proxy.listener);
    return result;
}
