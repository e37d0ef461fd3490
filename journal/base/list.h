/* An intrusive doubly linked list. A zeroed list is empty and a zeroed link is in no list.
 * The list owns nothing. */
#pragma once

#include "journal/base/check.h"

#include <stdbool.h>
#include <stddef.h>

typedef struct list list;

typedef struct list_link {
    struct list_link *prev, *next;
    list *in;
} list_link;

struct list {
    list_link *first, *last;
    size_t count;
};

/* At the end; does nothing if it is in `l` already. */
static inline void list_push(list *l, list_link *link)
{
    if (link->in == l)
        return;
    INVARIANT(link->in == NULL);
    *link = (list_link){.prev = l->last, .in = l};
    *(l->last ? &l->last->next : &l->first) = link;
    l->last = link;
    l->count++;
}

/* Does nothing if it is in no list. */
static inline void list_remove(list_link *link)
{
    list *l = link->in;
    if (!l)
        return;
    *(link->prev ? &link->prev->next : &l->first) = link->next;
    *(link->next ? &link->next->prev : &l->last) = link->prev;
    l->count--;
    *link = (list_link){0};
}

/* From the front; NULL if empty. */
static inline list_link *list_pop(list *l)
{
    list_link *link = l->first;
    if (link)
        list_remove(link);
    return link;
}

static inline void list_move_all(list *to, list *from)
{
    for (list_link *link = list_pop(from); link; link = list_pop(from))
        list_push(to, link);
}

static inline void *list_owner(list_link *link, size_t offset)
{
    return link ? (char *)link - offset : NULL;
}

#define LIST_ITEM(link, type, member) ((type *)list_owner(link, offsetof(type, member)))
#define LIST_POP(l, type, member) LIST_ITEM(list_pop(l), type, member)
/* The body may remove `item`, and no other. */
// NOLINTBEGIN(bugprone-macro-parentheses): `type` and `item` are a declaration
#define LIST_EACH(l, type, member, item) \
    for (type *item = LIST_ITEM((l)->first, type, member), *item##_next = NULL; \
         item && (item##_next = LIST_ITEM(item->member.next, type, member), true); item = item##_next)
// NOLINTEND(bugprone-macro-parentheses)
