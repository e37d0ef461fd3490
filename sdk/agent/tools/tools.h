/* The tools of an agent's definition. A tool, in which paths are absolute and the members of pawl_exec_opts
 * keep their names:
 *
 *   {"name", "description"?, "parameters"?, "effect"?: "read" | "write" | "destructive", "idempotent"?,
 *    "polling"?, "approval_timeout_ms"?, "attempts"?, "command", "directory", "env"?, "pass_env"?,
 *    "timeout_ms"?, "max_output_bytes"?, "unchecked"?: our validator cannot read its parameters}
 *
 * In place of "command" and what goes with it, a tool may have "http" (http.h) or "via". */
#pragma once

#include <pawl/pawl.h>

/* The list of the agent's tools, or a failure. It may make durable calls. */
pawl_val agent_tools(pawl_ctx *c, pawl_val agent);
/* Asks a person if the tool's effect calls for it. Returns the arguments as approved, or a failure. */
pawl_val agent_tool_approve(pawl_ctx *c, pawl_val tool, pawl_val arguments);
pawl_val agent_tool_run(pawl_ctx *c, pawl_val tool, pawl_val arguments);
