/* Parameters and results, in PostgreSQL's binary form. Every name is a bytea, so that no encoding or
 * collation of the database has a say. */
#pragma once

#include "journal/base/hash.h"

#include <libpq-fe.h>

/* An array. A zeroed one is empty; free its bytes. */
typedef struct {
    buf bytes;
    uint32_t count;
} pg_list;

void pg_add_int(pg_list *list, uint64_t number);
void pg_add_bytes(pg_list *list, slice bytes);
void pg_add_null(pg_list *list);
/* For an item that is written straight into `list->bytes`. The first returns where it begins. */
size_t pg_begin_item(pg_list *list);
void pg_end_item(pg_list *list, size_t start);

/* It borrows the bytes or the list. */
typedef struct {
    Oid type;
    bool is_number, failed;
    slice bytes; /* data NULL for SQL's NULL, and for a number */
    char number[8];
} pg_value;

pg_value pg_int(uint64_t number); /* a bigint, with the same bits */
pg_value pg_bytes(slice bytes);
pg_value pg_text(const char *text);
pg_value pg_ints(pg_list *list);
pg_value pg_strings(pg_list *list);
pg_value pg_places(pg_list *list); /* of ctids */
/* Fills the list with the names. NULL names give SQL's NULL. */
pg_value pg_names(pg_list *list, const char *const *names, size_t count);
pg_value pg_limit(size_t limit); /* 0 for all */

typedef struct {
    PGresult *result;
    int count;
} pg_rows;

uint64_t pg_get_int(const pg_rows *rows, int row, int column); /* of any width, or a boolean; 0 for NULL */
slice pg_get_bytes(const pg_rows *rows, int row, int column);  /* a NUL follows them; data NULL for NULL */

/* A digest that is zero is stored as no bytes. */
slice pg_digest_bytes(const digest *d);
digest pg_digest_of(slice bytes);
