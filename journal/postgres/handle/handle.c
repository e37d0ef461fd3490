#include "journal/postgres/handle/handle.h"

#include <sys/eventfd.h>

void pg_hint(pg_store *s)
{
    eventfd_write(s->hint_fd, 1);
}

static void end_term(pg_store *s)
{
    pg_standing *now = &s->standing;
    memmove(now->formers + 1, now->formers, sizeof now->formers - sizeof *now->formers);
    now->formers[0] = now->owner;
    now->owner = 0;
    now->term++;
    pg_hint(s);
}

static pg_standing *lock_standing(pg_store *s)
{
    pthread_mutex_lock(&s->lock);
    if (s->standing.owner && pg_clock_ms() >= s->standing.ends_ms)
        end_term(s);
    return &s->standing;
}

pg_standing pg_stand(pg_store *s)
{
    pg_standing now = *lock_standing(s);
    pthread_mutex_unlock(&s->lock);
    return now;
}

/* The last sixth is for stopping the work in flight, and for clocks that run at different rates. */
static int64_t end_of_lease(const pg_store *s, int64_t sent_ms)
{
    return sent_ms + s->address.lease_ms - s->address.lease_ms / 6;
}

void pg_lease_begun(pg_store *s, uint64_t owner, int64_t sent_ms)
{
    pg_standing *now = lock_standing(s);
    now->owner = owner;
    now->ends_ms = end_of_lease(s, sent_ms);
    now->has_claimed = true;
    pthread_mutex_unlock(&s->lock);
}

void pg_lease_renewed(pg_store *s, uint64_t owner, int64_t sent_ms)
{
    pg_standing *now = lock_standing(s);
    if (now->owner == owner)
        now->ends_ms = end_of_lease(s, sent_ms);
    pthread_mutex_unlock(&s->lock);
}

void pg_lease_lost(pg_store *s, uint64_t owner)
{
    if (lock_standing(s)->owner == owner && owner)
        end_term(s);
    pthread_mutex_unlock(&s->lock);
}

void pg_pardoned(pg_store *s, const uint64_t formers[PG_MOST_FORMERS])
{
    pg_standing *now = lock_standing(s);
    for (size_t i = 0; i < PG_MOST_FORMERS; i++)
        for (size_t j = 0; j < PG_MOST_FORMERS; j++)
            if (now->formers[i] == formers[j])
                now->formers[i] = 0;
    pthread_mutex_unlock(&s->lock);
}

void pg_set_away(pg_store *s, const problem *why)
{
    pg_standing *now = lock_standing(s);
    if (why)
        s->why_away = *why;
    if ((why != NULL) != (now->away_since_ms != 0)) {
        now->away_since_ms = why ? pg_clock_ms() : 0;
        pg_hint(s);
        eventfd_write(s->keeper_fd, 1);
    }
    pthread_mutex_unlock(&s->lock);
}
