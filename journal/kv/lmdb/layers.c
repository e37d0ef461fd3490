#include "journal/kv/lmdb/layers.h"

#include <errno.h>
#include <stdlib.h>
#include <time.h>

/* In TABLE_HOT, this byte alone is the key of the tally, and with an index that of each layer. */
enum { KEY_LAYERS = 0x1F };
/* LMDB keeps the memory of its largest transaction, which a fold is likely to be. */
enum { MOST_BYTES = 1536 * 1024, MOST_CALM = 3 };
/* Where free space is in crumbs, LMDB searches long for a stretch. Layers are then shunned for a while. */
enum { SLOW_SEARCH_NS = 500 * 1000, SHUNNED_TIMES_LONGER = 200 };
/* So they are after a layer could not be written: on a full disk, the trees can still use those crumbs. */
#define SHUNNED_AFTER_FAILURE_NS INT64_C(10000000000)
/* A layer that was found whole is soon checked again, since its pages may have been read from the disk anew.
 */
enum { TRUSTED_NS = 100 * 1000 * 1000 };

typedef struct __attribute__((packed)) {
    uint8_t count;
    uint64_t seal;
} tally;

#define TALLY_KEY ((slice){(const char[]){KEY_LAYERS}, 1})
#define LAYER_KEY(index) ((slice){(const char[]){KEY_LAYERS, (char)(index)}, 2})

static int64_t now_ns(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (int64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}

static uint64_t seal_with(uint64_t seal, const layer *next)
{
    return hash_checksum((slice){(const char *)next, sizeof next->checksum}, seal);
}

static void shun(environment *e, int64_t for_ns)
{
    atomic_store(&e->layers_shunned_until_ns, now_ns(CLOCK_MONOTONIC) + for_ns);
}

static int add_stored(layers *l, kv_pair found, bool trusting)
{
    _Atomic uint64_t *whole = &l->trees.environment->whole_layers[l->count];
    uint64_t trusted = trusting ? atomic_load_explicit(whole, memory_order_relaxed) : 0;
    const layer *opened =
        slice_equal(found.key, LAYER_KEY(l->count)) ? layer_open(found.value, trusted) : NULL;
    if (!opened)
        return MDB_CORRUPTED;
    atomic_store_explicit(whole, opened->checksum, memory_order_relaxed);
    l->stored[l->count++] = opened;
    l->stored_bytes += found.value.len;
    l->seal = seal_with(l->seal, opened);
    return 0;
}

/* A layer that went unseen would bring back what it overwrote. So the tally must be followed by exactly the
 * layers that it tells of, and then by the name of the first table. */
static int load(layers *l, bool trusting)
{
    kv_pair found;
    tally told = {0};
    int error = trees_seek(&l->trees, TABLE_HOT, TALLY_KEY, false, &found);
    if (!error && slice_equal(found.key, TALLY_KEY)) {
        if (found.value.len == sizeof told)
            memcpy(&told, found.value.data, sizeof told);
        error = told.count > 0 && told.count <= MOST_LAYERS ? trees_step(&l->trees, TABLE_HOT, false, &found)
                                                            : MDB_CORRUPTED;
    }
    while (!error && l->count < told.count) {
        error = add_stored(l, found, trusting);
        error = error ? error : trees_step(&l->trees, TABLE_HOT, false, &found);
    }
    if (error)
        return error;
    return l->seal == told.seal && slice_equal(found.key, slice_of(FIRST_TABLE_NAME)) ? 0 : MDB_CORRUPTED;
}

static int begin_walk(layers *l, kv_table table, slice from, bool backward)
{
    if (!l->walks[table] && !(l->walks[table] = malloc(sizeof(merge))))
        return ENOMEM;
    merge *m = l->walks[table];
    merge_begin(m, &l->trees, table, backward);
    merge_add_changes(m, draft_changes(&l->draft, table), from);
    for (size_t i = l->count; i-- > 0;)
        merge_add_changes(m, layer_changes(l->stored[i], table), from);
    return 0;
}

static int remove_if_there(trees *t, kv_table table, slice key)
{
    int error = trees_remove(t, table, key);
    return error == MDB_NOTFOUND ? 0 : error;
}

static int put_copy(trees *t, kv_table table, kv_pair pair)
{
    char *room = NULL;
    int error = trees_put(t, table, pair.key, pair.value.len, &room);
    if (!error)
        memcpy(room, pair.value.data, pair.value.len);
    return error;
}

static int fold_table(layers *l, kv_table table)
{
    kv_pair change;
    int error = begin_walk(l, table, slice_of(""), false);
    for (int end = error ? error : merge_current(l->walks[table], &change); !end && !error;
         end = merge_step(l->walks[table], &change))
        error = change.value.data ? put_copy(&l->trees, table, change)
                                  : remove_if_there(&l->trees, table, change.key);
    return error;
}

/* LMDB changes copies of pages, so the layers stay readable meanwhile. */
static int fold(layers *l)
{
    int error = 0;
    for (kv_table table = 0; table < TABLE_COUNT && !error; table++)
        error = fold_table(l, table);
    for (size_t i = 0; i < l->count && !error; i++)
        error = trees_remove(&l->trees, TABLE_HOT, LAYER_KEY(i));
    if (l->count > 0 && !error)
        error = trees_remove(&l->trees, TABLE_HOT, TALLY_KEY);
    l->count = 0;
    return error;
}

static void release(layers *l)
{
    draft_free(&l->draft);
    for (kv_table table = 0; table < TABLE_COUNT; table++)
        free(l->walks[table]);
}

void layers_abort(layers *l)
{
    trees_abort(&l->trees);
    release(l);
}

int layers_begin(layers *l, environment *e, bool writable, kv_load load_of_writes)
{
    *l = (layers){0};
    int error = trees_begin(&l->trees, e, writable);
    if (error)
        return error;
    int64_t began_ns = now_ns(CLOCK_MONOTONIC);
    bool trusting = began_ns < atomic_load(&e->layers_trusted_until_ns);
    error = load(l, trusting);
    if (!error && !trusting)
        atomic_store(&e->layers_trusted_until_ns, began_ns + TRUSTED_NS);
    if (!error && writable && load_of_writes == KV_HEAVY && l->count > 0)
        error = fold(l);
    l->shunned = began_ns < atomic_load(&e->layers_shunned_until_ns);
    l->crowded = load_of_writes == KV_CROWDED && !l->shunned;
    l->drafting = writable && (l->crowded || l->count > 0);
    if (error)
        layers_abort(l);
    return error;
}

static int store_draft(layers *l, size_t bytes, uint32_t calm)
{
    environment *e = l->trees.environment;
    char *room = NULL;
    int64_t began_ns = now_ns(CLOCK_THREAD_CPUTIME_ID);
    int error = trees_put(&l->trees, TABLE_HOT, LAYER_KEY(l->count), bytes, &room);
    int64_t search_ns = now_ns(CLOCK_THREAD_CPUTIME_ID) - began_ns;
    if (error)
        return error;
    if (search_ns > SLOW_SEARCH_NS)
        shun(e, search_ns * SHUNNED_TIMES_LONGER);
    draft_write(&l->draft, mdb_txn_id(l->trees.txn), calm, room);
    tally told = {(uint8_t)(l->count + 1), seal_with(l->seal, (const layer *)room)};
    return put_copy(&l->trees, TABLE_HOT, (kv_pair){TALLY_KEY, {(const char *)&told, sizeof told}});
}

static int write_draft(layers *l, bool *as_layer)
{
    size_t bytes = draft_bytes(&l->draft);
    uint32_t calm = l->crowded ? 0 : l->stored[l->count - 1]->calm + 1;
    *as_layer =
        !l->shunned && l->count < MOST_LAYERS && l->stored_bytes + bytes <= MOST_BYTES && calm <= MOST_CALM;
    return *as_layer ? store_draft(l, bytes, calm) : fold(l);
}

int layers_commit(layers *l)
{
    bool as_layer = false;
    int error = l->drafting ? write_draft(l, &as_layer) : 0;
    release(l);
    if (error)
        trees_abort(&l->trees);
    else
        error = trees_commit(&l->trees);
    if (error && as_layer)
        shun(l->trees.environment, SHUNNED_AFTER_FAILURE_NS);
    return error;
}

int layers_settle(environment *e)
{
    layers l;
    int error = layers_begin(&l, e, false, KV_LIGHT);
    if (error)
        return error;
    size_t count = l.count;
    layers_abort(&l);
    error = count > 0 ? layers_begin(&l, e, true, KV_HEAVY) : 0;
    return count > 0 && !error ? layers_commit(&l) : error;
}

static int get_stored(layers *l, kv_table table, slice key, slice *value)
{
    layer_mark mark = l->count > 0 ? layer_mark_of(table, key) : (layer_mark){0};
    for (size_t i = l->count, index = 0; i-- > 0;) {
        if (!layer_may_hold(l->stored[i], mark))
            continue;
        changes c = layer_changes(l->stored[i], table);
        if (changes_find(&c, key, &index)) {
            *value = changes_at(&c, index).value;
            return 0;
        }
    }
    return trees_get(&l->trees, table, key, value);
}

int layers_get(layers *l, kv_table table, slice key, slice *value)
{
    changes c = draft_changes(&l->draft, table);
    size_t index = 0;
    if (!changes_find(&c, key, &index))
        return get_stored(l, table, key, value);
    *value = changes_at(&c, index).value;
    return 0;
}

int layers_remove(layers *l, kv_table table, slice key)
{
    if (!l->drafting)
        return trees_remove(&l->trees, table, key);
    changes c = draft_changes(&l->draft, table);
    size_t index = 0;
    bool drafted = changes_find(&c, key, &index);
    if (drafted && !changes_at(&c, index).value.data)
        return MDB_NOTFOUND;
    slice stored = {0};
    int error = get_stored(l, table, key, &stored);
    if (error && error != MDB_NOTFOUND)
        return error;
    if (!error && stored.data)
        return draft_change(&l->draft, table, key, 0, NULL) ? 0 : ENOMEM;
    if (drafted)
        draft_forget(&l->draft, table, index);
    return drafted ? 0 : MDB_NOTFOUND;
}

int layers_put(layers *l, kv_table table, slice key, size_t len, char **value)
{
    if (!l->drafting)
        return trees_put(&l->trees, table, key, len, value);
    return draft_change(&l->draft, table, key, len, value) ? 0 : ENOMEM;
}

int layers_seek(layers *l, kv_table table, slice key, bool backward, bool beneath, kv_pair *found)
{
    l->merging[table] = !beneath && (l->drafting || l->count > 0);
    if (!l->merging[table])
        return trees_seek(&l->trees, table, key, backward, found);
    int error = begin_walk(l, table, key, backward);
    error = error ? error : merge_add_tree(l->walks[table], key);
    return error ? error : merge_current(l->walks[table], found);
}

int layers_step(layers *l, kv_table table, bool backward, kv_pair *found)
{
    return l->merging[table] ? merge_step(l->walks[table], found)
                             : trees_step(&l->trees, table, backward, found);
}
