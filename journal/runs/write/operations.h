/* The operations of a batch. Each returns its result, which counts only if the transaction has no
 * error. A refusal comes before the first write. An error may come after it, and the batch is then redone. */
#pragma once

#include "journal/runs/txn/txn.h"

store_result apply_submit(txn *t, store_op *op);
store_result apply_commit(txn *t, store_op *op);
store_result apply_purge(txn *t, store_op *op);
store_result apply_claim(txn *t, store_op *op);
store_result apply_family_purge(txn *t, store_op *op);
store_result apply_discard(txn *t, store_op *op);

bool only_deletes(const store_submission *submit); /* rows; true of an empty one too */
