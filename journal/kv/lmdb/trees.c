#include "journal/kv/lmdb/trees.h"

static MDB_val to_lmdb(slice bytes)
{
    return (MDB_val){bytes.len, (void *)bytes.data};
}

static slice from_lmdb(MDB_val bytes)
{
    return (slice){bytes.mv_data, bytes.mv_size};
}

/* Gets and puts use it too: a batch mostly visits neighbouring keys, and a cursor that is on the right page
 * does not search from the root. */
static int open_cursor(trees *t, kv_table table)
{
    return t->cursors[table] ? 0 : mdb_cursor_open(t->txn, t->environment->tables[table], &t->cursors[table]);
}

static void close_cursor(trees *t, kv_table table)
{
    if (t->cursors[table])
        mdb_cursor_close(t->cursors[table]);
    t->cursors[table] = NULL;
}

static MDB_txn *finish(trees *t)
{
    for (kv_table table = 0; table < TABLE_COUNT; table++)
        close_cursor(t, table);
    return t->txn;
}

int trees_begin(trees *t, environment *e, bool writable)
{
    *t = (trees){e};
    int error = mdb_txn_begin(e->lmdb, NULL, writable ? 0 : MDB_RDONLY, &t->txn);
    if (error != MDB_READERS_FULL)
        return error;
    (void)mdb_reader_check(e->lmdb, NULL);
    return mdb_txn_begin(e->lmdb, NULL, MDB_RDONLY, &t->txn);
}

int trees_commit(trees *t)
{
    return mdb_txn_commit(finish(t));
}

void trees_abort(trees *t)
{
    mdb_txn_abort(finish(t));
}

static int move_cursor(trees *t, kv_table table, MDB_cursor_op how, slice from, kv_pair *found)
{
    MDB_val key = to_lmdb(from);
    MDB_val value = {0};
    int error = open_cursor(t, table);
    error = error ? error : mdb_cursor_get(t->cursors[table], &key, &value, how);
    *found = (kv_pair){from_lmdb(key), from_lmdb(value)};
    return error;
}

int trees_get(trees *t, kv_table table, slice key, slice *value)
{
    kv_pair found;
    int error = move_cursor(t, table, MDB_SET, key, &found);
    *value = found.value;
    return error;
}

int trees_remove(trees *t, kv_table table, slice key)
{
    MDB_val wanted = to_lmdb(key);
    close_cursor(t, table);
    return mdb_del(t->txn, t->environment->tables[table], &wanted, NULL);
}

int trees_step(trees *t, kv_table table, bool backward, kv_pair *found)
{
    return move_cursor(t, table, backward ? MDB_PREV : MDB_NEXT, (slice){0}, found);
}

int trees_seek(trees *t, kv_table table, slice key, bool backward, kv_pair *found)
{
    int error = move_cursor(t, table, key.len ? MDB_SET_RANGE : MDB_FIRST, key, found);
    if (backward && error == MDB_NOTFOUND)
        return move_cursor(t, table, MDB_LAST, key, found);
    if (backward && !error && !slice_equal(found->key, key))
        return trees_step(t, table, true, found);
    return error;
}

int trees_put(trees *t, kv_table table, slice key, size_t len, char **value)
{
    MDB_val wanted = to_lmdb(key);
    MDB_val room = {len, NULL};
    int error = open_cursor(t, table);
    if (error)
        return error;
    error = MDB_KEYEXIST; /* what an append says of a key that is not the last */
    if (table == TABLE_LOG)
        error = mdb_cursor_put(t->cursors[table], &wanted, &room, MDB_RESERVE | MDB_APPEND);
    if (error == MDB_KEYEXIST) {
        room = (MDB_val){len, NULL};
        error = mdb_cursor_put(t->cursors[table], &wanted, &room, MDB_RESERVE);
    }
    *value = room.mv_data;
    return error;
}

/* The file never shrinks, so once it is that large only the pages in use are counted. */
bool trees_take_more_than(const trees *t, uint64_t bytes)
{
    const environment *e = t->environment;
    uint64_t allowed_pages = bytes / e->page_bytes;
    MDB_envinfo info;
    if (mdb_env_info(e->lmdb, &info) != 0 || info.me_last_pgno < allowed_pages)
        return false;
    uint64_t used_pages = 0;
    for (int table = 0; table < TABLE_COUNT; table++) {
        MDB_stat sizes;
        if (mdb_stat(t->txn, e->tables[table], &sizes) == 0)
            used_pages += sizes.ms_branch_pages + sizes.ms_leaf_pages + sizes.ms_overflow_pages;
    }
    return used_pages > allowed_pages;
}
