#include "journal/base/list.h"

#include "journal/base/check.h"

void list_push(list *l, list_link *link)
{
    if (link->in == l)
        return;
    INVARIANT(link->in == NULL);
    *link = (list_link){.prev = l->last, .in = l};
    *(l->last ? &l->last->next : &l->first) = link;
    l->last = link;
    l->count++;
}

void list_remove(list_link *link)
{
    list *l = link->in;
    if (!l)
        return;
    *(link->prev ? &link->prev->next : &l->first) = link->next;
    *(link->next ? &link->next->prev : &l->last) = link->prev;
    l->count--;
    *link = (list_link){0};
}

list_link *list_pop(list *l)
{
    list_link *link = l->first;
    if (link)
        list_remove(link);
    return link;
}

void list_move_all(list *to, list *from)
{
    for (list_link *link = list_pop(from); link; link = list_pop(from))
        list_push(to, link);
}
