/* Walks one table's keys in order through several sources at once. Where they share a key, the one that was
 * added first wins. */
#pragma once

#include "journal/kv/lmdb/layer.h"
#include "journal/kv/lmdb/trees.h"

typedef struct {
    kv_pair at;
    changes changes;
    size_t index;
    size_t age;
    bool is_tree;
} merge_source;

typedef struct {
    trees *trees;
    kv_table table;
    bool backward;
    size_t added, count;
    merge_source *heap[MOST_LAYERS + 2]; /* those that have a key, the next first */
    merge_source sources[MOST_LAYERS + 2];
} merge;

void merge_begin(merge *m, trees *t, kv_table table, bool backward);
/* Each source begins at the first key at or past `from`. */
void merge_add_changes(merge *m, changes c, slice from);
int merge_add_tree(merge *m, slice from);
/* These return an LMDB error, and MDB_NOTFOUND at the end. Removals are found too. */
int merge_current(const merge *m, kv_pair *found);
int merge_step(merge *m, kv_pair *found);
