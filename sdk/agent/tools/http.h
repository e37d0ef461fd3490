/* An agent's tool that is an HTTP request. Its member "http" has those of pawl_http_opts, from `method` to
 * `idempotency_header`, with placeholders for the arguments. */
#pragma once

#include <pawl/pawl.h>

/* Returns the reply's body. */
pawl_val http_tool_run(pawl_ctx *c, pawl_val tool, pawl_val arguments, bool once);
