/* A stored value with several fields. Numbers take 7 bits a byte, lowest first, and bytes follow their
 * length. It ends in a checksum whose seed is made from the other columns of its row. */
#pragma once

#include "journal/postgres/link/wire.h"
#include "journal/store.h"

uint64_t pg_seed(char kind, const uint64_t *numbers, size_t count);

void pg_put_number(buf *out, uint64_t number);
void pg_put_signed(buf *out, int64_t number);
void pg_put_bytes(buf *out, slice bytes);
/* Ends an item of the list with its checksum. */
void pg_end_value(pg_list *list, size_t start, uint64_t seed);

/* Reading past the end clears `whole`, and gives zero or nothing. */
typedef struct {
    slice rest;
    bool whole;
} pg_fields;

pg_fields pg_open_value(slice value, uint64_t seed);
uint64_t pg_take_number(pg_fields *f);
int64_t pg_take_signed(pg_fields *f);
slice pg_take_bytes(pg_fields *f);

slice pg_copy(arena *a, slice bytes); /* "" if out of memory, which the arena remembers */
/* Sets the problem, and returns STORE_DAMAGED. */
store_result pg_damaged(problem *p, const char *kind, slice name, const char *what);
/* STORE_OK, unless the reader's arena has run out of memory. */
store_result pg_copied(store_reader *r);
