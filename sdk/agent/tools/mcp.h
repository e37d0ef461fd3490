/* The tools of an agent's MCP servers. Its member "mcp" is {NAME: server}. A server has the settings that
 * workers/mcp/mcp.h lists; members for all of its tools, such as "effect"; "tools"?: {NAME: members for that
 * one}; "only"?: [NAME...]; and "prefix"?. */
#pragma once

#include <pawl/pawl.h>

/* `tools`, followed by those that the servers list, in the form that tools.h gives; or a failure. Each
 * server's list is a durable call. */
pawl_val mcp_tools_add(pawl_ctx *c, pawl_val tools, pawl_val servers);
pawl_val mcp_tool_run(pawl_ctx *c, pawl_val tool, pawl_val arguments, bool once);
