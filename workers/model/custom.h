/* One attempt at an EFFECT_MODEL with a client of the program's own. The client runs on the host's step pool,
 * and what it streams is handed on from the loop's thread. */
#pragma once

#include "workers/model/lanes.h"
#include "workers/model/models.h"

/* `place` is held until the client returns, which after a stop may be later than the effect finishes. */
void custom_start(uv_loop_t *loop, const body_runner *runner, effect *e, lane *place);
