/* The `tools:` of an agent file, in the form that sdk/agent/agent.h gives. */
#pragma once

#include "workers/agentfile/keys.h"

key_reader tools_read;
