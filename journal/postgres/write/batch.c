#include "journal/postgres/write/batch.h"

#include "journal/postgres/handle/keeper.h"
#include "journal/postgres/handle/schema.h"

static const char LOCK[] = "SELECT pg_advisory_xact_lock($1), pg_advisory_xact_lock_shared($2)";
static const char LOCK_ALONE[] = "SELECT pg_advisory_xact_lock($1), pg_advisory_xact_lock($2)";
static const char FACTS[] = "SELECT format, seal, date_part('epoch', now())::int8 FROM pawl_store";
/* Restores take turns, since no index keeps their numbers apart. */
static const char TAKE_TURN[] = "SELECT FROM pawl_store FOR UPDATE";
static const char HIGHEST_NUMBER[] = "SELECT last_value FROM run_numbers";

void pg_batch_begin(pg_batch *b, bool is_alone)
{
    pg_begin(b->link);
    if (b->store->may_linger)
        pg_send_eviction(b->link, b->store->writer);
    PG_SEND(b->link, is_alone ? LOCK_ALONE : LOCK, pg_int(b->store->writer), pg_int(b->store->store_key));
    b->facts = pg_send(b->link, FACTS, NULL, 0);
}

slice pg_seal_of(const pg_batch *b)
{
    return pg_get_bytes(b->facts, 0, FACT_SEAL);
}

bool pg_is_left_out(const store_op *op)
{
    return op->result == STORE_FAILED || op->result == STORE_DAMAGED;
}

static store_result dispatch(pg_batch *b, store_op *op)
{
    static store_result (*const APPLY[])(pg_batch * b, store_op * op) = {
        [OP_SUBMIT] = pg_apply_submit,   [OP_CLAIM] = pg_apply_claim,
        [OP_COMMIT] = pg_apply_commit,   [OP_PURGE] = pg_apply_purge,
        [OP_DISCARD] = pg_apply_discard, [OP_PURGE_FAMILY] = pg_apply_family_purge,
        [OP_RESTORE] = pg_apply_restore,
    };
    if (op->type == OP_RESTORE || pg_seal_of(b).len == 0)
        return APPLY[op->type](b, op);
    problem_set(&b->reader.problem, "%s", pg_seal_of(b).data);
    return STORE_FAILED;
}

static void apply(pg_batch *b, store_op *op)
{
    buf_truncate(&b->stage.queues[TO_UNDO], 0);
    pg_mark mark = pg_mark_now(b);
    b->reader.arena = op->arena;
    b->failed_on_row = false;
    op_clear_results(op);
    store_result result = dispatch(b, op);
    if (result == STORE_OK || b->link->fault)
        return;
    pg_undo(b, &mark);
    if (result == STORE_CONFLICT && (op->type == OP_COMMIT || b->failed_on_row))
        result = pg_tell_conflict(b, op);
    op->result = result;
    if (pg_is_left_out(op))
        op_refuse(op, result, b->reader.problem.message);
}

/* A stage's claim looks at the database as it was before the stage, and so do purges, which in turn take
 * rows and blobs with them that the stage does not know of. */
static size_t count_stage(store_op *const *ops, size_t count)
{
    bool has_claim = false;
    bool has_purge = false;
    for (size_t i = 0; i < count; i++) {
        if (pg_is_left_out(ops[i]))
            continue;
        store_op_type type = ops[i]->type;
        bool purges = type == OP_PURGE || type == OP_PURGE_FAMILY;
        if (type == OP_DISCARD)
            return i > 0 ? i : 1;
        if ((has_purge && !purges) || (has_claim && type == OP_CLAIM))
            return i;
        has_claim |= type == OP_CLAIM;
        has_purge |= purges;
    }
    return count;
}

/* Deals with up to `count` of the `left` operations, and returns how many. */
static size_t do_stage(pg_batch *b, store_op *const *ops, size_t count, size_t left)
{
    size_t done = 0;
    if (pg_load(b, ops, count) && pg_check_format(b->link, pg_get_int(b->facts, 0, FACT_FORMAT))) {
        for (; done < count && !b->link->fault; done++) {
            if (pg_is_left_out(ops[done]))
                continue;
            if (pg_needs_fresh_blobs(b, ops[done]))
                break;
            apply(b, ops[done]);
        }
        pg_tell_inboxes(b);
        if ((b->changed || done < left) && !b->is_spoilt) /* else it will be rolled back */
            pg_save(b);
    }
    pg_stage_free(b);
    return done;
}

static bool restores_runs(store_op *const *ops, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (ops[i]->type == OP_RESTORE && ops[i]->restore.run)
            return true;
    return false;
}

void pg_batch_apply(pg_batch *b, store_op *const *ops, size_t count)
{
    uint64_t highest_before = 0;
    if (restores_runs(ops, count)) {
        pg_send(b->link, TAKE_TURN, NULL, 0);
        const pg_rows *highest = pg_send(b->link, HIGHEST_NUMBER, NULL, 0);
        pg_sync(b->link);
        b->highest_number = highest_before = pg_get_int(highest, 0, 0);
    }
    for (size_t at = 0; at < count && !b->link->fault && !b->is_spoilt;)
        at += do_stage(b, ops + at, count_stage(ops + at, count - at), count - at);
    if (highest_before > 0 && b->changed)
        PG_SEND(b->link, "SELECT setval('run_numbers', greatest($1, last_value)) FROM run_numbers",
                pg_int(b->highest_number));
}
