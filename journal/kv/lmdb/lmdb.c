/* Tables in LMDB, always with full sync. */
#include "journal/kv/lmdb/copy.h"
#include "journal/kv/lmdb/layers.h"
#include "journal/kv/marker.h"
#include "journal/kv/owners.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

typedef struct {
    kv base;
    environment *environment;
    uint64_t quota_bytes;
    int marker;
    atomic_bool has_layered;
    atomic_bool enlisted;
    atomic_int listener; /* -1 until it is asked for: a user has few, and each is slow to close */
} lmdb_handle;

static lmdb_handle *handle_of(kv *handle)
{
    return (lmdb_handle *)handle;
}

static store_result outcome(kv_txn *t, int error)
{
    return error ? environment_explain(handle_of(t->handle)->environment, error, t->problem) : STORE_OK;
}

static store_result search_outcome(kv_txn *t, int error)
{
    return error == MDB_NOTFOUND ? STORE_NOT_FOUND : outcome(t, error);
}

/* A reader that was killed keeps its slot, and keeps every page freed since from being used again. */
static void lmdb_tidy(kv *handle)
{
    (void)mdb_reader_check(handle_of(handle)->environment->lmdb, NULL);
}

static int begin_layers(kv_txn *t, layers *l)
{
    lmdb_handle *self = handle_of(t->handle);
    int error = layers_begin(l, self->environment, t->writable, t->load);
    t->over_quota = !error && t->writable && trees_take_more_than(&l->trees, self->quota_bytes);
    return error;
}

static store_result lmdb_begin(kv_txn *t)
{
    layers *l = t->native = malloc(sizeof *l);
    int error = l ? begin_layers(t, l) : ENOMEM;
    /* Layers also hold what was overwritten, and writes that are refused would never fold them. */
    if (!error && t->over_quota && l->count > 0) {
        layers_abort(l);
        error = layers_settle(handle_of(t->handle)->environment);
        error = error ? error : begin_layers(t, l);
    }
    if (error) {
        free(l);
        return outcome(t, error);
    }
    t->version = mdb_txn_id(l->trees.txn);
    return STORE_OK;
}

static store_result lmdb_commit(kv_txn *t)
{
    if (((layers *)t->native)->drafting)
        atomic_store(&handle_of(t->handle)->has_layered, true);
    int error = layers_commit(t->native);
    free(t->native);
    return outcome(t, error);
}

static void lmdb_abort(kv_txn *t)
{
    layers_abort(t->native);
    free(t->native);
}

static store_result lmdb_get(kv_txn *t, kv_table table, slice key, slice *value)
{
    return search_outcome(t, layers_get(t->native, table, key, value));
}

static store_result lmdb_remove(kv_txn *t, kv_table table, slice key)
{
    return search_outcome(t, layers_remove(t->native, table, key));
}

static store_result lmdb_put(kv_txn *t, kv_table table, slice key, size_t len, char **value)
{
    return outcome(t, layers_put(t->native, table, key, len, value));
}

static store_result lmdb_step(kv_txn *t, kv_table table, bool backward, kv_pair *found)
{
    return search_outcome(t, layers_step(t->native, table, backward, found));
}

static store_result lmdb_seek(kv_txn *t, kv_table table, slice key, bool backward, kv_pair *found)
{
    return search_outcome(t, layers_seek(t->native, table, key, backward, t->beneath, found));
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
    /* Damage to a layer's keys would stop every run, so a store at rest has none. */
    if (atomic_load(&self->has_layered))
        (void)layers_settle(self->environment);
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
