/* Submit and commit. */
#include "journal/postgres/write/batch.h"

store_submission pg_submission_of(const store_op *op)
{
    const store_commit *commit = &op->commit;
    switch (op->type) {
    case OP_SUBMIT:
        return op->submit;
    case OP_COMMIT:
        return (store_submission){commit->commands, commit->command_count, commit->changes,
                                  commit->change_count};
    case OP_DISCARD:
        return op->discard.with;
    case OP_RESTORE:
        return (store_submission){.changes = op->restore.rows, op->restore.row_count};
    default:
        return (store_submission){0};
    }
}

store_result pg_apply_submit(pg_batch *b, store_op *op)
{
    store_result result = STORE_OK;
    for (size_t i = 0; i < op->submit.command_count && result == STORE_OK; i++)
        result = pg_deliver(b, &op->submit.commands[i]);
    return result == STORE_OK ? pg_change_rows(b, op->submit.changes, op->submit.change_count) : result;
}

static store_result advance(pg_batch *b, const store_commit *commit, pg_head *head)
{
    pg_change_head(b, head);
    pg_append(b, head, commit->records, commit->record_count, commit->chain);
    if (commit->detail.data) {
        head->detail = commit->detail;
        head->has_new_detail = true;
        head->has_damaged_detail = false;
    }
    if (commit->inbox_read > head->inbox_read)
        pg_enqueue(b, TO_CONSUME, &(pg_span){head->number, head->inbox_read, commit->inbox_read},
                   sizeof(pg_span));
    head->inbox_read = commit->inbox_read;
    if (commit->progress)
        head->taken_from = 0;
    state_commit(&head->state, commit, b->now_ms);
    b->sends_hint |= head->status != RUN_RUNNING;
    return pg_add_blobs(b, head, commit->blobs, commit->blob_count);
}

/* The commands are read later, those of all the stage's commits at once. */
static void tell_state(pg_batch *b, store_op *op)
{
    const pg_head *head = pg_named_head(b, op->commit.run);
    pg_span unread = {head->number, op->commit.inbox_read, head->inbox_written};
    op->commit.stored_status = head->status;
    if (unread.after >= unread.last)
        return;
    pg_enqueue(b, TO_LIST, &unread, sizeof unread);
    pg_enqueue(b, TO_TELL, &(pg_mail_wish){op, head}, sizeof(pg_mail_wish));
}

store_result pg_apply_commit(pg_batch *b, store_op *op)
{
    const store_commit *commit = &op->commit;
    pg_head *head = pg_named_head(b, commit->run);
    if (!head->exists)
        return STORE_NOT_FOUND;
    if (pg_head_check(head, false, &b->reader.problem) != STORE_OK)
        return STORE_DAMAGED;
    store_result result = state_check_commit(&head->state, commit, b->owner, &b->reader.problem);
    if (result != STORE_OK)
        return result;
    if (commit->require_empty_inbox && head->inbox_written > commit->inbox_read)
        return STORE_CONFLICT;
    if (state_is_changed_by(&head->state, commit))
        result = advance(b, commit, head);
    if (result == STORE_OK)
        result = pg_deliver_what_is_taken(b, commit->commands, commit->command_count);
    if (result == STORE_OK)
        result = pg_change_rows(b, commit->changes, commit->change_count);
    if (result == STORE_OK)
        tell_state(b, op);
    return result;
}

store_result pg_tell_conflict(pg_batch *b, store_op *op)
{
    store_submission rest = pg_submission_of(op);
    op->rows = arena_array(op->arena, rest.change_count, sizeof *op->rows);
    store_result result = pg_copied(&b->reader);
    for (size_t i = 0; i < rest.change_count && result == STORE_OK; i++)
        result = pg_row_describe(map_get(&b->stage.rows, slice_of(rest.changes[i].row.key)), &b->reader,
                                 &op->rows[i]);
    if (result == STORE_OK && op->type == OP_COMMIT)
        tell_state(b, op);
    return result == STORE_OK ? STORE_CONFLICT : result;
}

void pg_tell_inboxes(pg_batch *b)
{
    const pg_span *spans = BUF_ITEMS(&b->stage.queues[TO_LIST], pg_span);
    const pg_mail_wish *wishes = BUF_ITEMS(&b->stage.queues[TO_TELL], pg_mail_wish);
    size_t count = BUF_COUNT(&b->stage.queues[TO_TELL], pg_mail_wish);
    if (count == 0 || b->link->fault)
        return;
    pg_save_log(b);
    pg_stream inbox = pg_ask_commands(b->link, spans, count);
    for (size_t i = 0; i < count && pg_sync(b->link); i++) {
        store_op *op = wishes[i].op;
        store_reader r = {op->arena};
        store_result result = pg_take_commands(&inbox, wishes[i].head, spans[i], &r, &op->commit.inbox);
        op->commit.inbox_count = (size_t)(spans[i].last - spans[i].after);
        if (result != STORE_OK)
            op_refuse(op, result, r.problem.message);
        b->is_spoilt |= result != STORE_OK;
    }
}
