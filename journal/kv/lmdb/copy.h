/* Copies of a store's data file, which leave out its free pages. Each is of one state, and stops no writer.
 */
#pragma once

#include "journal/kv/lmdb/environment.h"

/* As store_backup. A crash leaves a folder that is no store, and that the next copy may use. */
bool copy_to_folder(environment *e, const char *path, problem *p);
/* As store_compact. A crash leaves the old file or the new one. */
bool copy_over_itself(const char *path, uint64_t *bytes_before, uint64_t *bytes_after, problem *p);
/* Checks that each table has as many keys as it says, and that every page is either in use or free. */
store_result copy_to_nowhere(environment *e, problem *p);
