/* Tables in LMDB, always with full sync. */
#include "journal/kv/copy.h"
#include "journal/kv/environment.h"
#include "journal/kv/marker.h"
#include "journal/kv/owners.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

typedef struct {
    kv base;
    environment *environment;
    uint64_t quota_bytes;
    int marker;
    atomic_bool enlisted;
    atomic_int listener; /* -1 until it is asked for: a user has few, and each is slow to close */
} lmdb_handle;

static lmdb_handle *handle_of(kv *handle)
{
    return (lmdb_handle *)handle;
}

static MDB_dbi database(kv_txn *t, kv_table table)
{
    return handle_of(t->handle)->environment->tables[table];
}

static MDB_val to_lmdb(slice bytes)
{
    return (MDB_val){bytes.len, (void *)bytes.data};
}

static slice from_lmdb(MDB_val bytes)
{
    return (slice){bytes.mv_data, bytes.mv_size};
}

static store_result outcome(kv_txn *t, int error)
{
    return error ? environment_explain(handle_of(t->handle)->environment, error, t->problem) : STORE_OK;
}

static store_result search_outcome(kv_txn *t, int error)
{
    return error == MDB_NOTFOUND ? STORE_NOT_FOUND : outcome(t, error);
}

/* Gets and puts use it too: a batch mostly visits neighbouring keys, and a cursor that is on the right page
 * does not search from the root. */
static int open_cursor(kv_txn *t, kv_table table)
{
    MDB_cursor *cursor = t->cursors[table];
    int error = cursor ? 0 : mdb_cursor_open(t->native, database(t, table), &cursor);
    t->cursors[table] = cursor;
    return error;
}

static void close_cursor(kv_txn *t, kv_table table)
{
    if (t->cursors[table])
        mdb_cursor_close(t->cursors[table]);
    t->cursors[table] = NULL;
}

static MDB_txn *finish(kv_txn *t)
{
    for (kv_table table = 0; table < TABLE_COUNT; table++)
        close_cursor(t, table);
    return t->native;
}

/* The file never shrinks, so past the quota only the pages in use are counted. */
static bool is_over_quota(kv_txn *t)
{
    const lmdb_handle *self = handle_of(t->handle);
    uint64_t allowed_pages = self->quota_bytes / self->environment->page_bytes;
    MDB_envinfo info;
    if (mdb_env_info(self->environment->lmdb, &info) != 0 || info.me_last_pgno < allowed_pages)
        return false;
    uint64_t used_pages = 0;
    for (int table = 0; table < TABLE_COUNT; table++) {
        MDB_stat sizes;
        if (mdb_stat(t->native, database(t, (kv_table)table), &sizes) == 0)
            used_pages += sizes.ms_branch_pages + sizes.ms_leaf_pages + sizes.ms_overflow_pages;
    }
    return used_pages > allowed_pages;
}

/* A reader that was killed keeps its slot, and keeps every page freed since from being used again. */
static void lmdb_tidy(kv *handle)
{
    (void)mdb_reader_check(handle_of(handle)->environment->lmdb, NULL);
}

static store_result lmdb_begin(kv_txn *t)
{
    MDB_env *lmdb = handle_of(t->handle)->environment->lmdb;
    MDB_txn *txn = NULL;
    int error = mdb_txn_begin(lmdb, NULL, t->writable ? 0 : MDB_RDONLY, &txn);
    if (error == MDB_READERS_FULL) {
        lmdb_tidy(t->handle);
        error = mdb_txn_begin(lmdb, NULL, MDB_RDONLY, &txn);
    }
    t->native = txn;
    t->over_quota = !error && t->writable && is_over_quota(t);
    return outcome(t, error);
}

static store_result lmdb_commit(kv_txn *t)
{
    return outcome(t, mdb_txn_commit(finish(t)));
}

static void lmdb_abort(kv_txn *t)
{
    mdb_txn_abort(finish(t));
}

static store_result lmdb_get(kv_txn *t, kv_table table, slice key, slice *value)
{
    MDB_val wanted = to_lmdb(key);
    MDB_val found = {0};
    int error = open_cursor(t, table);
    error = error ? error : mdb_cursor_get(t->cursors[table], &wanted, &found, MDB_SET);
    *value = from_lmdb(found);
    return search_outcome(t, error);
}

static store_result lmdb_remove(kv_txn *t, kv_table table, slice key)
{
    MDB_val wanted = to_lmdb(key);
    close_cursor(t, table);
    return search_outcome(t, mdb_del(t->native, database(t, table), &wanted, NULL));
}

static store_result lmdb_put(kv_txn *t, kv_table table, slice key, size_t len, char **value)
{
    MDB_val wanted = to_lmdb(key);
    MDB_val room = {len, NULL};
    int error = open_cursor(t, table);
    if (error)
        return outcome(t, error);
    error = MDB_KEYEXIST; /* what an append says of a key that is not the last */
    if (table == TABLE_LOG)
        error = mdb_cursor_put(t->cursors[table], &wanted, &room, MDB_RESERVE | MDB_APPEND);
    if (error == MDB_KEYEXIST) {
        room = (MDB_val){len, NULL};
        error = mdb_cursor_put(t->cursors[table], &wanted, &room, MDB_RESERVE);
    }
    *value = room.mv_data;
    return outcome(t, error);
}

static store_result move_cursor(kv_txn *t, kv_table table, MDB_cursor_op how, slice from, kv_pair *found)
{
    MDB_val key = to_lmdb(from);
    MDB_val value = {0};
    int error = mdb_cursor_get(t->cursors[table], &key, &value, how);
    *found = (kv_pair){from_lmdb(key), from_lmdb(value)};
    return search_outcome(t, error);
}

static store_result lmdb_step(kv_txn *t, kv_table table, bool backward, kv_pair *found)
{
    return move_cursor(t, table, backward ? MDB_PREV : MDB_NEXT, (slice){0}, found);
}

static store_result lmdb_seek(kv_txn *t, kv_table table, slice key, bool backward, kv_pair *found)
{
    int error = open_cursor(t, table);
    if (error)
        return outcome(t, error);
    store_result result = move_cursor(t, table, key.len ? MDB_SET_RANGE : MDB_FIRST, key, found);
    if (backward && result == STORE_NOT_FOUND)
        return move_cursor(t, table, MDB_LAST, key, found);
    if (backward && result == STORE_OK && !slice_equal(found->key, key))
        return lmdb_step(t, table, true, found);
    return result;
}

static bool lmdb_is_alive(kv *handle, uint64_t other_owner)
{
    return owner_is_alive(handle_of(handle)->marker, other_owner);
}

static void lmdb_enlist(kv *handle)
{
    lmdb_handle *self = handle_of(handle);
    if (!atomic_load(&self->enlisted))
        atomic_store(&self->enlisted, owner_enlist(self->marker, handle->owner));
}

static bool lmdb_list_owners(kv *handle, buf *owners)
{
    return owners_list(handle_of(handle)->environment->folder, owners);
}

static void lmdb_send_hint(kv *handle)
{
    hint_send(handle_of(handle)->marker);
}

static int lmdb_hint_fd(kv *handle)
{
    lmdb_handle *self = handle_of(handle);
    int current = atomic_load(&self->listener);
    int made = current < 0 ? hint_listen(self->marker) : -1;
    if (made >= 0 && !atomic_compare_exchange_strong(&self->listener, &current, made))
        close(made);
    return atomic_load(&self->listener);
}

static void lmdb_clear_hint(kv *handle)
{
    int listener = atomic_load(&handle_of(handle)->listener);
    if (listener >= 0)
        hint_clear(listener);
}

static store_result lmdb_check_file(kv *handle, problem *p)
{
    return copy_to_nowhere(handle_of(handle)->environment, p);
}

static bool lmdb_backup(kv *handle, const char *folder, problem *p)
{
    return copy_to_folder(handle_of(handle)->environment, folder, p);
}

static void lmdb_close(kv *handle)
{
    lmdb_handle *self = handle_of(handle);
    int listener = atomic_load(&self->listener);
    close(self->marker);
    if (listener >= 0)
        close(listener);
    environment_release(self->environment);
    free(self);
}

/* Takes over one hold on the environment. */
static kv *add_handle(environment *e, const kv_methods *methods, uint64_t quota_bytes, problem *p)
{
    lmdb_handle *self = calloc(1, sizeof *self);
    if (self)
        self->marker = owner_begin(e->folder, &self->base.owner, p);
    else
        problem_set(p, "out of memory");
    if (!self || self->marker < 0) {
        problem_wrap(p, "store %s", e->path);
        environment_release(e);
        free(self);
        return NULL;
    }
    /* On a full map even a purge would fail, since it must copy pages before it frees them. */
    uint64_t most_bytes = e->map_bytes - e->map_bytes / 8;
    self->quota_bytes = quota_bytes && quota_bytes < most_bytes ? quota_bytes : most_bytes;
    self->base.methods = methods;
    self->environment = e;
    atomic_init(&self->listener, -1);
    return &self->base;
}

static kv *lmdb_open_again(kv *handle, problem *p)
{
    lmdb_handle *self = handle_of(handle);
    environment_hold(self->environment);
    return add_handle(self->environment, handle->methods, self->quota_bytes, p);
}

kv *kv_open_lmdb(const char *folder, const store_options *options, problem *p)
{
    static const kv_methods methods = {
        .begin = lmdb_begin,
        .commit = lmdb_commit,
        .abort = lmdb_abort,
        .get = lmdb_get,
        .remove = lmdb_remove,
        .seek = lmdb_seek,
        .step = lmdb_step,
        .put = lmdb_put,
        .is_alive = lmdb_is_alive,
        .enlist = lmdb_enlist,
        .list_owners = lmdb_list_owners,
        .send_hint = lmdb_send_hint,
        .hint_fd = lmdb_hint_fd,
        .clear_hint = lmdb_clear_hint,
        .tidy = lmdb_tidy,
        .check_file = lmdb_check_file,
        .backup = lmdb_backup,
        .open_again = lmdb_open_again,
        .close = lmdb_close,
    };
    environment *e = environment_open(folder, options, p);
    if (!e) {
        problem_wrap(p, "store %s", folder);
        return NULL;
    }
    return add_handle(e, &methods, options->quota_bytes, p);
}

bool kv_compact_lmdb(const char *folder, uint64_t *bytes_before, uint64_t *bytes_after, problem *p)
{
    return copy_over_itself(folder, bytes_before, bytes_after, p) || problem_wrap(p, "store %s", folder);
}
