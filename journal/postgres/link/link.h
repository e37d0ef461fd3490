/* One connection. Statements are queued, and pg_sync sends them all and reads their results in one round
 * trip. The first fault is sticky: nothing more is sent, results are empty, and the link is fit only to be
 * closed, which also rolls its transaction back. One thread uses a link at a time. */
#pragma once

#include "journal/postgres/link/address.h"
#include "journal/postgres/link/wire.h"

typedef enum {
    FAULT_NONE,
    FAULT_RACE,   /* with another transaction; trying again will do */
    FAULT_AWAY,   /* the connection or the server is gone, or is no longer the primary */
    FAULT_DAMAGE, /* that PostgreSQL itself found */
    FAULT_LASTING
} pg_fault;

/* How long to wait for the server. */
typedef struct {
    int64_t silence_ms;
    bool (*gives_up)(void *data); /* asked several times a second */
    void *data;
} pg_watch;

/* A zeroed link is closed. */
typedef struct {
    PGconn *conn;
    size_t host;
    pg_watch watch;
    pg_fault fault;
    problem problem;
    bool in_doubt; /* a COMMIT was sent, and may or may not have taken effect */
    bool warned;
    bool refused; /* opening failed because of the user, password, database or a setting */
    buf prepared; /* the statements' addresses */
    buf awaited;  /* a pg_rows pointer for each result to come, or NULL */
    buf results;  /* PGresult pointers */
    arena arena;  /* lasts as long as the results */
} pg_link;

int64_t pg_clock_ms(void); /* goes on while the machine sleeps */

/* Tries each host once, beginning with `link->host`. */
bool pg_link_open(pg_link *link, const pg_address *address);
void pg_link_close(pg_link *link);
void pg_link_clear(pg_link *link); /* frees the results so far */
bool pg_fail(pg_link *link, pg_fault fault, const char *format, ...) PRINTF_LIKE(3, 4); /* returns false */
void *pg_need(pg_link *link, void *memory); /* returns it, and fails the link if it is NULL */
void pg_push(pg_link *link, buf *items, const void *item, size_t size);

/* `sql` is a constant, which is prepared at its first use. The rows are filled in by pg_sync. */
const pg_rows *pg_send(pg_link *link, const char *sql, const pg_value *values, size_t count);
#define PG_SEND(link, sql, ...) \
    pg_send(link, sql, (pg_value[]){__VA_ARGS__}, sizeof((pg_value[]){__VA_ARGS__}) / sizeof(pg_value))
const pg_rows *pg_send_once(pg_link *link, const char *sql); /* any text, with no parameters */
void pg_begin(pg_link *link);
void pg_begin_snapshot(pg_link *link);
void pg_commit(pg_link *link);
void pg_rollback(pg_link *link);
/* Only if this is true has a COMMIT taken effect for sure: a statement may succeed and be rolled back. */
bool pg_sync(pg_link *link);

/* For link.c and connect.c: waits for the socket. False, with a fault, after `until_ms` or on giving up. */
bool pg_wait(pg_link *link, short events, int64_t until_ms);
bool pg_fail_as_libpq(pg_link *link);
