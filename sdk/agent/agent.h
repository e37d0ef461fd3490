/* The workflow that runs an agent. Its input is the user's message, and its setting "agent" is the
 * definition, so a run needs no file once it has started:
 *
 *   {"name", "system"?, "max_rounds"?, "output"?: a JSON Schema, "tools"?: [tool...]}
 *
 * A tool, in which paths are absolute and the members of pawl_exec_opts keep their names:
 *
 *   {"name", "description"?, "parameters"?, "effect"?: "read" | "write" | "destructive", "idempotent"?,
 *    "polling"?, "approval_timeout_ms"?, "attempts"?, "command", "directory", "env"?, "pass_env"?,
 *    "timeout_ms"?, "max_output_bytes"?} */
#pragma once

#include <pawl/pawl.h>

#define AGENT_WORKFLOW "pawl.agent"

pawl_val agent_workflow(pawl_ctx *c, pawl_val message);
