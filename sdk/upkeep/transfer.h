/* Moving a family of runs to another store. Both give {"id": the root's, "runs"}, in the current frame. */
#pragma once

#include "engine/value/value.h"

#include <pawl/host.h>

/* Writes the run's family, which must have ended, to a new file that only its owner can read. It holds the
 * records as they are stored, with all that checks matched. */
val transfer_export(pawl_host *h, const char *run, const char *path);
/* Adds the family in such a file to the store, whole or not at all. */
val transfer_import(pawl_host *h, const char *path);
