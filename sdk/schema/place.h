/* A place in a value or in a schema. Places live on the stack of the walk; NULL is the root. */
#pragma once

#include "engine/value/value.h"

typedef struct schema_place {
    const struct schema_place *outer;
    slice key; /* data is NULL for an item of a list */
    size_t index;
} schema_place;

/* The place of a member of the list or object `v`, which stands at `outer`. */
static inline schema_place schema_place_of(const schema_place *outer, val v, size_t index)
{
    return (schema_place){outer, val_key_at(v, index), index};
}

/* Appends the place as in $.items[2]["unit price"]. */
void schema_place_write(buf *out, const schema_place *at);
/* A list of keys and indexes. */
val schema_place_path(arena *a, const schema_place *at);

/* What the $ref `reference` points to within `root`, or NULL; also NULL, with a->failed set, if out of
 * memory. */
val schema_resolve(arena *a, val root, val reference);
