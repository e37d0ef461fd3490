/* An intrusive doubly linked list. A zeroed list is empty and a zeroed link is in no list.
 * The list owns nothing. */
#pragma once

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

void list_push(list *l, list_link *link); /* at the end; does nothing if it is in `l` already */
void list_remove(list_link *link);        /* does nothing if it is in no list */
list_link *list_pop(list *l);             /* from the front; NULL if empty */
void list_move_all(list *to, list *from);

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
