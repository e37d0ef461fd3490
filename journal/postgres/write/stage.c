#include "journal/postgres/write/batch.h"

typedef struct {
    void *item;
    const void *before;
    size_t size;
} undoing;

pg_mark pg_mark_now(const pg_batch *b)
{
    pg_mark mark = {.changed = b->changed, b->sends_hint};
    for (size_t i = 0; i < QUEUE_COUNT; i++)
        mark.lengths[i] = b->stage.queues[i].len;
    return mark;
}

void pg_undo(pg_batch *b, const pg_mark *mark)
{
    const buf *log = &b->stage.queues[TO_UNDO];
    for (size_t i = BUF_COUNT(log, undoing); i-- > mark->lengths[TO_UNDO] / sizeof(undoing);) {
        const undoing *step = &BUF_ITEMS(log, undoing)[i];
        memcpy(step->item, step->before, step->size);
    }
    for (size_t i = 0; i < QUEUE_COUNT; i++)
        buf_truncate(&b->stage.queues[i], mark->lengths[i]);
    b->changed = mark->changed;
    b->sends_hint = mark->sends_hint;
}

void pg_enqueue(pg_batch *b, pg_queue queue, const void *item, size_t size)
{
    pg_push(b->link, &b->stage.queues[queue], item, size);
}

void pg_will_change(pg_batch *b, void *item, size_t size)
{
    undoing step = {item, pg_need(b->link, arena_copy(&b->stage.arena, item, size)), size};
    if (step.before)
        pg_enqueue(b, TO_UNDO, &step, sizeof step);
    b->changed = true;
}

void pg_change_head(pg_batch *b, pg_head *head)
{
    pg_will_change(b, head, sizeof *head);
    head->changed = true;
}

bool pg_is_alive(const pg_batch *b, uint64_t owner)
{
    for (int i = 0; i < b->stage.living->count; i++)
        if (pg_get_int(b->stage.living, i, 0) == owner)
            return true;
    return false;
}

pg_head *pg_named_head(pg_batch *b, const char *id)
{
    pg_head *head = map_get(&b->stage.heads, slice_of(id));
    INVARIANT(head);
    return head;
}

void pg_stage_free(pg_batch *b)
{
    pg_stage *stage = &b->stage;
    map_free(&stage->heads);
    map_free(&stage->rows);
    map_free(&stage->blobs);
    for (size_t i = 0; i < QUEUE_COUNT; i++)
        buf_free(&stage->queues[i]);
    arena_free(&stage->arena);
    *stage = (pg_stage){0};
}
