/* Tables in memory: a skip list each, under one lock, with a list of changes to undo on abort. */
#include "journal/base/list.h"
#include "journal/kv/kv.h"
#include "journal/kv/owners.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

enum { LEVELS = 14 }; /* each holds a quarter of the one below */

typedef struct node {
    kv_pair pair; /* its bytes follow `next` */
    int height;
    struct node *next[];
} node;

typedef struct {
    kv_table table;
    node *node;
    bool added; /* else taken out, and to be freed at commit */
} change;

typedef struct {
    uint64_t commits;
    pthread_mutex_t lock; /* held through each transaction */
    node *first[TABLE_COUNT][LEVELS];
    buf changes;
    pthread_mutex_t handles_lock; /* may be taken inside `lock` */
    list handles;
    uint64_t last_owner;
} tables;

typedef struct {
    kv base;
    tables *tables;
    list_link link;
    int hint_fd;
    int64_t since_ms;
    atomic_bool enlisted;
} memory_handle;

/* Where a key belongs: the links that lead to the first node not below it, and the node before that. */
typedef struct {
    node **links[LEVELS];
    node *before;
} place;

static tables *tables_of(kv *handle)
{
    return ((memory_handle *)handle)->tables;
}

/* Returns the node with exactly this key, if there is one. */
static node *find(kv_txn *t, kv_table table, slice key, place *at)
{
    node **next = tables_of(t->handle)->first[table];
    at->before = NULL;
    for (int level = LEVELS - 1; level >= 0; level--) {
        while (next[level] && slice_is_below(next[level]->pair.key, key)) {
            at->before = next[level];
            next = at->before->next;
        }
        at->links[level] = &next[level];
    }
    return next[0] && slice_equal(next[0]->pair.key, key) ? next[0] : NULL;
}

static void link_node(const place *at, node *n)
{
    for (int level = 0; level < n->height; level++) {
        n->next[level] = *at->links[level];
        *at->links[level] = n;
    }
}

static void unlink_node(const place *at, const node *n)
{
    for (int level = 0; level < n->height; level++)
        *at->links[level] = n->next[level];
}

static bool note_change(kv_txn *t, kv_table table, node *n, bool added)
{
    return buf_add(&tables_of(t->handle)->changes, &(change){table, n, added}, sizeof(change));
}

static store_result out_of_memory(kv_txn *t)
{
    problem_set(t->problem, "the store in memory is out of memory");
    return STORE_FAILED;
}

static store_result memory_begin(kv_txn *t)
{
    pthread_mutex_lock(&tables_of(t->handle)->lock);
    t->version = tables_of(t->handle)->commits;
    return STORE_OK;
}

static store_result memory_commit(kv_txn *t)
{
    tables *all = tables_of(t->handle);
    all->commits++;
    for (size_t i = 0; i < BUF_COUNT(&all->changes, change); i++)
        if (!BUF_ITEMS(&all->changes, change)[i].added)
            free(BUF_ITEMS(&all->changes, change)[i].node);
    buf_free(&all->changes);
    pthread_mutex_unlock(&all->lock);
    return STORE_OK;
}

static void memory_abort(kv_txn *t)
{
    tables *all = tables_of(t->handle);
    for (size_t i = BUF_COUNT(&all->changes, change); i-- > 0;) {
        change undone = BUF_ITEMS(&all->changes, change)[i];
        place at;
        find(t, undone.table, undone.node->pair.key, &at);
        if (undone.added) {
            unlink_node(&at, undone.node);
            free(undone.node);
        } else {
            link_node(&at, undone.node);
        }
    }
    buf_free(&all->changes);
    pthread_mutex_unlock(&all->lock);
}

static store_result memory_get(kv_txn *t, kv_table table, slice key, slice *value)
{
    place at;
    const node *n = find(t, table, key, &at);
    if (!n)
        return STORE_NOT_FOUND;
    *value = n->pair.value;
    return STORE_OK;
}

static store_result take_out(kv_txn *t, kv_table table, slice key, place *at)
{
    node *n = find(t, table, key, at);
    if (!n)
        return STORE_NOT_FOUND;
    if (!note_change(t, table, n, false))
        return out_of_memory(t);
    unlink_node(at, n);
    return STORE_OK;
}

static store_result memory_remove(kv_txn *t, kv_table table, slice key)
{
    place at;
    return take_out(t, table, key, &at);
}

static store_result memory_put(kv_txn *t, kv_table table, slice key, size_t len, char **value)
{
    place at;
    if (take_out(t, table, key, &at) == STORE_FAILED)
        return STORE_FAILED;
    int height = 1;
    for (uint64_t bits = hash_checksum(key, 0); height < LEVELS && bits % 4 == 0; bits /= 4)
        height++;
    node *n = malloc(sizeof *n + (size_t)height * sizeof(node *) + key.len + len);
    if (!n || !note_change(t, table, n, true)) {
        free(n);
        return out_of_memory(t);
    }
    char *bytes = memcpy(&n->next[height], key.data, key.len);
    *value = bytes + key.len;
    n->pair = (kv_pair){{bytes, key.len}, {*value, len}};
    n->height = height;
    link_node(&at, n);
    return STORE_OK;
}

static store_result move_cursor(kv_txn *t, kv_table table, node *n, kv_pair *found)
{
    t->cursors[table] = n;
    if (!n)
        return STORE_NOT_FOUND;
    *found = n->pair;
    return STORE_OK;
}

static store_result memory_seek(kv_txn *t, kv_table table, slice key, bool backward, kv_pair *found)
{
    place at;
    bool exact = find(t, table, key, &at) != NULL;
    return move_cursor(t, table, backward && !exact ? at.before : *at.links[0], found);
}

static store_result memory_step(kv_txn *t, kv_table table, bool backward, kv_pair *found)
{
    const node *current = t->cursors[table];
    if (!backward)
        return move_cursor(t, table, current->next[0], found);
    place at;
    find(t, table, current->pair.key, &at);
    return move_cursor(t, table, at.before, found);
}

static bool memory_is_alive(kv *handle, uint64_t other_owner)
{
    tables *all = tables_of(handle);
    bool alive = false;
    pthread_mutex_lock(&all->handles_lock);
    LIST_EACH(&all->handles, memory_handle, link, other)
        alive |= other->base.owner == other_owner;
    pthread_mutex_unlock(&all->handles_lock);
    return alive;
}

static void memory_enlist(kv *handle)
{
    atomic_store(&((memory_handle *)handle)->enlisted, true);
}

static bool memory_list_owners(kv *handle, buf *owners)
{
    tables *all = tables_of(handle);
    pthread_mutex_lock(&all->handles_lock);
    LIST_EACH(&all->handles, memory_handle, link, other) {
        store_owner owner = {other->base.owner, .pid = getpid(), other->since_ms};
        if (atomic_load(&other->enlisted))
            buf_add(owners, &owner, sizeof owner);
    }
    pthread_mutex_unlock(&all->handles_lock);
    return true;
}

static void wake_others(tables *all, const kv *handle)
{
    LIST_EACH(&all->handles, memory_handle, link, other)
        if (&other->base != handle && other->hint_fd >= 0)
            (void)eventfd_write(other->hint_fd, 1);
}

static void memory_send_hint(kv *handle)
{
    tables *all = tables_of(handle);
    pthread_mutex_lock(&all->handles_lock);
    wake_others(all, handle);
    pthread_mutex_unlock(&all->handles_lock);
}

static int memory_hint_fd(kv *handle)
{
    return ((memory_handle *)handle)->hint_fd;
}

static void memory_clear_hint(kv *handle)
{
    eventfd_t count = 0;
    (void)eventfd_read(memory_hint_fd(handle), &count);
}

static void memory_tidy(kv *handle)
{
    (void)handle; /* no other process can have left anything here */
}

static void free_tables(tables *all)
{
    for (int table = 0; table < TABLE_COUNT; table++) {
        for (node *n = all->first[table][0], *next = NULL; n; n = next) {
            next = n->next[0];
            free(n);
        }
    }
    pthread_mutex_destroy(&all->lock);
    pthread_mutex_destroy(&all->handles_lock);
    free(all);
}

static void memory_close(kv *handle)
{
    memory_handle *self = (memory_handle *)handle;
    tables *all = self->tables;
    pthread_mutex_lock(&all->handles_lock);
    list_remove(&self->link);
    wake_others(all, handle);
    bool last = all->handles.count == 0;
    pthread_mutex_unlock(&all->handles_lock);
    if (last)
        free_tables(all);
    if (self->hint_fd >= 0)
        close(self->hint_fd);
    free(self);
}

static kv *add_handle(tables *all, const kv_methods *methods, problem *p)
{
    memory_handle *self = all ? calloc(1, sizeof *self) : NULL;
    if (!self) {
        problem_set(p, "cannot open a store in memory: out of memory");
        return NULL;
    }
    self->tables = all;
    self->since_ms = owner_now_ms();
    self->hint_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    pthread_mutex_lock(&all->handles_lock);
    self->base = (kv){methods, ++all->last_owner};
    list_push(&all->handles, &self->link);
    pthread_mutex_unlock(&all->handles_lock);
    return &self->base;
}

static kv *memory_open_again(kv *handle, problem *p)
{
    return add_handle(tables_of(handle), handle->methods, p);
}

kv *kv_open_memory(problem *p)
{
    static const kv_methods methods = {
        .begin = memory_begin,
        .commit = memory_commit,
        .abort = memory_abort,
        .get = memory_get,
        .remove = memory_remove,
        .seek = memory_seek,
        .step = memory_step,
        .put = memory_put,
        .is_alive = memory_is_alive,
        .enlist = memory_enlist,
        .list_owners = memory_list_owners,
        .send_hint = memory_send_hint,
        .hint_fd = memory_hint_fd,
        .clear_hint = memory_clear_hint,
        .tidy = memory_tidy,
        .open_again = memory_open_again,
        .close = memory_close,
    };
    tables *all = malloc(sizeof *all);
    if (all)
        *all = (tables){.lock = PTHREAD_MUTEX_INITIALIZER, .handles_lock = PTHREAD_MUTEX_INITIALIZER};
    kv *handle = add_handle(all, &methods, p);
    if (all && !handle)
        free_tables(all);
    return handle;
}
