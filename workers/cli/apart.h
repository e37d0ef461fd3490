/* Work on a store's files in a child process, since damage to LMDB's own pages can crash or hang whoever
 * reads them. Call these only while this process has no other thread and no store open. */
#pragma once

#include "engine/value/value.h"
#include "journal/base/problem.h"

/* {"runs", "records", "rows", "damage": [{"kind", "name", "message"}]}, or a failure if the check could not
 * be made. A store that is too damaged to open is damage of the kind "store". */
val apart_verify(arena *a, const char *location);
/* As store_backup and store_compact. `no_store` says that `from` cannot be opened, and not for damage. */
bool apart_copy(const char *from, const char *to, bool *no_store, problem *p);
bool apart_compact(const char *location, uint64_t *bytes_before, uint64_t *bytes_after, problem *p);
