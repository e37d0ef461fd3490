#include "journal/postgres/write/batch.h"

static bool blob_exists(pg_batch *b, const digest *id)
{
    return digest_is_zero(id) || ((pg_blob *)map_get(&b->stage.blobs, digest_slice(id)))->exists;
}

static store_result add_blob(pg_batch *b, const pg_head *keeper, const store_blob *given)
{
    if (given->body.data) {
        digest id = store_blob_id(&given->parent, given->body);
        if (!slice_equal(digest_slice(&id), digest_slice(&given->id))) {
            problem_set(&b->reader.problem, "a blob's id is not the hash of its parent and body");
            return STORE_FAILED;
        }
    }
    if (digest_is_zero(&given->id) || !blob_exists(b, given->body.data ? &given->parent : &given->id))
        return STORE_NOT_FOUND;
    pg_blob *blob = map_get(&b->stage.blobs, digest_slice(&given->id));
    pg_will_change(b, blob, sizeof *blob);
    blob->exists = true;
    blob->is_kept |= keeper != NULL;
    blob->given = given->body.data ? given : blob->given;
    if (keeper)
        pg_enqueue(b, TO_KEEP, &(pg_keep){keeper->number, given->id}, sizeof(pg_keep));
    else
        pg_enqueue(b, TO_RELEASE, &given->id, sizeof given->id);
    return STORE_OK;
}

store_result pg_add_blobs(pg_batch *b, const pg_head *keeper, const store_blob *blobs, size_t count)
{
    store_result result = STORE_OK;
    for (size_t i = 0; i < count && result == STORE_OK; i++)
        result = add_blob(b, keeper, &blobs[i]);
    return result;
}

void pg_append(pg_batch *b, pg_head *head, const store_record *records, size_t count, const digest *chain)
{
    pg_span span = {head->number, head->position, head->position + count, .records = records};
    if (count > 0)
        pg_enqueue(b, TO_APPEND, &span, sizeof span);
    for (size_t i = 0; i < count && !chain; i++)
        head->chain = store_chain(&head->chain, &records[i]);
    if (chain && count > 0)
        head->chain = *chain;
    head->position += count;
}

void pg_post(pg_batch *b, pg_head *head, inbox_entry command)
{
    pg_span span = {head->number, head->inbox_written, head->inbox_written + 1, .command = command};
    pg_enqueue(b, TO_POST, &span, sizeof span);
    head->inbox_written++;
}

static store_result start(pg_batch *b, pg_head *head, const store_command *command)
{
    const pg_head *parent = command->parent ? pg_named_head(b, command->parent) : NULL;
    const store_past *past = command->past;
    if (head->exists)
        return STORE_EXISTS;
    if (parent && !parent->exists)
        return STORE_NOT_FOUND;
    if (parent && pg_head_check(parent, false, &b->reader.problem) != STORE_OK)
        return STORE_DAMAGED;
    pg_change_head(b, head);
    uint64_t number = pg_get_int(b->stage.numbers, b->stage.numbers_used++, 0);
    *head = (pg_head){.state = state_of_start(command, parent ? parent->root : head->id, number, b->now_ms),
                      .detail = past ? past->detail : (slice){0},
                      .exists = true,
                      .changed = true};
    pg_append(b, head, command->records, command->record_count, NULL);
    return pg_add_blobs(b, head, command->blobs, command->blob_count);
}

static store_result post(pg_batch *b, pg_head *head, const store_command *command)
{
    if (!head->exists)
        return STORE_NOT_FOUND;
    store_result result = command_verdict(command, state_has_ended(&head->state), head->cancel_requested);
    if (result != STORE_OK)
        return result;
    pg_change_head(b, head);
    pg_post(b, head, (inbox_entry){command->type, b->now_ms, command->body});
    state_receive(&head->state, command, b->now_ms);
    return STORE_OK;
}

store_result pg_deliver(pg_batch *b, const store_command *command)
{
    pg_head *head = pg_named_head(b, command->run);
    if (head->exists && pg_head_check(head, false, &b->reader.problem) != STORE_OK)
        return STORE_DAMAGED;
    b->sends_hint = true;
    return command->type == COMMAND_START ? start(b, head, command) : post(b, head, command);
}

/* A damaged run refuses its commands, and must not stop their sender. */
store_result pg_deliver_what_is_taken(pg_batch *b, const store_command *commands, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        pg_mark mark = pg_mark_now(b);
        store_result result = pg_deliver(b, &commands[i]);
        if (result == STORE_FAILED)
            return result;
        if (result != STORE_OK)
            pg_undo(b, &mark);
    }
    return STORE_OK;
}

static void set_pin(pg_batch *b, pg_row *row, const digest *pin)
{
    if (!digest_is_zero(&row->pin) && !slice_equal(digest_slice(&row->pin), digest_slice(pin)))
        pg_enqueue(b, TO_RELEASE, &row->pin, sizeof row->pin);
    row->pin = *pin;
}

static store_result change_row(pg_batch *b, pg_row *row, const row_change *change)
{
    /* A damaged row can be deleted, or nothing could clear it away. What it pins stays. */
    if (row->is_damaged && (change->action != ROW_DELETE || change->guard != ROW_ALWAYS))
        return pg_row_describe(row, &b->reader, NULL);
    bool exists = row->version > 0 || row->is_damaged;
    row_outcome outcome = row_outcome_of(change, exists, row->version, row->count);
    if (!outcome.changes)
        return outcome.result;
    pg_will_change(b, row, sizeof *row);
    row->changed = true;
    row->version = outcome.version;
    row->count = outcome.count;
    if (change->action == ROW_PUT || change->action == ROW_CREATE) {
        row->body = change->row.body;
        set_pin(b, row, &change->row.pin);
        if (!exists && change->purge_with && pg_named_head(b, change->purge_with)->exists)
            row->purge_with = pg_named_head(b, change->purge_with)->number;
        return blob_exists(b, &row->pin) ? STORE_OK : STORE_NOT_FOUND;
    }
    if (change->action == ROW_DELETE) {
        set_pin(b, row, &(digest){0});
        *row = (pg_row){row->key, .place = row->place, .changed = true};
    }
    return STORE_OK;
}

store_result pg_change_rows(pg_batch *b, const row_change *changes, size_t count)
{
    store_result result = STORE_OK;
    for (size_t i = 0; i < count && result == STORE_OK; i++)
        result = change_row(b, map_get(&b->stage.rows, slice_of(changes[i].row.key)), &changes[i]);
    b->failed_on_row = result != STORE_OK;
    return result;
}
