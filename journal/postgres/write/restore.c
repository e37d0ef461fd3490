/* The operation that copies a part of another store in. */
#include "journal/postgres/handle/schema.h"
#include "journal/postgres/write/batch.h"

static bool number_is_taken(pg_batch *b, uint64_t number, slice id)
{
    const pg_head *head = NULL;
    for (size_t cursor = 0; (head = map_next(&b->stage.heads, &cursor));)
        if (head->exists && head->number == number)
            return true;
    return pg_number_is_taken(b, number, id);
}

static store_result restore_run(pg_batch *b, pg_head *head, const store_restore *restore)
{
    const run_info *run = restore->run;
    if (head->exists && pg_head_check(head, false, &b->reader.problem) != STORE_OK)
        return STORE_DAMAGED;
    /* Numbers that come in rising order, as they usually do, need no search. */
    if (head->exists ? head->number != run->number
                     : run->number <= b->highest_number && number_is_taken(b, run->number, head->id))
        return STORE_EXISTS;
    if (head->position != restore->position)
        return STORE_FENCED;
    pg_change_head(b, head);
    if (!head->exists)
        *head = (pg_head){
            .state = state_of_copy(run, PG_NOBODY), .detail = run->detail, .exists = true, .changed = true};
    if (run->number > b->highest_number)
        b->highest_number = run->number;
    pg_append(b, head, restore->records, restore->record_count, NULL);
    for (size_t i = 0; i < restore->inbox_count; i++)
        pg_post(b, head, restore->inbox[i]);
    return STORE_OK;
}

store_result pg_apply_restore(pg_batch *b, store_op *op)
{
    const store_restore *restore = &op->restore;
    pg_head *head = restore->run ? pg_named_head(b, restore->run->id) : NULL;
    if (pg_seal_of(b).len == 0)
        return STORE_CONFLICT;
    store_result result = head ? restore_run(b, head, restore) : STORE_OK;
    if (result == STORE_OK)
        result = pg_add_blobs(b, head, restore->blobs, restore->blob_count);
    for (size_t i = 0; i < restore->row_count && result == STORE_OK; i++) {
        pg_row *row = map_get(&b->stage.rows, slice_of(restore->rows[i].row.key));
        bool is_new = row->version == 0;
        result = pg_change_rows(b, &restore->rows[i], 1);
        if (is_new && result == STORE_OK)
            row->version = restore->rows[i].row.version;
    }
    return result;
}
