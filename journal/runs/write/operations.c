/* Submit and commit. */
#include "journal/runs/write/operations.h"

#include "journal/runs/tables/inbox.h"
#include "journal/runs/tables/log.h"
#include "journal/runs/tables/rows.h"
#include "journal/runs/write/commands.h"

typedef struct {
    blob_plan blobs;
    command_plan commands;
    row_plan rows;
} plan;

static void free_plan(plan *p)
{
    map_free(&p->blobs.blobs);
    map_free(&p->commands.targets);
    map_free(&p->rows.rows);
}

static bool has_room(txn *t)
{
    return !t->kv.over_quota || txn_fail(t, "the store has reached its size limit; purge old runs (pawl gc)");
}

bool only_deletes(const store_submission *submit)
{
    for (size_t i = 0; i < submit->change_count; i++)
        if (submit->changes[i].action != ROW_DELETE)
            return false;
    return submit->command_count == 0;
}

store_result apply_submit(txn *t, store_op *op)
{
    const store_submission *submit = &op->submit;
    plan p = {0};
    store_result result = STORE_OK;
    for (size_t i = 0; i < submit->command_count && result == STORE_OK; i++)
        result = commands_plan(t, &p.commands, &p.blobs, &submit->commands[i]);
    if (result == STORE_OK)
        result = rows_plan(t, &p.rows, &p.blobs, submit->changes, submit->change_count);
    if (result == STORE_CONFLICT)
        op->rows = rows_of_changes(t, submit->changes, submit->change_count);
    /* Deleting a session is a way to get back under the quota. */
    if (result == STORE_OK && (only_deletes(submit) || has_room(t))) {
        commands_deliver(t, &p.commands);
        rows_write(t, &p.rows);
    }
    free_plan(&p);
    return result;
}

static store_result plan_commit(txn *t, const store_commit *commit, const run_head *before, plan *p)
{
    if (commit->require_empty_inbox && before->inbox_written > commit->inbox_read)
        return STORE_CONFLICT;
    if (blobs_plan(t, &p->blobs, commit->blobs, commit->blob_count) != STORE_OK)
        return STORE_NOT_FOUND;
    if (commit->command_count > 0) {
        run_head sender = *before;
        sender.status = commit->status;
        commands_plan_sender(t, &p->commands, &sender);
    }
    for (size_t i = 0; i < commit->command_count && txn_ok(t); i++) {
        commands_plan(t, &p->commands, &p->blobs, &commit->commands[i]);
        txn_forgive(t); /* a damaged run refuses its commands, and must not stop their sender */
    }
    return rows_plan(t, &p->rows, &p->blobs, commit->changes, commit->change_count);
}

/* What is new is stored before the old is let go of, so that a text which both hold is not written again. */
static void advance(txn *t, const store_commit *commit, run_head *head)
{
    const run_head before = *head;
    log_append(t, head, commit->records, commit->record_count, commit->chain, commit->blobs,
               commit->blob_count);
    if (commit->detail.data) {
        head->detail = body_store(t, commit->detail);
        body_release(t, before.detail);
    }
    inbox_consume(t, head, commit->inbox_read);
    state_commit(&head->state, commit, t->now_ms);
    head_save(t, &before, head);
    t->sends_hint |= head->status != RUN_RUNNING;
}

store_result apply_commit(txn *t, store_op *op)
{
    store_commit *commit = &op->commit;
    run_head head;
    if (!head_find(t, slice_of(commit->run), &head))
        return STORE_NOT_FOUND;
    problem why;
    store_result result = state_check_commit(&head.state, commit, t->kv.handle->owner, &why);
    if (result == STORE_FAILED)
        txn_fail(t, "%s", why.message);
    if (result != STORE_OK)
        return result;
    plan p = {0};
    result = plan_commit(t, commit, &head, &p);
    if (result == STORE_CONFLICT)
        op->rows = rows_of_changes(t, commit->changes, commit->change_count);
    if (result == STORE_OK && has_room(t)) {
        if (state_is_changed_by(&head.state, commit))
            advance(t, commit, &head);
        commands_deliver(t, &p.commands);
        rows_write(t, &p.rows);
        if (commands_reach(&p.commands, head.id))
            head_find(t, head.id, &head);
    }
    free_plan(&p);
    if (result == STORE_OK || result == STORE_CONFLICT) {
        commit->stored_status = head.status;
        inbox_list(t, &head, commit->inbox_read, &commit->inbox, &commit->inbox_count);
    }
    return result;
}
