#include "journal/runs/content/entries.h"

#include "journal/runs/txn/keys.h"

/* What a 4 KiB page has left beside the tables' names, the counters and a few heads. */
enum { RECENT_BYTES = 2600, ENTRY_OVERHEAD_BYTES = 28 };

typedef struct {
    slice key, value; /* value.data is NULL if it is damaged */
} recent_entry;

static const key *settled_key(key *k, uint64_t number)
{
    return key_add_number(key_begin(k, 0), number);
}

static const key *recent_key(key *k, uint64_t number)
{
    return key_add_number(key_begin(k, KEY_RECENT_ENTRY), number);
}

/* A damaged entry is dropped: its run then reports it missing, and no other run is held up. */
static void settle(txn *t)
{
    key k;
    buf found = {0};
    scan s = {.table = TABLE_HOT, .prefix = key_slice(key_begin(&k, KEY_RECENT_ENTRY))};
    while (scan_next(t, &s)) {
        recent_entry entry = {txn_copy(t, &t->scratch, s.at.key)};
        if (scan_value(t, &s, &entry.value))
            entry.value = txn_copy(t, &t->scratch, entry.value);
        txn_forgive(t);
        if (!buf_add(&found, &entry, sizeof entry))
            txn_need(t, NULL);
    }
    for (size_t i = 0; i < BUF_COUNT(&found, recent_entry); i++) {
        const recent_entry *entry = &BUF_ITEMS(&found, recent_entry)[i];
        if (entry->value.data)
            txn_put(t, TABLE_LOG, settled_key(&k, key_number(entry->key, 0)), entry->value);
        txn_remove(t, TABLE_HOT, key_add(key_begin(&k, 0), entry->key));
    }
    buf_free(&found);
    t->counters.recent_bytes = 0;
}

void entry_put(txn *t, uint64_t number, slice value)
{
    key k;
    uint64_t bytes = value.len + ENTRY_OVERHEAD_BYTES;
    t->is_bulky |= t->counters.recent_bytes + bytes > RECENT_BYTES;
    if (!t->is_bulky) {
        txn_put(t, TABLE_HOT, recent_key(&k, number), value);
        t->counters.recent_bytes += bytes;
        return;
    }
    if (t->counters.recent_bytes > 0 && txn_ok(t))
        settle(t); /* first, since only keys that come in order fill their pages */
    txn_put(t, TABLE_LOG, settled_key(&k, number), value);
}

bool entry_get(txn *t, uint64_t number, slice *value)
{
    key k;
    return txn_get(t, TABLE_LOG, settled_key(&k, number), value) ||
           txn_get(t, TABLE_HOT, recent_key(&k, number), value);
}

void entry_remove(txn *t, uint64_t number)
{
    key k;
    if (!txn_remove(t, TABLE_LOG, settled_key(&k, number)))
        txn_remove(t, TABLE_HOT, recent_key(&k, number));
}
