/* One attempt at an EFFECT_MODEL over HTTP. */
#pragma once

#include "engine/base/effect.h"
#include "workers/http/http.h"
#include "workers/model/lanes.h"

/* `settings` are the effect's, checked, and live as long as it does. `place` is given
 * up just before the effect finishes. */
void model_call_start(http_client *client, effect *e, val settings, lane *place);
