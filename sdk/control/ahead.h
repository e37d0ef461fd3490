/* The runs that hold another up in a session's line or in a queue. A wait drives those too, since the
 * process that started them may be gone. */
#pragma once

#include "sdk/host/host.h"

/* A list of ids, any of which makes room when it ends; NULL if the family stands in no line. */
val ahead_of(pawl_host *h, arena *a, const char *root);
