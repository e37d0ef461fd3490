/* Ordered tables of bytes with transactions, and the owners who share them: all that journal/runs needs
 * from LMDB or from memory. A `kv` is one owner's handle; a transaction stays on the thread that began it.
 * Keys and values that a transaction returns are valid until its next write or its end. */
#pragma once

#include "journal/store.h"

#define KV_KEY_BYTES 511

/* docs/store.md says what each holds. Their numbers seed the checksums, and are in layers. */
typedef enum {
    TABLE_HOT = 0, /* the cheapest to change; its keys must begin with a byte below ' ' */
    TABLE_LOG = 1,
    TABLE_RUNS = 2,
    TABLE_IDS = 3,
    TABLE_LISTS = 4,
    TABLE_DUE = 5,
    TABLE_INBOX = 6,
    TABLE_ROWS = 7,
    TABLE_SHARED = 8,
    TABLE_COUNT
} kv_table;

typedef struct kv kv;

/* What a transaction expects to write. It decides only how that is laid out. */
typedef enum {
    KV_LIGHT,
    KV_CROWDED, /* a little for each of many runs */
    KV_HEAVY    /* a great deal, or removals whose bytes must not linger */
} kv_load;

typedef struct {
    kv *handle;
    problem *problem; /* set with STORE_DAMAGED and STORE_FAILED, after which only `abort` may follow */
    bool writable;
    kv_load load;
    bool beneath;     /* seeks leave out recent changes, whose keys are known to be whole */
    bool over_quota;  /* these two are set by `begin` */
    uint64_t version; /* when writing: one more with each commit, by whichever handle */
    void *native;
    void *cursors[TABLE_COUNT];
} kv_txn;

typedef struct {
    slice key, value;
} kv_pair;

typedef struct {
    store_result (*begin)(kv_txn *t);
    store_result (*commit)(kv_txn *t); /* syncs, and ends the transaction whatever the result */
    void (*abort)(kv_txn *t);

    /* These give STORE_NOT_FOUND if there is no such key. A get, seek or step may still find one that was
     * removed of late, and then the value's data is NULL. */
    store_result (*get)(kv_txn *t, kv_table table, slice key, slice *value);
    store_result (*remove)(kv_txn *t, kv_table table, slice key);
    /* Moves the table's one cursor to the first key at or past `key`, in the given direction. */
    store_result (*seek)(kv_txn *t, kv_table table, slice key, bool backward, kv_pair *found);
    /* Only after a seek or step in that direction found a key, with no other call on the table since. */
    store_result (*step)(kv_txn *t, kv_table table, bool backward, kv_pair *found);
    /* Adds or replaces a value of `len` bytes, which the caller writes to *value at once. */
    store_result (*put)(kv_txn *t, kv_table table, slice key, size_t len, char **value);

    bool (*is_alive)(kv *handle, uint64_t other_owner);
    void (*enlist)(kv *handle);                   /* from now on list_owners names it; cheap to repeat */
    bool (*list_owners)(kv *handle, buf *owners); /* adds store_owners, with `id`, `pid` and `since_ms` */
    void (*send_hint)(kv *handle);
    int (*hint_fd)(kv *handle);
    void (*clear_hint)(kv *handle);
    void (*tidy)(kv *handle); /* clears away what dead processes left */
    /* NULL where there is no file. The first looks at what holds the tables together. */
    store_result (*check_file)(kv *handle, problem *p);
    bool (*backup)(kv *handle, const char *folder, problem *p);
    kv *(*open_again)(kv *handle, problem *p);
    void (*close)(kv *handle);
} kv_methods;

struct kv {
    const kv_methods *methods;
    uint64_t owner; /* never 0, and never used again */
};

kv *kv_open_memory(problem *p);
kv *kv_open_lmdb(const char *folder, const store_options *options, problem *p);
bool kv_compact_lmdb(const char *folder, uint64_t *bytes_before, uint64_t *bytes_after, problem *p);
