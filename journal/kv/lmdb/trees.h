/* LMDB's trees within one transaction. Every function returns an LMDB error, MDB_NOTFOUND included. */
#pragma once

#include "journal/kv/lmdb/environment.h"

typedef struct {
    environment *environment;
    MDB_txn *txn;
    MDB_cursor *cursors[TABLE_COUNT];
} trees;

int trees_begin(trees *t, environment *e, bool writable);
int trees_commit(trees *t); /* ends the transaction whatever the result */
void trees_abort(trees *t);

/* As the methods of the same names in kv.h. */
int trees_get(trees *t, kv_table table, slice key, slice *value);
int trees_remove(trees *t, kv_table table, slice key);
int trees_seek(trees *t, kv_table table, slice key, bool backward, kv_pair *found);
int trees_step(trees *t, kv_table table, bool backward, kv_pair *found);
int trees_put(trees *t, kv_table table, slice key, size_t len, char **value);

bool trees_take_more_than(const trees *t, uint64_t bytes);
