/* A hash table from bytes to pointers. A zeroed map is empty. It borrows its keys, which usually live
 * in the item that they name, and owns neither them nor the items. Items are never NULL. */
#pragma once

#include "journal/base/buf.h"

typedef struct map_slot map_slot;

typedef struct {
    map_slot *slots;
    size_t capacity;
    size_t count;
} map;

void *map_get(const map *m, slice key);
bool map_put(map *m, slice key, void *item); /* replaces; false if out of memory */
void *map_remove(map *m, slice key);         /* returns the item that was there */
/* Start with *cursor at 0; NULL ends the walk. The map must not change during it. */
void *map_next(const map *m, size_t *cursor);
void map_free(map *m);
