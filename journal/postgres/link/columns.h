/* Rows for one statement that takes each column as an array, so that a batch costs one execution. */
#pragma once

#include "journal/postgres/link/link.h"

enum { PG_MOST_COLUMNS = 12 };

typedef struct {
    pg_link *link;
    const char *sql;
    const char *types; /* a letter for each column: i for bigint, b for bytea, t for tid */
    pg_list columns[PG_MOST_COLUMNS];
} pg_table;

/* After each row. It sends the rows so far if they are large. */
void pg_table_next(pg_table *table);
/* Sends the rest, if there is any, and frees it. */
void pg_table_end(pg_table *table);
