/* The heads of the runs that one handle owns, kept unpacked from one batch to the next so that a commit need
 * not read its own. They count only while nobody else has written. A zeroed one is empty. */
#pragma once

#include "journal/base/map.h"
#include "journal/runs/tables/head.h"

typedef struct held_heads {
    map by_id;
    struct held_head *replaced; /* their bytes last until the transaction ends */
    uint64_t version;           /* of the tables that they are from */
} held_heads;

void held_begin(held_heads *held, txn *t);
/* After txn_end. */
void held_end(held_heads *held, const txn *t);
void held_free(held_heads *held);

/* These do nothing in a transaction that has none. */
bool held_find(const txn *t, slice id, run_head *head);
void held_keep(txn *t, const run_head *head);
void held_drop(txn *t, slice id);
