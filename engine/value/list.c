#include "engine/value/node.h"
#include "journal/base/limits.h"

#include <string.h>

/* Slots that successive versions of a list share. A version reads only its own first `count`, so filling the
 * next slot changes none of them. Only `owner` fills slots or looks at `used`: another arena may belong to
 * another thread, or outlive this one, and gets a copy. */
struct list_room {
    const arena *owner;
    size_t used, capacity;
    val slots[];
};

list_node *node_begin_list(arena *a, size_t count)
{
    INVARIANT(count <= UINT32_MAX);
    list_node *list = arena_alloc(a, sizeof *list + count * sizeof(val));
    if (list)
        *list = (list_node){.count = (uint32_t)count, .items = (val *)(void *)(list + 1)};
    return list;
}

val node_end_list(arena *a, list_node *list)
{
    size_t size = node_header_size(list->count), tokens = 1, depth = 0;
    for (size_t i = 0; i < list->count; i++) {
        val item = list->items[i];
        if (item->refusal)
            return item;
        size += item->size;
        tokens += node_tokens(item);
        depth = item->depth > depth ? item->depth : depth;
    }
    list->tokens = (uint32_t)tokens;
    return node_seal(a, &list->head, VAL_LIST, size, depth + 1);
}

val val_list(arena *a, const val *items, size_t count)
{
    if (count > LIMIT_VALUE_BYTES)
        return node_too_large(a);
    list_node *list = node_begin_list(a, count);
    if (!list)
        return val_out_of_memory();
    for (size_t i = 0; i < count; i++)
        list->items[i] = items[i] ? items[i] : val_null();
    return node_end_list(a, list);
}

static list_room *room_after(arena *a, const list_node *list)
{
    list_room *room = list->room;
    if (room && room->owner == a && room->used == list->count && room->used < room->capacity)
        return room;
    size_t capacity = (size_t)list->count * 2 + 2;
    room = arena_alloc(a, sizeof *room + capacity * sizeof(val));
    if (!room)
        return NULL;
    *room = (list_room){.owner = a, .used = list->count, .capacity = capacity};
    memcpy(room->slots, list->items, list->count * sizeof(val));
    return room;
}

val val_append(arena *a, val list, val item)
{
    if (val_is_null(list))
        return val_list(a, &item, 1);
    item = item ? item : val_null();
    if (list->refusal || item->refusal)
        return list->refusal ? list : item;
    if (list->kind != VAL_LIST)
        return node_refuse(a, "invalid", "only a list can be appended to, but this is %s",
                           val_kind_name(list->kind));
    const list_node *old = NODE(list_node, list);
    list_node *longer = arena_alloc(a, sizeof *longer);
    list_room *room = longer ? room_after(a, old) : NULL;
    if (!room)
        return val_out_of_memory();
    room->slots[room->used++] = item;
    *longer = (list_node){.count = old->count + 1,
                          .tokens = old->tokens + (uint32_t)node_tokens(item),
                          .items = room->slots,
                          .room = room};
    size_t size = list->size - node_header_size(old->count) + node_header_size(longer->count) + item->size;
    return node_seal(a, &longer->head, VAL_LIST, size,
                     item->depth < list->depth ? list->depth : item->depth + 1U);
}
