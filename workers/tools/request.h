/* Carries out an EFFECT_COMMAND that is "via": "http": one attempt at the request of a pawl_http call.
 *
 * Input: what address.h reads, and {"method", "body"?, "idempotency_header"?, "signing_secret_env"?, "hide"?,
 * "timeout_ms", "max_output_bytes"}. The result is {"status", "headers", "body"}. A failure has the code
 * "http", "timeout", "limit" or "cancelled". docs/tools.md has the rest. */
#pragma once

#include "engine/base/effect.h"
#include "workers/http/http.h"

void request_start(http_client *client, effect *e);
