/* The workflow that runs an agent. Its input is the user's message, and its setting "agent" is the
 * definition, so a run needs no file once it has started:
 *
 *   {"name", "system"?, "max_rounds"?, "output"?: a JSON Schema, "tools"?: [tool...]} */
#pragma once

#include <pawl/pawl.h>

#define AGENT_WORKFLOW "pawl.agent"

pawl_val agent_workflow(pawl_ctx *c, pawl_val message);
