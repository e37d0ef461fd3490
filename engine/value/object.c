#include "engine/value/node.h"
#include "engine/value/utf8.h"
#include "journal/base/limits.h"

#include <stdlib.h>
#include <string.h>

enum { SMALL_OBJECT = 12 };  /* up to here a scan beats an index */
enum { COPIED_OBJECT = 32 }; /* up to here val_with copies all members */

static int compare_keys(slice a, slice b)
{
    if (a.len != b.len)
        return a.len < b.len ? -1 : 1;
    return a.len == 0 ? 0 : memcmp(a.data, b.data, a.len);
}

static int compare_positions(const void *left, const void *right, void *context)
{
    const object_member *members = context;
    uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
    int order = compare_keys(members[a].key, members[b].key);
    return order ? order : (a > b) - (a < b);
}

static void sort_by_key(object_node *object)
{
    for (uint32_t i = 0; i < object->count; i++)
        object->by_key[i] = i;
    qsort_r(object->by_key, object->count, sizeof *object->by_key, compare_positions, object->members);
}

/* If both have one key, the first keeps its place and takes the later value. */
static bool merge_equal(object_member *first, object_member *later)
{
    if (compare_keys(first->key, later->key) != 0)
        return false;
    first->value = later->value;
    later->value = NULL;
    return true;
}

static void index_and_merge(object_node *object)
{
    object_member *members = object->members;
    if (object->by_key) {
        sort_by_key(object);
        for (size_t i = 1, first = 0; i < object->count; i++)
            if (!merge_equal(&members[object->by_key[first]], &members[object->by_key[i]]))
                first = i;
    } else {
        for (size_t i = 1; i < object->count; i++)
            for (size_t first = 0; first < i && members[i].value; first++)
                merge_equal(&members[first], &members[i]);
    }
    uint32_t kept = 0;
    for (size_t i = 0; i < object->count; i++)
        if (members[i].value)
            members[kept++] = members[i];
    bool moved = kept < object->count;
    object->count = kept;
    if (moved && object->by_key)
        sort_by_key(object);
}

object_node *node_begin_object(arena *a, size_t count)
{
    INVARIANT(count <= UINT32_MAX);
    size_t index_bytes = count > SMALL_OBJECT ? count * sizeof(uint32_t) : 0;
    object_node *object = arena_alloc(a, sizeof *object + count * sizeof(object_member) + index_bytes);
    if (object)
        *object = (object_node){.count = (uint32_t)count,
                                .by_key = index_bytes ? (uint32_t *)(void *)(object->members + count) : NULL};
    return object;
}

val node_end_object(arena *a, object_node *object)
{
    for (size_t i = 0; i < object->count; i++)
        if (object->members[i].value->refusal)
            return object->members[i].value;
    index_and_merge(object);
    size_t size = node_header_size(object->count), tokens = 1, depth = 0;
    for (size_t i = 0; i < object->count; i++) {
        val value = object->members[i].value;
        size += node_string_size(object->members[i].key.len) + value->size;
        tokens += 1 + node_tokens(value);
        depth = value->depth > depth ? value->depth : depth;
    }
    object->tokens = (uint32_t)tokens;
    return node_seal(a, &object->head, VAL_OBJECT, size, depth + 1);
}

/* An empty object with room for `capacity` calls of add_member. */
static object_node *begin_empty(arena *a, size_t capacity)
{
    object_node *object = node_begin_object(a, capacity);
    if (object)
        object->count = 0;
    return object;
}

/* These two return a refusal, or NULL. */
static val keep_key(arena *a, slice *key)
{
    size_t valid = utf8_carried_len(*key);
    if (valid < key->len)
        return node_refuse(a, "invalid", "a key must be UTF-8, but has the byte 0x%02X at offset %zu",
                           (unsigned char)key->data[valid], valid);
    key->data = arena_copy(a, key->data, key->len);
    return key->data ? NULL : val_out_of_memory();
}

static val add_member(arena *a, object_node *object, slice key, val value)
{
    val refusal = value ? keep_key(a, &key) : NULL;
    if (value && !refusal)
        object->members[object->count++] = (object_member){key, value};
    return refusal;
}

val val_vobject(arena *a, const char *first_key, va_list args)
{
    size_t count = 0;
    va_list counting;
    va_copy(counting, args);
    for (const char *key = first_key; key; key = va_arg(counting, const char *))
        count += va_arg(counting, val) != NULL;
    va_end(counting);
    object_node *object = begin_empty(a, count);
    if (!object)
        return val_out_of_memory();
    val refusal = NULL;
    for (const char *key = first_key; key && !refusal; key = va_arg(args, const char *))
        refusal = add_member(a, object, slice_of(key), va_arg(args, val));
    return refusal ? refusal : node_end_object(a, object);
}

val val_object(arena *a, ...)
{
    va_list args;
    va_start(args, a);
    const char *first_key = va_arg(args, const char *);
    val v = val_vobject(a, first_key, args);
    va_end(args);
    return v;
}

val val_object_of(arena *a, const slice *keys, const val *values, size_t count)
{
    if (count > LIMIT_VALUE_BYTES)
        return node_too_large(a);
    object_node *object = begin_empty(a, count);
    if (!object)
        return val_out_of_memory();
    val refusal = NULL;
    for (size_t i = 0; i < count && !refusal; i++)
        refusal = add_member(a, object, keys[i], values[i]);
    return refusal ? refusal : node_end_object(a, object);
}

/* NULL if the members must be copied after all. */
static val share_members(arena *a, const object_node *object, slice key, val value)
{
    size_t position = node_position(object, key);
    if (!value)
        return position == SIZE_MAX ? &object->head : NULL;
    val refusal = value->refusal ? value : keep_key(a, &key);
    return refusal ? refusal
                   : node_change(a, object, position == SIZE_MAX ? object->count : position,
                                 (object_member){key, value});
}

val val_with(arena *a, val object, const char *key, val value)
{
    if (val_refused(object))
        return object;
    if (!val_is_null(object) && object->kind != VAL_OBJECT)
        return node_refuse(a, "invalid", "only an object can be given the key \"%s\", but this is %s", key,
                           val_kind_name(object->kind));
    slice name = slice_of(key);
    val shared =
        val_len(object) > COPIED_OBJECT ? share_members(a, NODE(object_node, object), name, value) : NULL;
    if (shared)
        return shared;
    object_node *changed = begin_empty(a, val_len(object) + 1);
    if (!changed)
        return val_out_of_memory();
    val refusal = NULL;
    for (size_t i = 0; i < val_len(object) && !refusal; i++) {
        slice old = val_key_at(object, i);
        refusal = add_member(a, changed, old, slice_equal(old, name) ? value : val_at(object, i));
    }
    if (!refusal && !val_getn(object, name))
        refusal = add_member(a, changed, name, value);
    return refusal ? refusal : node_end_object(a, changed);
}

size_t node_position(const object_node *object, slice key)
{
    if (object->changes)
        return node_changed_position(object, key);
    if (!object->by_key) {
        for (size_t i = 0; i < object->count; i++)
            if (compare_keys(object->members[i].key, key) == 0)
                return i;
        return SIZE_MAX;
    }
    for (size_t low = 0, high = object->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        int order = compare_keys(key, object->members[object->by_key[middle]].key);
        if (order == 0)
            return object->by_key[middle];
        if (order < 0)
            high = middle;
        else
            low = middle + 1;
    }
    return SIZE_MAX;
}

val val_getn(val v, slice key)
{
    size_t position = v && v->kind == VAL_OBJECT ? node_position(NODE(object_node, v), key) : SIZE_MAX;
    return position == SIZE_MAX ? NULL : node_member(NODE(object_node, v), position)->value;
}

val val_get(val v, const char *key)
{
    return val_getn(v, slice_of(key));
}
