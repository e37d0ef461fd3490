#include "journal/kv/lmdb/layer.h"

/* Keys mostly arrive in order, so the last is tried first. */
bool changes_find(const changes *c, slice key, size_t *index)
{
    size_t low = 0;
    for (size_t high = c->count, middle = high - 1; low < high; middle = low + (high - low) / 2) {
        int order = slice_compare(changes_at(c, middle).key, key);
        if (order == 0) {
            *index = middle;
            return true;
        }
        if (order < 0)
            low = middle + 1;
        else
            high = middle;
    }
    *index = low;
    return false;
}

bool draft_change(draft *d, kv_table table, slice key, size_t len, char **value)
{
    changes before = draft_changes(d, table);
    size_t index = 0;
    bool replaces = changes_find(&before, key, &index);
    char *bytes = arena_alloc(&d->bytes, key.len + len);
    if (!bytes || (!replaces && !buf_extend(&d->changes[table], sizeof(kv_pair))))
        return false;
    kv_pair *change = BUF_ITEMS(&d->changes[table], kv_pair) + index;
    if (!replaces && index < before.count)
        memmove(change + 1, change, (before.count - index) * sizeof *change);
    memcpy(bytes, key.data, key.len);
    *change = (kv_pair){{bytes, key.len}, {value ? bytes + key.len : NULL, len}};
    if (value)
        *value = bytes + key.len;
    return true;
}

void draft_forget(draft *d, kv_table table, size_t index)
{
    buf *all = &d->changes[table];
    kv_pair *change = BUF_ITEMS(all, kv_pair) + index;
    memmove(change, change + 1, all->len - (index + 1) * sizeof *change);
    buf_truncate(all, all->len - sizeof *change);
}

typedef struct {
    size_t keys_at, values_at, end;
} extent;

static extent measure(const draft *d)
{
    size_t count = 0, key_bytes = 0, value_bytes = 0;
    for (kv_table table = 0; table < TABLE_COUNT; table++) {
        changes c = draft_changes(d, table);
        count += c.count;
        for (size_t i = 0; i < c.count; i++) {
            key_bytes += c.pairs[i].key.len;
            value_bytes += c.pairs[i].value.len;
        }
    }
    size_t keys_at = sizeof(layer) + count * sizeof(layer_slot);
    return (extent){keys_at, keys_at + key_bytes, keys_at + key_bytes + value_bytes};
}

size_t draft_bytes(const draft *d)
{
    return measure(d).end;
}

static uint64_t checksum(const layer *l)
{
    size_t skipped = sizeof l->checksum;
    return hash_checksum((slice){(const char *)l + skipped, l->values_at - skipped}, 0);
}

void draft_write(const draft *d, uint64_t version, uint32_t calm, char *to)
{
    extent next = measure(d);
    INVARIANT(next.end <= UINT32_MAX);
    layer *l = (layer *)to;
    *l = (layer){.version = version, (uint32_t)next.values_at, calm};
    layer_slot *slot = l->slots;
    for (kv_table table = 0; table < TABLE_COUNT; table++) {
        changes c = draft_changes(d, table);
        for (const kv_pair *change = c.pairs; c.count > 0; change++, c.count--) {
            slice key = change->key, value = change->value;
            layer_mark mark = layer_mark_of(table, key);
            l->filter[mark.word] |= mark.bits;
            *slot++ = (layer_slot){(uint32_t)next.keys_at, value.data ? (uint32_t)next.values_at : 0,
                                   (uint32_t)value.len, (uint16_t)key.len};
            memcpy(to + next.keys_at, key.data, key.len);
            if (value.data)
                memcpy(to + next.values_at, value.data, value.len);
            next.keys_at += key.len;
            next.values_at += value.len;
        }
        l->first_slots[table + 1] = (uint32_t)(slot - l->slots);
    }
    l->checksum = checksum(l);
}

void draft_free(draft *d)
{
    for (kv_table table = 0; table < TABLE_COUNT; table++)
        buf_free(&d->changes[table]);
    arena_free(&d->bytes);
}

layer_mark layer_mark_of(kv_table table, slice key)
{
    uint64_t hash = hash_checksum(key, table);
    return (layer_mark){(hash >> 12) % LAYER_FILTER_WORDS, 1ULL << (hash & 63) | 1ULL << (hash >> 6 & 63)};
}

static bool stays_inside(const layer *l, size_t len)
{
    for (kv_table table = 0; table < TABLE_COUNT; table++)
        if (l->first_slots[table] > l->first_slots[table + 1])
            return false;
    uint64_t count = l->first_slots[TABLE_COUNT];
    if (sizeof *l + count * sizeof(layer_slot) > l->values_at)
        return false;
    for (const layer_slot *slot = l->slots; slot < l->slots + count; slot++)
        if ((uint64_t)slot->key_at + slot->key_bytes > l->values_at ||
            (uint64_t)slot->value_at + slot->value_bytes > len)
            return false;
    return true;
}

const layer *layer_open(slice stored, uint64_t trusted)
{
    const layer *l = (const layer *)stored.data;
    if (stored.len < sizeof *l || l->values_at < sizeof *l || l->values_at > stored.len)
        return NULL;
    return (trusted != 0 && l->checksum == trusted) ||
                   (l->checksum == checksum(l) && stays_inside(l, stored.len))
               ? l
               : NULL;
}
