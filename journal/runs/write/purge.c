/* The operations that delete runs. */
#include "journal/runs/tables/inbox.h"
#include "journal/runs/tables/lists.h"
#include "journal/runs/tables/log.h"
#include "journal/runs/tables/rows.h"
#include "journal/runs/write/commands.h"
#include "journal/runs/write/operations.h"

static void purge(txn *t, run_head *head)
{
    head_remove(t, head);
    log_purge(t, head);
    inbox_consume(t, head, head->inbox_written);
    rows_purge(t, head->number);
}

store_result apply_purge(txn *t, store_op *op)
{
    run_head head;
    if (!head_find(t, slice_of(op->purge), &head))
        return STORE_NOT_FOUND;
    if (!state_has_ended(&head.state))
        return STORE_CONFLICT;
    purge(t, &head);
    return STORE_OK;
}

static store_result check_family(txn *t, const store_family_purge *family, const buf *numbers)
{
    run_head head;
    for (size_t i = 0; i < BUF_COUNT(numbers, uint64_t); i++) {
        if (!head_load(t, BUF_ITEMS(numbers, uint64_t)[i], &head)) {
            txn_damaged(t, "a head is missing");
            txn_blame(t, "the family of run", slice_of(family->root));
            return t->error;
        }
        if (!slice_equal(head.root, slice_of(family->root)))
            return STORE_NOT_FOUND;
        if (!state_has_ended(&head.state) || head.updated_ms > family->unchanged_since_ms)
            return STORE_CONFLICT;
    }
    return numbers->len > 0 ? STORE_OK : STORE_NOT_FOUND;
}

store_result apply_family_purge(txn *t, store_op *op)
{
    buf numbers = {0};
    run_head head;
    lists_add_family(t, &(run_filter){.root = op->family.root}, &numbers);
    store_result result = check_family(t, &op->family, &numbers);
    for (size_t i = 0; i < BUF_COUNT(&numbers, uint64_t) && result == STORE_OK; i++) {
        if (head_load(t, BUF_ITEMS(&numbers, uint64_t)[i], &head)) {
            purge(t, &head);
            op->family.run_count++;
        }
    }
    buf_free(&numbers);
    return result;
}

static bool is_damaged(txn *t, const run_head *head)
{
    blob_set whole = {0};
    log_check(t, head, &whole);
    blob_set_free(&whole);
    head_check_indexes(t, head);
    return txn_forgive(t);
}

static void remove_without_head(txn *t, slice id, uint64_t number)
{
    key prefix;
    key found;
    head_remove_damaged(t, id, number);
    rows_purge(t, number);
    key_add_number(key_begin(&prefix, 0), number);
    for (scan s = {.table = TABLE_INBOX, .prefix = key_slice(&prefix)}; scan_next(t, &s); s.begun = false)
        if (!txn_remove(t, TABLE_INBOX, key_add(key_begin(&found, 0), s.at.key)))
            break;
}

store_result apply_discard(txn *t, store_op *op)
{
    const store_submission *with = &op->discard.with;
    slice id = slice_of(op->discard.run);
    uint64_t number = 0;
    run_head head;
    bool has_id = head_find_number(t, id, &number);
    if (!has_id && !txn_forgive(t))
        return STORE_NOT_FOUND;
    bool has_head = has_id ? head_load(t, number, &head) : head_search(t, id, &head);
    txn_forgive(t);
    if (has_head &&
        ((head.status == RUN_RUNNING && txn_owner_is_alive(t, head.owner)) || !is_damaged(t, &head)))
        return STORE_CONFLICT;
    blob_plan blobs = {0};
    command_plan commands = {0};
    row_plan rows = {0};
    commands_plan_sender(t, &commands, &(run_head){.id = id, .root = id, .status = RUN_CANCELLED});
    for (size_t i = 0; i < with->command_count && txn_ok(t); i++) {
        commands_plan(t, &commands, &blobs, &with->commands[i]);
        txn_forgive(t);
    }
    store_result result = rows_plan(t, &rows, &blobs, with->changes, with->change_count);
    if (result == STORE_CONFLICT)
        op->rows = rows_of_changes(t, with->changes, with->change_count);
    if (result == STORE_OK) {
        commands_deliver(t, &commands);
        rows_write(t, &rows);
        if (has_head)
            purge(t, &head);
        else
            remove_without_head(t, id, number);
        if (has_head && !has_id)
            head_remove_damaged_id(t, head.number);
    }
    map_free(&blobs.blobs);
    map_free(&commands.targets);
    map_free(&rows.rows);
    return result;
}
