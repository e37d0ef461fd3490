/* The `mcp:` of an agent file, in the form that sdk/agent/tools/mcp.h gives. */
#pragma once

#include "workers/yaml/keys.h"

key_reader mcp_read;
