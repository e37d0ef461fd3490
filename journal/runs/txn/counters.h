/* The numbers of runs and of log entries. Neither is used twice, even after a purge. */
#pragma once

#include "journal/runs/txn/txn.h"

/* The count of references given to a shared thing whose own was lost, so that it is kept for good. */
#define UNCOUNTED (UINT64_MAX / 2)

uint64_t counters_next_run(txn *t);
uint64_t counters_next_entry(txn *t);
/* Call it once, before the transaction is committed. */
void counters_save(txn *t);
