/* A layer is what one transaction changed in the tables, sorted by key: first as a draft in memory, then as
 * one stored value that is searched where it lies. A change whose value has NULL data removes its key. */
#pragma once

#include "journal/kv/kv.h"

enum { LAYER_FILTER_WORDS = 128 };

/* Packed, since LMDB aligns a small value to two bytes. Offsets count from the layer's start. */
typedef struct __attribute__((packed)) {
    uint32_t key_at, value_at; /* value_at is 0 for a removal */
    uint32_t value_bytes;
    uint16_t key_bytes, unused;
} layer_slot;

/* The slots are followed by the keys, and those by the values, which have checksums of their own. */
typedef struct __attribute__((packed)) {
    uint64_t checksum; /* of all from here to the values */
    uint64_t version;  /* of the commit, so that layers with the same keys differ */
    uint32_t values_at;
    uint32_t calm; /* layers in a row, up to this one, of transactions that were not crowded */
    uint32_t first_slots[TABLE_COUNT + 1];
    uint64_t filter[LAYER_FILTER_WORDS]; /* two bits for each key */
    layer_slot slots[];
} layer;

/* A zeroed draft is empty. Its keys and values do not move. */
typedef struct {
    arena bytes;
    buf changes[TABLE_COUNT]; /* of kv_pair */
} draft;

/* One table's changes, in a draft or a layer. */
typedef struct {
    const layer *layer;
    union {
        const kv_pair *pairs;
        const layer_slot *slots;
    };
    size_t count;
} changes;

static inline changes draft_changes(const draft *d, kv_table table)
{
    return (changes){NULL, {BUF_ITEMS(&d->changes[table], kv_pair)}, BUF_COUNT(&d->changes[table], kv_pair)};
}

static inline changes layer_changes(const layer *l, kv_table table)
{
    return (changes){
        l, {.slots = l->slots + l->first_slots[table]}, l->first_slots[table + 1] - l->first_slots[table]};
}

static inline kv_pair changes_at(const changes *c, size_t index)
{
    if (!c->layer)
        return c->pairs[index];
    const layer_slot *slot = &c->slots[index];
    const char *start = (const char *)c->layer;
    return (kv_pair){{start + slot->key_at, slot->key_bytes},
                     {slot->value_at ? start + slot->value_at : NULL, slot->value_bytes}};
}

/* True if `key` is there. Either way `index` is of the first key that is not below it. */
bool changes_find(const changes *c, slice key, size_t *index);

/* For a NULL `value` it is a removal; else the caller writes `len` bytes there. False if out of memory. */
bool draft_change(draft *d, kv_table table, slice key, size_t len, char **value);
void draft_forget(draft *d, kv_table table, size_t index);
size_t draft_bytes(const draft *d); /* as a layer */
void draft_write(const draft *d, uint64_t version, uint32_t calm, char *to);
void draft_free(draft *d);

/* Where a key shows in any layer's filter. */
typedef struct {
    size_t word;
    uint64_t bits;
} layer_mark;

layer_mark layer_mark_of(kv_table table, slice key);

static inline bool layer_may_hold(const layer *l, layer_mark mark)
{
    return (l->filter[mark.word] & mark.bits) == mark.bits;
}

/* The stored bytes as a layer, or NULL if they are damaged. One whose checksum is `trusted` is not read. */
const layer *layer_open(slice stored, uint64_t trusted);
