/* How values lie in memory. Only engine/value includes this.
 *
 * 1. Every node starts with a pawl_value, and never changes once its constructor has returned.
 * 2. `size` is exactly what the value packs to. `size` and `depth` are within the limits, and count a shared
 *    member each time it appears, so they bound the time and the stack of every walk.
 * 3. A refusal is never a member. */
#pragma once

#include "engine/value/value.h"

typedef struct {
    struct pawl_value head;
    int64_t value;
} int_node;

typedef struct {
    struct pawl_value head;
    double value;
    slice exact; /* the text that it was read from, if `value` would print as another number */
} real_node;

typedef struct {
    struct pawl_value head;
    uint32_t len;
    char data[];
} string_node; /* also bytes */

typedef struct list_room list_room;

typedef struct {
    struct pawl_value head;
    uint32_t count;
    uint32_t tokens; /* when packed, its own header included */
    val *items;
    list_room *room; /* NULL unless val_append made it */
} list_node;

typedef struct {
    slice key;
    val value;
} object_member;

typedef struct object_changes object_changes;

typedef struct {
    struct pawl_value head;
    uint32_t count;
    uint32_t tokens;
    uint32_t *by_key;              /* positions in key order; NULL for a small object */
    const object_changes *changes; /* if not NULL, these hold the members; see changed.c */
    object_member members[];
} object_node;

typedef struct {
    struct pawl_value head;
    slice code, message;
    val data;
} failure_node;

#define NODE(type, v) ((const type *)(const void *)(v))

/* Bytes of a packed list, object or failure header, and of a packed string. */
size_t node_header_size(size_t count);
size_t node_string_size(size_t len);
size_t node_tokens(val v);

val node_refuse(arena *a, const char *code, const char *format, ...) PRINTF_LIKE(3, 4);
val node_too_large(arena *a);
/* Fills in `head` and returns it, or returns the refusal for the limit that it passes. */
val node_seal(arena *a, struct pawl_value *head, val_kind kind, size_t size, size_t depth);

/* These two trust that their text is UTF-8. */
val node_string(arena *a, val_kind kind, slice data);
val node_failure(arena *a, slice code, slice message, val data);

/* A container is begun (NULL if out of memory), filled in by the caller, and ended. Keys must be in the
 * arena already, each with a NUL after it. */
list_node *node_begin_list(arena *a, size_t count);
val node_end_list(arena *a, list_node *list);
object_node *node_begin_object(arena *a, size_t count);
val node_end_object(arena *a, object_node *object);

/* SIZE_MAX if it has no such key. */
size_t node_position(const object_node *object, slice key);
size_t node_changed_position(const object_node *object, slice key);
const object_member *node_changed_member(const object_node *object, size_t position);
/* The object with `member` at this position, which may be the one after its last. NULL if that would make it
 * less deep. */
val node_change(arena *a, const object_node *object, size_t position, object_member member);

static inline const object_member *node_member(const object_node *object, size_t position)
{
    return object->changes ? node_changed_member(object, position) : &object->members[position];
}
