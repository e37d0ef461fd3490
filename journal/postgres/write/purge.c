/* The operations that delete runs. save.c deletes each stored head that no longer exists. */
#include "journal/postgres/read/verify.h"
#include "journal/postgres/write/batch.h"

static const char NUMBER_IS_TAKEN[] =
    "SELECT FROM runs WHERE status = ANY(" ALL_STATUSES ") AND number = $1 AND id <> $2";

bool pg_number_is_taken(pg_batch *b, uint64_t number, slice unless_by)
{
    const pg_rows *found = PG_SEND(b->link, NUMBER_IS_TAKEN, pg_int(number), pg_bytes(unless_by));
    return pg_sync(b->link) && found->count > 0;
}

static void purge(pg_batch *b, pg_head *head)
{
    pg_change_head(b, head);
    head->exists = false;
}

store_result pg_apply_purge(pg_batch *b, store_op *op)
{
    pg_head *head = pg_named_head(b, op->purge);
    if (!head->exists)
        return STORE_NOT_FOUND;
    if (pg_head_check(head, false, &b->reader.problem) != STORE_OK)
        return STORE_DAMAGED;
    if (!state_has_ended(&head->state))
        return STORE_CONFLICT;
    purge(b, head);
    return STORE_OK;
}

store_result pg_apply_family_purge(pg_batch *b, store_op *op)
{
    slice root = slice_of(op->family.root);
    const pg_head *top = pg_named_head(b, op->family.root);
    size_t count = 0;
    if (top->exists && !top->is_damaged && !slice_equal(top->root, root))
        return STORE_NOT_FOUND;
    pg_head *head = NULL;
    for (size_t cursor = 0; (head = map_next(&b->stage.heads, &cursor));) {
        if (!head->exists || (head != top && !slice_equal(head->root, root)))
            continue;
        if (pg_head_check(head, false, &b->reader.problem) != STORE_OK)
            return STORE_DAMAGED;
        if (!state_has_ended(&head->state) || head->updated_ms > op->family.unchanged_since_ms)
            return STORE_CONFLICT;
        purge(b, head);
        count++;
    }
    op->family.run_count = count;
    return count > 0 ? STORE_OK : STORE_NOT_FOUND;
}

store_result pg_apply_discard(pg_batch *b, store_op *op)
{
    const store_submission *with = &op->discard.with;
    pg_head *head = pg_named_head(b, op->discard.run);
    if (!head->exists)
        return STORE_NOT_FOUND;
    if (head->status == RUN_RUNNING && pg_is_alive(b, head->owner))
        return STORE_CONFLICT;
    store_result result = pg_check_run(b->link, head, &b->reader.problem);
    if (result != STORE_DAMAGED)
        return result == STORE_OK ? STORE_CONFLICT : result;
    pg_change_head(b, head);
    /* What a damaged number leads to may be another run's. */
    if (head->is_damaged && pg_number_is_taken(b, head->number, head->id))
        head->number = 0;
    head->is_damaged = false;
    head->status = RUN_CANCELLED;
    result = pg_deliver_what_is_taken(b, with->commands, with->command_count);
    if (result == STORE_OK)
        result = pg_change_rows(b, with->changes, with->change_count);
    purge(b, head);
    return result;
}
