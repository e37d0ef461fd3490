/* Files that may become the only copy of what they hold: exports and keys. */
#pragma once

#include "journal/base/buf.h"

#include <sys/types.h>

/* Returns an errno, or 0 once the file and its name are synced. It replaces nothing, and leaves nothing half
 * written. */
int new_file_write(const char *path, mode_t mode, slice bytes);
