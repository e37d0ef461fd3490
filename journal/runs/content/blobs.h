/* Blobs, each with a count of the log entries, rows and child blobs that keep it. */
#pragma once

#include "journal/base/map.h"
#include "journal/runs/txn/txn.h"

/* The blobs that the operation being checked is going to write. A zeroed plan is empty. */
typedef struct {
    map blobs;
} blob_plan;

/* Adds the blobs to the plan, unless one names a parent, or stands for a blob, that would not exist:
 * that is STORE_NOT_FOUND. It writes nothing. */
store_result blobs_plan(txn *t, blob_plan *plan, const store_blob *blobs, size_t count);
bool blob_will_exist(txn *t, const blob_plan *plan, const digest *id);

/* Each of these two adds one to the count, and is ended by one blob_release. A zero id is no blob. */
void blob_store(txn *t, const store_blob *blob);
void blob_keep(txn *t, const digest *id);
void blob_release(txn *t, digest id);

store_result blobs_read(txn *t, const digest *head, store_blob **blobs, size_t *count);

/* The blobs that were found whole with all their ancestors, so that a long conversation is read only once.
 * A zeroed set is empty. */
typedef struct {
    map ids;
    arena arena;
} blob_set;

/* Reads the blob and those of its ancestors that were not met before, and damages the transaction if it
 * cannot. Unless `found` is NULL, they are added to it as store_blobs, oldest first. */
void blobs_visit(txn *t, digest id, blob_set *met, buf *found);
void blob_set_free(blob_set *set);
