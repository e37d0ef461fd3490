#include "journal/runs/write/batch.h"

#include "journal/backend.h"
#include "journal/runs/txn/counters.h"
#include "journal/runs/write/copying.h"
#include "journal/runs/write/operations.h"
#include "journal/runs/write/weigh.h"

static store_result apply(txn *t, store_op *op, const char *seal)
{
    if (op->type == OP_RESTORE)
        return *seal ? apply_restore(t, op) : STORE_CONFLICT;
    if (*seal) {
        txn_fail(t, "%s", seal);
        return STORE_FAILED;
    }
    switch (op->type) {
    case OP_SUBMIT:
        return apply_submit(t, op);
    case OP_CLAIM:
        t->kv.handle->methods->enlist(t->kv.handle);
        return apply_claim(t, op);
    case OP_COMMIT:
        return apply_commit(t, op);
    case OP_PURGE_FAMILY:
        return apply_family_purge(t, op);
    case OP_DISCARD:
        return apply_discard(t, op);
    default:
        return apply_purge(t, op);
    }
}

/* False if the operation met an error that has spoilt the transaction. */
static bool apply_or_refuse(txn *t, store_op *op, const char *seal)
{
    size_t writes_before = t->writes;
    t->results = op->arena;
    op_clear_results(op);
    op->result = apply(t, op, seal);
    arena_clear(&t->scratch);
    if (txn_ok(t))
        return true;
    op_refuse(op, t->error, t->problem.message);
    if (t->broken || t->writes != writes_before)
        return false;
    t->error = STORE_OK;
    return true;
}

/* False if one operation spoilt the transaction, so that the batch must be tried again without it. That
 * takes damage or a lack of memory, and is rare enough not to be worth a nested transaction for each. */
static bool try_batch(kv *tables, held_heads *held, store_op *const *ops, size_t count, int64_t now_ms)
{
    txn t;
    if (txn_begin_writing(&t, tables, load_of(ops, count))) {
        held_begin(held, &t);
        t.now_ms = now_ms;
        char seal[STORE_SEAL_BYTES + 1];
        seal_read(&t, seal);
        bool spoilt = false;
        for (size_t i = 0; i < count && !spoilt && txn_ok(&t); i++)
            if (ops[i]->result != STORE_FAILED && ops[i]->result != STORE_DAMAGED)
                spoilt = !apply_or_refuse(&t, ops[i], seal);
        counters_save(&t);
        txn_end(&t, true);
        held_end(held, &t);
        if (txn_ok(&t))
            return true;
        if (spoilt && !(t.broken && t.error == STORE_FAILED))
            return false;
    }
    for (size_t i = 0; i < count; i++)
        if (ops[i]->result != STORE_FAILED)
            op_refuse(ops[i], STORE_FAILED, t.problem.message);
    return true;
}

void batch_write(kv *tables, held_heads *held, store_op *const *ops, size_t count, int64_t now_ms)
{
    while (!try_batch(tables, held, ops, count, now_ms))
        continue;
}
