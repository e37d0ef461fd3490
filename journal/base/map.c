#include "journal/base/map.h"

#include "journal/base/hash.h"

#include <stdlib.h>
#include <string.h>

/* Linear probing, at most half full. Removal shifts later slots back, so there are no tombstones. */
struct map_slot {
    slice key;
    uint64_t hash;
    void *item;
};

/* Most keys are the numbers of calls, for which one multiplication is enough. */
static uint64_t hash_key(slice key)
{
    uint64_t word = 0;
    if (key.len != sizeof word)
        return hash_checksum(key, 0);
    memcpy(&word, key.data, sizeof word);
    word = (word ^ word >> 32) * 0x9e3779b97f4a7c15;
    return word ^ word >> 32;
}

static map_slot *find(const map *m, slice key, uint64_t hash)
{
    for (size_t i = hash;; i++) {
        map_slot *slot = &m->slots[i & (m->capacity - 1)];
        if (!slot->item || (slot->hash == hash && slice_equal(slot->key, key)))
            return slot;
    }
}

static bool grow(map *m)
{
    map larger = {.capacity = m->capacity ? m->capacity * 2 : 8, .count = m->count};
    larger.slots = calloc(larger.capacity, sizeof *larger.slots);
    if (!larger.slots)
        return false;
    for (size_t i = 0; i < m->capacity; i++)
        if (m->slots[i].item)
            *find(&larger, m->slots[i].key, m->slots[i].hash) = m->slots[i];
    free(m->slots);
    *m = larger;
    return true;
}

void *map_get(const map *m, slice key)
{
    return m->count ? find(m, key, hash_key(key))->item : NULL;
}

bool map_put(map *m, slice key, void *item)
{
    INVARIANT(item != NULL);
    if (m->count * 2 >= m->capacity && !grow(m))
        return false;
    uint64_t hash = hash_key(key);
    map_slot *slot = find(m, key, hash);
    m->count += slot->item == NULL;
    *slot = (map_slot){key, hash, item};
    return true;
}

void *map_remove(map *m, slice key)
{
    map_slot *slot = m->count ? find(m, key, hash_key(key)) : NULL;
    if (!slot || !slot->item)
        return NULL;
    void *item = slot->item;
    size_t mask = m->capacity - 1;
    size_t hole = (size_t)(slot - m->slots);
    for (size_t i = (hole + 1) & mask; m->slots[i].item; i = (i + 1) & mask) {
        if (((i - m->slots[i].hash) & mask) >= ((i - hole) & mask)) {
            m->slots[hole] = m->slots[i];
            hole = i;
        }
    }
    m->slots[hole] = (map_slot){0};
    m->count--;
    return item;
}

void *map_next(const map *m, size_t *cursor)
{
    while (*cursor < m->capacity) {
        void *item = m->slots[(*cursor)++].item;
        if (item)
            return item;
    }
    return NULL;
}

void map_free(map *m)
{
    free(m->slots);
    *m = (map){0};
}
