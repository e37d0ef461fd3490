/* A handle on a store in PostgreSQL, and its standing as an owner.
 *
 *  1. The handle gives up its lease by its own clock before the database lets it expire.
 *  2. A lease that has ended is never renewed: the handle's next claim makes it a new owner.
 *  3. One batch is written at a time, under an advisory lock on `writer`, so a batch whose connection was
 *     lost has ended one way or the other once that lock can be had. */
#pragma once

#include "journal/backend.h"
#include "journal/postgres/link/link.h"

#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>

enum { PG_MOST_LINKS = 4, PG_MOST_FORMERS = 8 };

typedef struct {
    uint64_t term;
    uint64_t owner; /* 0 while it has no lease */
    int64_t ends_ms;
    int64_t away_since_ms; /* 0 unless it is away */
    bool has_claimed;
    uint64_t formers[PG_MOST_FORMERS]; /* earlier owners whose runs are yet to be pardoned; 0 for none */
} pg_standing;

typedef struct {
    store base;
    pg_address address;
    uint64_t store_key; /* of an advisory lock that batches share, and that a seal or migration takes alone */
    uint64_t writer;    /* random */
    int hint_fd;

    pthread_mutex_t lock; /* never held across a wait */
    pg_standing standing;
    problem why_away;
    pg_link *idle[PG_MOST_LINKS];
    size_t idle_count, host;
    sem_t free_links;

    pthread_mutex_t writing;
    uint64_t batch;  /* the last that was sent */
    bool may_linger; /* the server may not know yet that a batch's connection is lost */

    pthread_mutex_t starting;
    pthread_t keeper;
    int keeper_fd; /* wakes it */
    atomic_bool has_keeper, listens, closing;
} pg_store;

pg_standing pg_stand(pg_store *s);
/* The database gave or renewed the lease of `owner`, on a request sent at `sent_ms`. */
void pg_lease_begun(pg_store *s, uint64_t owner, int64_t sent_ms);
void pg_lease_renewed(pg_store *s, uint64_t owner, int64_t sent_ms);
void pg_lease_lost(pg_store *s, uint64_t owner);
void pg_pardoned(pg_store *s, const uint64_t formers[PG_MOST_FORMERS]);
void pg_set_away(pg_store *s, const problem *why); /* NULL when it is back */
void pg_hint(pg_store *s);
