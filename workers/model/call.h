/* One attempt at an EFFECT_MODEL over HTTP. */
#pragma once

#include "engine/effect.h"
#include "workers/http/http.h"

/* `settings` are the effect's, checked, and live as long as it does. */
void model_call_start(http_client *client, effect *e, val settings);
