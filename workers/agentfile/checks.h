/* The keys of an agent file that say what is checked, in the form that sdk/agent/agent.h gives. */
#pragma once

#include "workers/yaml/keys.h"

key_reader checks_read, checks_read_screen, checks_read_guard, checks_read_protect;
