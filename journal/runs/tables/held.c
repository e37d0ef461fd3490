#include "journal/runs/tables/held.h"

#include <stdlib.h>

typedef struct held_head {
    run_head head;
    struct held_head *next_replaced;
    char bytes[];
} held_head;

void held_free(held_heads *held)
{
    size_t cursor = 0;
    for (held_head *one = NULL; (one = map_next(&held->by_id, &cursor));)
        free(one);
    map_free(&held->by_id);
}

void held_begin(held_heads *held, txn *t)
{
    if (held->version != t->kv.version)
        held_free(held);
    t->held = held;
}

void held_end(held_heads *held, const txn *t)
{
    for (held_head *one = NULL; (one = held->replaced); free(one))
        held->replaced = one->next_replaced;
    held->version = t->kv.version + (t->writes > 0);
    if (!txn_ok(t) || held->by_id.count == 0)
        held_free(held);
}

bool held_find(const txn *t, slice id, run_head *head)
{
    const held_head *found = t->held ? map_get(&t->held->by_id, id) : NULL;
    if (found)
        *head = found->head;
    return found != NULL;
}

static void set_aside(held_heads *held, held_head *one)
{
    if (!one)
        return;
    one->next_replaced = held->replaced;
    held->replaced = one;
}

void held_drop(txn *t, slice id)
{
    if (t->held)
        set_aside(t->held, map_remove(&t->held->by_id, id));
}

static held_head *copy_of(const run_head *head)
{
    run_head copy = *head;
    slice *parts[] = {&copy.id,   &copy.workflow,    &copy.name,       &copy.parent,
                      &copy.root, &copy.detail.rest, &copy.detail.cuts};
    size_t len = 0;
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        len += parts[i]->len;
    held_head *made = malloc(sizeof *made + len);
    char *next = made ? made->bytes : NULL;
    for (size_t i = 0; made && i < COUNT_OF(parts); i++) {
        if (parts[i]->len > 0)
            memcpy(next, parts[i]->data, parts[i]->len);
        parts[i]->data = next;
        next += parts[i]->len;
    }
    if (made)
        made->head = copy;
    return made;
}

void held_keep(txn *t, const run_head *head)
{
    if (!t->held)
        return;
    held_head *old = map_get(&t->held->by_id, head->id);
    /* Of its bytes, only the detail ever changes. An empty one points past the end, where a new one may lie.
     */
    if (old && old->head.id.data == head->id.data && old->head.detail.rest.data == head->detail.rest.data &&
        old->head.detail.rest.len == head->detail.rest.len) {
        old->head = *head;
        return;
    }
    held_head *made = txn_need(t, copy_of(head));
    if (made && map_put(&t->held->by_id, made->head.id, made)) {
        set_aside(t->held, old);
        return;
    }
    free(made);
    txn_need(t, NULL);
}
