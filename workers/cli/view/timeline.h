/* A run's calls, one a line, nested as they were made. */
#pragma once

#include "workers/cli/cli.h"

/* `full` draws every call with its whole input and result. Otherwise values are cut to the line, scopes that
 * only hold other calls are left out, and so is the middle of a long run. Returns null, or a failure. */
val timeline_draw(cli *c, val report, bool full);
