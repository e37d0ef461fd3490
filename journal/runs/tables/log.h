/* Runs' records, in one log that all runs append to. An entry holds what one run wrote in one commit,
 * and links back to that run's entry before it. */
#pragma once

#include "journal/runs/content/blobs.h"
#include "journal/runs/tables/head.h"

/* Writes the records and blobs, and advances the head, which the caller then saves. `chain` is as in
 * store_commit. */
void log_append(txn *t, run_head *head, const store_record *records, size_t record_count, const digest *chain,
                const store_blob *blobs, size_t blob_count);
/* As store_read. `from` is at least 1. */
void log_read(txn *t, const run_head *head, uint64_t from, size_t limit, store_record **records,
              size_t *count);
/* Deletes the run's entries, and lets go of the texts and blobs that they keep. */
void log_purge(txn *t, const run_head *head);
/* Damages the transaction unless all of the run can be read: its summary, records, chain, blobs and commands.
 * `whole_blobs` is as for blobs_visit. */
void log_check(txn *t, const run_head *head, blob_set *whole_blobs);
/* As store_read_kept. */
void log_read_kept(txn *t, const run_head *head, store_blob **blobs, size_t *count);
