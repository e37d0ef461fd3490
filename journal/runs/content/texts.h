/* Long strings, each kept once under its hash with a count of the bodies that hold it.
 * Every function here ends the reading of an envelope. */
#pragma once

#include "journal/runs/txn/txn.h"

/* Each text_keep is ended by one text_release. */
digest text_keep(txn *t, slice text);
void text_release(txn *t, const digest *id);

typedef struct {
    uint64_t references, first_entry, len;
} text_row;

/* A text that is missing is damage. `to` has room for row->len bytes, or is NULL to only check them. */
bool text_find(txn *t, const digest *id, text_row *row);
bool text_read(txn *t, const text_row *row, char *to);
