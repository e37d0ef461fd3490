#include "journal/postgres/handle/call.h"

#include <poll.h>
#include <stdlib.h>
#include <time.h>

enum { LONGEST_PAUSE_MS = 200, GLANCE_NS = 50000000, SECOND_NS = 1000000000 };

pg_call pg_call_begin(pg_store *s, pg_call_kind kind)
{
    pg_standing now = pg_stand(s);
    return (pg_call){s, kind == CALL_READ && now.has_claimed ? CALL_ONCE : kind, now.term, pg_clock_ms()};
}

/* After its term a call has half of the lease's margin, in which a process that was frozen can still learn
 * what became of its write. */
static bool gives_up(void *data)
{
    pg_call *call = data;
    if (!call->cutoff_ms && pg_stand(call->store).term != call->term)
        call->cutoff_ms = pg_clock_ms() + call->store->address.lease_ms / 12;
    return call->cutoff_ms && pg_clock_ms() >= call->cutoff_ms;
}

static void free_link(pg_link *link)
{
    pg_link_close(link);
    free(link);
}

static pg_link *take_idle_link(pg_store *s)
{
    pthread_mutex_lock(&s->lock);
    pg_link *link = s->idle_count > 0 ? s->idle[--s->idle_count] : NULL;
    pthread_mutex_unlock(&s->lock);
    return link;
}

void pg_close_idle_links(pg_store *s)
{
    for (pg_link *link = NULL; (link = take_idle_link(s));)
        free_link(link);
}

static bool wait_for_room(pg_call *call)
{
    while (sem_trywait(&call->store->free_links) != 0) {
        struct timespec until;
        clock_gettime(CLOCK_REALTIME, &until);
        until.tv_sec += (until.tv_nsec + GLANCE_NS) / SECOND_NS;
        until.tv_nsec = (until.tv_nsec + GLANCE_NS) % SECOND_NS;
        if (sem_timedwait(&call->store->free_links, &until) == 0)
            break;
        if (gives_up(call))
            return false;
    }
    return true;
}

static bool refuse(pg_call *call, pg_fault fault, const char *why)
{
    call->fault = fault;
    return problem_set(&call->problem, "%s", why);
}

static bool take_link(pg_call *call)
{
    pg_store *s = call->store;
    if (!wait_for_room(call))
        return refuse(call, FAULT_AWAY, "PostgreSQL does not answer");
    pg_link *link = take_idle_link(s);
    if (!link && !(link = calloc(1, sizeof *link))) {
        sem_post(&s->free_links);
        return refuse(call, FAULT_LASTING, "out of memory");
    }
    link->watch = (pg_watch){s->address.patience_ms, gives_up, call};
    call->link = link;
    if (!link->conn) {
        pthread_mutex_lock(&s->lock);
        link->host = s->host;
        pthread_mutex_unlock(&s->lock);
        call->failures += !pg_link_open(link, &s->address); /* that was not merely a stale connection */
    }
    return true;
}

void pg_end_attempt(pg_call *call)
{
    pg_store *s = call->store;
    pg_link *link = call->link;
    if (!link)
        return;
    call->link = NULL;
    call->fault = link->fault;
    call->refused = link->refused;
    if (link->fault)
        call->problem = link->problem;
    pg_link_clear(link);
    pthread_mutex_lock(&s->lock);
    s->host = link->host;
    if (!call->fault)
        s->idle[s->idle_count++] = link;
    pthread_mutex_unlock(&s->lock);
    if (call->fault)
        free_link(link);
    sem_post(&s->free_links);
    call->failures += call->fault != FAULT_NONE;
    if (call->fault == FAULT_AWAY)
        pg_close_idle_links(s);
    else
        pg_set_away(s, NULL);
}

static bool is_worth_another_try(pg_call *call)
{
    pg_store *s = call->store;
    int64_t patience_ms = s->address.patience_ms;
    bool has_time = !gives_up(call) && pg_clock_ms() < call->began_ms + patience_ms;
    if (call->fault != FAULT_AWAY)
        return call->fault == FAULT_RACE && has_time;
    if (call->failures == 1 && has_time)
        return true;
    pg_set_away(s, &call->problem);
    int64_t since_ms = pg_stand(s).away_since_ms;
    return has_time && call->kind != CALL_ONCE &&
           (call->kind == CALL_SETTLE || !since_ms || pg_clock_ms() < since_ms + patience_ms);
}

/* The keeper is trying meanwhile, and says when the database is back. */
static bool is_known_to_be_away(pg_call *call)
{
    pg_store *s = call->store;
    if (call->kind != CALL_ONCE || !s->has_keeper)
        return false;
    pthread_mutex_lock(&s->lock);
    bool away = s->standing.away_since_ms != 0;
    if (away)
        refuse(call, FAULT_AWAY, s->why_away.message);
    pthread_mutex_unlock(&s->lock);
    return away;
}

bool pg_attempt(pg_call *call)
{
    if (!call->link && call->failures == 0 && is_known_to_be_away(call))
        return false;
    do {
        if (call->link || call->failures > 0) {
            pg_end_attempt(call);
            if (!call->fault || !is_worth_another_try(call))
                return false;
            unsigned pause_ms = (call->failures - 1) * (1 + (unsigned)(call->store->writer % 16));
            poll(NULL, 0, (int)(pause_ms < LONGEST_PAUSE_MS ? pause_ms : LONGEST_PAUSE_MS));
        }
        if (!take_link(call))
            return false;
    } while (call->link->fault);
    return true;
}

store_result pg_call_result(const pg_call *call, store_result result, problem *p)
{
    if (!call->fault)
        return result;
    problem_set(p, "%s", call->problem.message);
    return call->fault == FAULT_DAMAGE ? STORE_DAMAGED : STORE_FAILED;
}
