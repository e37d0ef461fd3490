/* A row of `shared_rows`. Its bytes are those of the result that it came from. */
#pragma once

#include "journal/base/map.h"
#include "journal/postgres/link/link.h"
#include "journal/postgres/tables/codec.h"

#define ROW_COLUMNS "key, purge_with, pin, value, ctid"
enum { ROW_COLUMN_COUNT = 5 };

typedef struct {
    slice key;
    uint64_t version; /* 0 if there is no such row */
    int64_t count;
    uint64_t purge_with; /* a run's number, or 0 */
    digest pin;
    slice body;

    slice place;      /* its ctid */
    bool is_damaged;  /* then only its key and place are given */
    bool is_stand_in; /* for a missing row, so that a batch can lock it; none is ever committed */
    bool changed;
} pg_row;

pg_row pg_row_of(const pg_rows *rows, int row);
store_result pg_row_describe(const pg_row *row, store_reader *r, store_row *described);
/* Writes the rows that have changed, and deletes those whose version is 0. */
void pg_write_rows(pg_link *link, const map *rows);
