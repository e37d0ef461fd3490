/* The commands that a run has not consumed yet, numbered from 1 in the order of their arrival.
 * The functions that change an inbox advance the head, which the caller then saves. */
#pragma once

#include "journal/runs/tables/head.h"

void inbox_add(txn *t, run_head *head, const store_command *command);
/* Deletes the commands up to number `last`. */
void inbox_consume(txn *t, run_head *head, uint64_t last);
/* The commands past number `after`, in the transaction's results. */
void inbox_list(txn *t, const run_head *head, uint64_t after, const inbox_entry **entries, size_t *count);
