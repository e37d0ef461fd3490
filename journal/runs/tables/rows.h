/* The rows that runs share. Changes are made in two passes: a plan works out each row's final state and
 * writes nothing, so that a refused operation leaves no trace; then that state is written. */
#pragma once

#include "journal/runs/content/blobs.h"

/* A zeroed plan is empty. It borrows its changes, and the caller frees `rows`. */
typedef struct {
    map rows;
} row_plan;

/* STORE_CONFLICT if a condition fails; STORE_NOT_FOUND if a pin names a blob that would not exist. */
store_result rows_plan(txn *t, row_plan *plan, const blob_plan *blobs, const row_change *changes,
                       size_t count);
void rows_write(txn *t, const row_plan *plan);
/* Between the two: the rows that the plan creates get the versions that their changes name. */
void rows_keep_versions(const row_plan *plan);
/* Deletes the rows that were created with this run as their `purge_with`. */
void rows_purge(txn *t, uint64_t run_number);

/* Results are in the transaction's results. A row that does not exist has version 0. */
void rows_get(txn *t, const char *name, store_row *row);
void rows_decode(txn *t, slice name, slice value, store_row *row); /* a value of TABLE_ROWS */
uint64_t rows_purged_with(txn *t, slice value);                    /* a run's number, or 0 */
store_row *rows_of_changes(txn *t, const row_change *changes, size_t count);
void rows_list(txn *t, const char *prefix, size_t limit, store_row **rows, size_t *count);
