/* Applies the operations of one store_write in one transaction. */
#pragma once

#include "journal/runs/tables/held.h"

/* One thread at a time for each `held`. */
void batch_write(kv *tables, held_heads *held, store_op *const *ops, size_t count, int64_t now_ms);
