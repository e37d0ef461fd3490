/* Writing a batch exactly once, whatever happens to the connection. */
#pragma once

#include "journal/postgres/handle/handle.h"

void pg_write(store *base, store_op *const *ops, size_t count, int64_t now_ms);
/* For a handle that closes before it has claimed again. */
void pg_write_pardons(pg_store *s);
store_result pg_set_seal(store *base, const char *from, const char *to, problem *p);
