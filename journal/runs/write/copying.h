/* What it takes to copy a whole store: the seal that keeps it still, and reading and writing what no other
 * operation does. */
#pragma once

#include "journal/runs/txn/txn.h"

void seal_read(txn *t, char text[STORE_SEAL_BYTES + 1]);
bool seal_change(txn *t, const char *from, const char *to); /* false if it was not `from` */

void dump_rows(txn *t, const char *after, size_t limit, row_change **rows, size_t *count);
store_result apply_restore(txn *t, store_op *op); /* as in operations.h */
