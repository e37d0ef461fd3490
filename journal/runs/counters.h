/* The numbers of runs and of log entries. Neither is used twice, even after a purge. */
#pragma once

#include "journal/runs/txn.h"

uint64_t counters_next_run(txn *t);
uint64_t counters_next_entry(txn *t);
/* Call it once, before the transaction is committed. */
void counters_save(txn *t);
