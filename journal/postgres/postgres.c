/* Opening and closing a handle, and the back end's table of functions. */
#include "journal/postgres/postgres.h"

#include "journal/postgres/handle/keeper.h"
#include "journal/postgres/handle/schema.h"
#include "journal/postgres/read/reads.h"
#include "journal/postgres/read/verify.h"
#include "journal/postgres/write/write.h"

#include <sodium.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

static store_standing stand(store *s)
{
    pg_standing now = pg_stand((pg_store *)s);
    return (store_standing){.term = now.term, .away = now.away_since_ms != 0, .owner = now.owner};
}

static bool backup(store *s, const char *folder, problem *p)
{
    (void)folder;
    return problem_set(p, "a store in PostgreSQL is backed up with its own tools: pg_dump --schema=%s",
                       ((pg_store *)s)->address.schema);
}

static int hint_fd(store *base)
{
    pg_store *s = (pg_store *)base;
    return pg_keeper_start(s, NULL) ? s->hint_fd : -1;
}

static void clear_hint(store *s)
{
    eventfd_t count = 0;
    eventfd_read(((pg_store *)s)->hint_fd, &count);
}

static store *open_again(store *s, problem *p)
{
    return postgres_open(((pg_store *)s)->address.url, &(store_options){0}, p);
}

static void close_store(store *base)
{
    pg_store *s = (pg_store *)base;
    pg_keeper_stop(s);
    pg_write_pardons(s);
    pg_sign_off(s);
    pg_close_idle_links(s);
    close(s->hint_fd);
    close(s->keeper_fd);
    sem_destroy(&s->free_links);
    arena_free(&s->address.arena);
    free(s);
}

static const store_backend BACKEND = {
    .write = pg_write,
    .get_run = pg_get_run,
    .list_runs = pg_list_runs,
    .read = pg_read,
    .list_rows = pg_list_rows,
    .get_row = pg_get_row,
    .read_blobs = pg_read_blobs,
    .read_kept = pg_read_kept,
    .read_inbox = pg_read_inbox,
    .dump_rows = pg_dump_rows,
    .set_seal = pg_set_seal,
    .get_seal = pg_get_seal,
    .list_owners = pg_list_owners,
    .stand = stand,
    .renew = pg_list_mail,
    .verify = pg_verify,
    .backup = backup,
    .hint_fd = hint_fd,
    .clear_hint = clear_hint,
    .open_again = open_again,
    .close = close_store,
};

static bool open_parts(pg_store *s, const char *location, const store_options *options, problem *p)
{
    if (s->hint_fd < 0 || s->keeper_fd < 0)
        return problem_set(p, "too many open files");
    if (!pg_address_parse(&s->address, location, p))
        return false;
    randombytes_buf(&s->writer, sizeof s->writer);
    s->writer &= INT64_MAX;
    s->store_key = hash_checksum(slice_of(s->address.schema), 0) & INT64_MAX;
    return pg_schema_open(s, options, p);
}

store *postgres_open(const char *location, const store_options *options, problem *p)
{
    pg_store *s = malloc(sizeof *s);
    if (!s) {
        problem_set(p, "cannot open the store: out of memory");
        return NULL;
    }
    *s = (pg_store){{&BACKEND},
                    .hint_fd = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC),
                    .lock = PTHREAD_MUTEX_INITIALIZER,
                    .writing = PTHREAD_MUTEX_INITIALIZER,
                    .starting = PTHREAD_MUTEX_INITIALIZER,
                    .keeper_fd = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC)};
    sem_init(&s->free_links, 0, PG_MOST_LINKS);
    if (open_parts(s, location, options, p))
        return &s->base;
    problem_wrap(p, "cannot open the store");
    close_store(&s->base);
    return NULL;
}
