/* Carries out an EFFECT_COMMAND that is "via": "mcp". Each run has a connection of its own to each of its
 * servers, opened when it is first needed. Use it on the loop's thread only.
 *
 * Input: {"server": its name, "tool"?, "arguments"?, "mirrored"?, "root": the run's, "hide"?, "timeout_ms",
 * "max_output_bytes", "settings"}. The settings are "command", "directory"?, "env"? and "pass_env"?, or else
 * what workers/http/address.h reads; and "start_timeout_ms"?, "keep_alive_ms"? and "elicitation"?.
 *
 * With "tool", the result is its text, or the failure "tool" if the server says that it failed. Without, it
 * is
 * {"tools": {NAME: {"description"?, "inputSchema"?, "annotations"?, "mirrored"?}}, "left_out"?: {NAME: why}}.
 * Other failures are "mcp", "timeout", "limit" and "cancelled". docs/mcp.md has the rest. */
#pragma once

#include "engine/base/effect.h"

#include <uv.h>

/* Zeroed, it has no connection. */
typedef struct {
    list working, resting;
} mcp_servers;

void mcp_start(mcp_servers *m, uv_loop_t *loop, effect *e);
/* The run has left memory. Its servers go at once if it has ended, and else after a while. */
void mcp_release(mcp_servers *m, const char *root, bool ended);
/* The loop must then run until the servers have gone, which takes two seconds at most. */
void mcp_close(mcp_servers *m);
