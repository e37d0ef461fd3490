/* The `tools:` of an agent file, in the form that sdk/agent/agent.h gives. */
#pragma once

#include "workers/agentfile/keys.h"

key_reader tools_read;

/* Keys that other kinds of tool have too. */
key_reader tool_read_name, tool_read_effect, tool_read_command, tool_read_directory;
key_reader tool_read_variable, tool_read_env, tool_read_pass_env;
