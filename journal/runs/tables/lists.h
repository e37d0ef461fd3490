/* Lists of runs, from the indexes by status, family, id and owner. Results are in the transaction's. */
#pragma once

#include "journal/runs/txn/txn.h"

void lists_runs(txn *t, const run_filter *filter, run_info **runs, size_t *count);
/* The ids of the runs that this handle owns and that have unread commands. */
void lists_owned_with_mail(txn *t, const char ***ids, size_t *count);
/* Adds the numbers (uint64_t) of the run named `root` and of the runs below it. Of the filter's other
 * fields, it heeds the order, `after` and `limit`. */
void lists_add_family(txn *t, const run_filter *filter, buf *numbers);
