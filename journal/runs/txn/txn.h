/* A transaction whose values carry a checksum of their table, key and bytes.
 *
 * Its first error is sticky: from then on reads find nothing and writes do nothing, so a series of calls
 * needs one check. Values that it returns are valid until its next write. */
#pragma once

#include "journal/kv/kv.h"

#include <msgpack.h>

typedef struct {
    kv_txn kv;
    store_result error; /* STORE_OK, STORE_DAMAGED or STORE_FAILED */
    problem problem;
    bool broken;     /* the error came from the tables, so it cannot be cleared */
    size_t writes;   /* so far */
    bool sends_hint; /* once it is committed */
    bool is_bulky;   /* its log entries are too many to wait in TABLE_HOT */
    int64_t now_ms;
    arena scratch; /* freed after each operation */
    arena *results;
    struct held_heads *held; /* may be NULL */
    buf packed;              /* the envelope being written */
    msgpack_zone *zone;      /* holds the envelope being read */
    struct {
        bool loaded;
        uint64_t last_run, last_entry;
        uint64_t recent_bytes; /* of the log entries that wait in TABLE_HOT, at most */
    } counters;
    struct {
        uint64_t owner;
        bool alive;
    } last_asked;
} txn;

/* If it fails there is nothing to end. */
bool txn_begin(txn *t, kv *handle, bool writable);
bool txn_begin_writing(txn *t, kv *handle, kv_load load);
/* Commits if `keep` is set, there is no error and something was written. Returns the error. */
store_result txn_end(txn *t, bool keep);

static inline bool txn_ok(const txn *t)
{
    return t->error == STORE_OK;
}

/* These return false. An error that is already set stays. */
bool txn_fail(txn *t, const char *format, ...) PRINTF_LIKE(2, 3);
bool txn_damaged(txn *t, const char *format, ...) PRINTF_LIKE(2, 3);
/* Names the thing in which a new error was met. Does nothing if there is no error. */
bool txn_blame(txn *t, const char *kind, slice name);
/* Clears damage that the caller can work around. True if there was some; `problem` still describes it. */
bool txn_forgive(txn *t);
/* Returns `memory`, and fails the transaction if that is NULL. */
void *txn_need(txn *t, void *memory);
slice txn_copy(txn *t, arena *a, slice bytes); /* followed by a NUL; "" on failure */
/* Moves a buf's bytes into the results. */
void *txn_hand_over(txn *t, buf *items);
bool txn_owner_is_alive(txn *t, uint64_t owner);

/* Keys sort as bytes, so numbers in them are big-endian. */
typedef struct {
    size_t len;
    char bytes[KV_KEY_BYTES];
} key;

key *key_begin(key *k, char kind); /* a kind of 0 adds no byte */
key *key_add(key *k, slice bytes);
key *key_add_name(key *k, slice name); /* with a NUL, so that no name is the prefix of another */
key *key_add_number(key *k, uint64_t number);
/* The number that ends `from_end` numbers before the end of the key; 0 if the key is too short. */
uint64_t key_number(slice bytes, size_t from_end);

static inline slice key_slice(const key *k)
{
    return (slice){k->bytes, k->len};
}

bool txn_get(txn *t, kv_table table, const key *k, slice *value); /* false if missing, and on error */
/* For keys whose absence has a meaning: a value that damage hides is an error. */
bool txn_get_for_sure(txn *t, kv_table table, const key *k, slice *value);
void txn_put(txn *t, kv_table table, const key *k, slice value);
bool txn_remove(txn *t, kv_table table, const key *k); /* false if missing, and on error */

/* Walks the keys that begin with `prefix`. Any other use of the table ends the walk. */
typedef struct {
    kv_table table;
    slice prefix;
    slice from; /* the key to begin at or past; if empty, the prefix */
    bool backward;
    bool begun;
    kv_pair at; /* not yet verified: see scan_value */
} scan;

bool scan_next(txn *t, scan *s);
/* It may also stop at a key that was removed of late, which saves passing over many of them. */
bool scan_next_or_removed(txn *t, scan *s);
bool scan_value(txn *t, const scan *s, slice *value);
