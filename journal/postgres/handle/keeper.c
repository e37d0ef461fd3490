#include "journal/postgres/handle/keeper.h"

#include "journal/postgres/handle/call.h"

#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

enum { RENEWALS_A_LEASE = 6, RECONNECT_MS = 100, LEAST_SILENCE_MS = 1000, SIGN_OFF_MS = 2000 };

static const char REGISTER[] = "INSERT INTO owners (writer, host, pid, since, seen, expires)"
                               " VALUES ($1, $2, $3, now(), now(), now() + $4 * interval '1 ms')"
                               " RETURNING number";
static const char RENEW[] = "UPDATE owners SET seen = now(), expires = now() + $3 * interval '1 ms'"
                            " WHERE number = $1 AND writer = $2 AND expires > clock_timestamp() RETURNING 1";
/* A writer's row outlasts by far the day for which write.c trusts it. */
static const char SWEEP[] =
    "WITH old AS (DELETE FROM writers WHERE writer = ANY(ARRAY("
    "  SELECT writer FROM writers WHERE seen < now() - interval '7 days' FOR UPDATE SKIP LOCKED)))"
    " DELETE FROM owners WHERE number = ANY(ARRAY("
    "  SELECT number FROM owners WHERE expires < now() FOR UPDATE SKIP LOCKED)) RETURNING writer";
static const char EVICT[] =
    "SELECT pg_terminate_backend(pid) FROM pg_locks l WHERE locktype = 'advisory' AND objsubid = 1"
    " AND (classid::int8 << 32 | objid::int8) = $1 AND pid <> pg_backend_pid()"
    " AND (SELECT usename FROM pg_stat_activity a WHERE a.pid = l.pid) = session_user";
/* If this is lost in a crash, the lease expires instead. */
static const char SIGN_OFF[] = "WITH w AS (DELETE FROM writers WHERE writer = $1),"
                               " o AS (DELETE FROM owners WHERE writer = $1)"
                               " SELECT set_config('synchronous_commit', 'off', true)";

void pg_send_hint(pg_store *s, pg_link *link)
{
    PG_SEND(link, "SELECT pg_notify($1, $2::text)", pg_text(s->address.schema), pg_int(s->writer));
}

void pg_send_eviction(pg_link *link, uint64_t writer)
{
    PG_SEND(link, EVICT, pg_int(writer));
}

typedef struct {
    pg_store *store;
    pg_link link;
    unsigned failures; /* in a row */
    bool has_tried;
} keeper;

static bool gives_up(void *data)
{
    pg_store *s = data;
    pg_stand(s); /* which gives the hint if the lease has ended */
    return s->closing;
}

static void start_listening(keeper *k)
{
    char sql[80];
    (void)snprintf(sql, sizeof sql, "LISTEN \"%s\"", k->store->address.schema);
    if (pg_link_open(&k->link, &k->store->address))
        pg_send_once(&k->link, sql);
    if (pg_sync(&k->link) && k->has_tried)
        pg_hint(k->store); /* some may have been missed */
    k->store->listens = true;
    k->has_tried = true;
}

static void renew(pg_store *s, pg_link *link)
{
    int64_t sent_ms = pg_clock_ms();
    uint64_t owner = pg_stand(s).owner;
    if (!owner)
        return;
    const pg_rows *renewed =
        PG_SEND(link, RENEW, pg_int(owner), pg_int(s->writer), pg_int((uint64_t)s->address.lease_ms));
    if (!pg_sync(link))
        return;
    if (renewed->count > 0)
        pg_lease_renewed(s, owner, sent_ms);
    else
        pg_lease_lost(s, owner);
}

/* An owner that froze while it sent a batch holds locks that no timeout of the server would free. */
static void sweep(pg_store *s, pg_link *link)
{
    bool is_worker = pg_stand(s).has_claimed;
    const pg_rows *dead = pg_send(link, is_worker ? SWEEP : "SELECT WHERE false", NULL, 0);
    if (!pg_sync(link) || dead->count == 0)
        return;
    for (int i = 0; i < dead->count; i++)
        if (pg_get_int(dead, i, 0) != s->writer)
            pg_send_eviction(link, pg_get_int(dead, i, 0));
    pg_send_hint(s, link);
    pg_sync(link);
    pg_hint(s);
}

static void pass_on_hints(pg_store *s, pg_link *link)
{
    for (PGnotify *notice = NULL; (notice = PQnotifies(link->conn)); PQfreemem(notice))
        if (strtoull(notice->extra, NULL, 10) != s->writer)
            pg_hint(s);
}

/* Returns early on a fault, and when the handle closes or finds the database away. */
static void listen_until(pg_store *s, pg_link *link, int64_t until_ms)
{
    for (int64_t left_ms = 0; !link->fault && (left_ms = until_ms - pg_clock_ms()) > 0;) {
        struct pollfd fds[] = {{s->keeper_fd, POLLIN}, {PQsocket(link->conn), POLLIN}};
        eventfd_t count = 0;
        pass_on_hints(s, link);
        poll(fds, COUNT_OF(fds), (int)left_ms);
        if (fds[0].revents && eventfd_read(s->keeper_fd, &count) == 0 &&
            (s->closing || pg_stand(s).away_since_ms))
            return;
        if (fds[1].revents && !PQconsumeInput(link->conn))
            pg_fail_as_libpq(link);
    }
}

static void *keep(void *data)
{
    pg_store *s = data;
    int64_t silence_ms = s->address.lease_ms / 4;
    keeper k = {s, {.watch = {silence_ms > LEAST_SILENCE_MS ? silence_ms : LEAST_SILENCE_MS, gives_up, s}}};
    while (!gives_up(s)) {
        int64_t began_ms = pg_clock_ms();
        if (!k.link.conn)
            start_listening(&k);
        renew(s, &k.link);
        sweep(s, &k.link);
        pg_link_clear(&k.link);
        if (!k.link.fault) {
            k.failures = 0;
            pg_set_away(s, NULL);
        }
        listen_until(s, &k.link, began_ms + s->address.lease_ms / RENEWALS_A_LEASE);
        if (!k.link.fault)
            continue;
        if (k.failures++ > 0 && !s->closing) {
            if (k.link.fault == FAULT_AWAY)
                pg_set_away(s, &k.link.problem);
            poll(NULL, 0, RECONNECT_MS);
        }
        pg_link_close(&k.link);
    }
    pg_link_close(&k.link);
    return NULL;
}

bool pg_keeper_start(pg_store *s, problem *p)
{
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_mutex_lock(&s->starting);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    bool started = s->has_keeper || pthread_create(&s->keeper, NULL, keep, s) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    s->has_keeper = started;
    pthread_mutex_unlock(&s->starting);
    while (started && !s->listens) /* its first try has time limits */
        poll(NULL, 0, 1);
    return started || problem_set(p, "cannot start the thread that renews the lease");
}

void pg_keeper_stop(pg_store *s)
{
    s->closing = true;
    eventfd_write(s->keeper_fd, 1);
    if (s->has_keeper)
        pthread_join(s->keeper, NULL);
    s->has_keeper = false;
}

/* If the answer is lost, so is only a row that nobody renews. A session that waits for a standby does not
 * notice that its client has gone, so it holds the writer's lock, by which the next attempt ends it. */
bool pg_take_lease(pg_store *s, problem *p)
{
    char host[256] = "";
    if (pg_stand(s).owner)
        return true;
    if (!pg_keeper_start(s, p))
        return false;
    gethostname(host, sizeof host - 1);
    pg_call call = pg_call_begin(s, CALL_WRITE);
    while (pg_attempt(&call)) {
        int64_t sent_ms = pg_clock_ms();
        if (s->may_linger)
            pg_send_eviction(call.link, s->writer);
        PG_SEND(call.link, "SELECT pg_advisory_xact_lock($1)", pg_int(s->writer));
        const pg_rows *made = PG_SEND(call.link, REGISTER, pg_int(s->writer), pg_bytes(slice_of(host)),
                                      pg_int((uint64_t)getpid()), pg_int((uint64_t)s->address.lease_ms));
        s->may_linger = !pg_sync(call.link);
        if (!s->may_linger)
            pg_lease_begun(s, pg_get_int(made, 0, 0), sent_ms);
    }
    return pg_call_result(&call, STORE_OK, p) == STORE_OK;
}

void pg_sign_off(pg_store *s)
{
    pg_standing now = pg_stand(s);
    if (s->batch == 0 && !now.has_claimed)
        return;
    pg_call call = pg_call_begin(s, CALL_ONCE);
    call.cutoff_ms = call.began_ms + (now.away_since_ms ? SIGN_OFF_MS : s->address.patience_ms);
    while (pg_attempt(&call)) {
        if (s->may_linger)
            pg_send_eviction(call.link, s->writer);
        PG_SEND(call.link, SIGN_OFF, pg_int(s->writer));
        if (now.has_claimed)
            pg_send_hint(s, call.link);
        pg_sync(call.link);
    }
}
