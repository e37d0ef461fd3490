/* The `tools:` of an agent file, in the form that sdk/agent/agent.h gives. */
#pragma once

#include "workers/yaml/keys.h"

key_reader tools_read;

/* Keys that other kinds of tool have too. */
key_reader tool_read_name, tool_read_effect, tool_read_command, tool_read_directory;
key_reader tool_read_variable, tool_read_env, tool_read_pass_env;

// clang-format off
#define TOOL_CALL_KEYS \
    {"idempotent", key_flag}, {"timeout", key_duration, "timeout_ms"}, \
    {"approval_timeout", key_period, "approval_timeout_ms"}, {"attempts", key_count}, \
    {"max_output_bytes", key_count}
// clang-format on

/* `tool`, which was read from `n` and has a "command", with its "directory"; or a failure if it cannot be
 * run. */
val tool_check_program(arena *a, const node *n, val tool);
