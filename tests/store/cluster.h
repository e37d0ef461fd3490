/* A real PostgreSQL for this program, which tests/postgres/cluster.py runs until the program ends.
 * Any failure here ends the program. Results are in the arena. */
#pragma once

#include "journal/base/arena.h"

/* Starts it, the first time. NULL if PostgreSQL is not installed. */
const char *cluster_url(void);
/* The URL of a store that nothing has used yet. It ends with the schema's name. */
const char *cluster_new_store(arena *a);
/* Returns the answer to one of these:
 *   stop, start, restart   as in a crash
 *   standby                adds a synchronous standby; cluster_url then names both servers
 *   promote                stops the primary and promotes the standby, which cluster_url then names
 *   sql STATEMENTS         as the superuser; the answer is the rows, joined by spaces */
const char *cluster_order(arena *a, const char *format, ...) PRINTF_LIKE(2, 3);
