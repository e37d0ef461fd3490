/* The numbered values of the log that all runs append to. The newest few wait in TABLE_HOT, whose page a
 * commit rewrites anyway, and move to TABLE_LOG together. So most commits of a lone run dirty no page of the
 * log, however deep its tree has grown. */
#pragma once

#include "journal/runs/txn/txn.h"

/* `number` is the last that counters_next_entry gave. */
void entry_put(txn *t, uint64_t number, slice value);
bool entry_get(txn *t, uint64_t number, slice *value); /* false if missing, and on error */
void entry_remove(txn *t, uint64_t number);
