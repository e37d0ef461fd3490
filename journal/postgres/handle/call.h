/* One call of the store's interface, tried on the handle's links until it works or there is no more hope:
 *
 *     pg_call call = pg_call_begin(s, CALL_READ);
 *     while (pg_attempt(&call))
 *         result = ask(call.link);
 *     return pg_call_result(&call, result, p);
 *
 * An attempt has worked if it leaves its link without a fault. It must leave no transaction open. */
#pragma once

#include "journal/postgres/handle/handle.h"

typedef enum {
    CALL_ONCE,  /* does not wait for a database that is away */
    CALL_READ,  /* waits, unless the handle is a worker's, whose event loop must go on */
    CALL_WRITE, /* waits until the database has been away for patience_ms */
    CALL_SETTLE /* waits for patience_ms */
} pg_call_kind;

typedef struct {
    pg_store *store;
    pg_call_kind kind;
    uint64_t term;
    int64_t began_ms;
    int64_t cutoff_ms; /* 0 until the term ends */
    unsigned failures;
    pg_link *link;
    pg_fault fault; /* of the last attempt */
    bool refused;   /* likewise */
    problem problem;
} pg_call;

pg_call pg_call_begin(pg_store *s, pg_call_kind kind);
bool pg_attempt(pg_call *call);
/* Ends an attempt early, so that another call can be made before the next. */
void pg_end_attempt(pg_call *call);
store_result pg_call_result(const pg_call *call, store_result result, problem *p);
void pg_close_idle_links(pg_store *s);
