/* One effect on one connection: listing the tools page by page, or calling one until it needs nothing more.
 */
#pragma once

#include "workers/mcp/connection.h"

void job_start(connection *c, effect *e);
/* Finishes an effect that has no connection. */
void job_refuse(effect *e, const char *cause, effect_verdict verdict);
