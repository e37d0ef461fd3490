/* The tables as a transaction sees them: its own draft, over the stored layers, over LMDB's trees.
 *
 * A commit takes about as long as it has separate stretches of the file to write, and a crowded transaction
 * would dirty pages all over the trees. So it stores its changes as one layer, which is one stretch. Now and
 * then a commit folds all layers into the trees; what they overwrote among themselves never gets there.
 *
 *  1. A layer is an ordinary value in an ordinary commit, so it is as durable, and seen as soon, as any
 * other.
 *  2. While there are layers, only a fold changes the trees.
 *
 * Every function returns an LMDB error. */
#pragma once

#include "journal/kv/lmdb/merge.h"

typedef struct {
    trees trees;
    const layer *stored[MOST_LAYERS]; /* oldest first */
    size_t count, stored_bytes;
    uint64_t seal; /* of the checksums of those that are stored */
    bool drafting, crowded, shunned;
    draft draft;
    merge *walks[TABLE_COUNT];
    bool merging[TABLE_COUNT]; /* since the table's last seek */
} layers;

/* If it fails there is nothing to end. */
int layers_begin(layers *l, environment *e, bool writable, kv_load load);
int layers_commit(layers *l); /* ends the transaction whatever the result */
void layers_abort(layers *l);

/* As the methods of the same names in kv.h. */
int layers_get(layers *l, kv_table table, slice key, slice *value);
int layers_remove(layers *l, kv_table table, slice key);
int layers_seek(layers *l, kv_table table, slice key, bool backward, bool beneath, kv_pair *found);
int layers_step(layers *l, kv_table table, bool backward, kv_pair *found);
int layers_put(layers *l, kv_table table, slice key, size_t len, char **value);

/* Folds them, if there are any, in a transaction of its own. */
int layers_settle(environment *e);
