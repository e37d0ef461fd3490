/* The keys of an agent file that say who answers a turn, in the form that sdk/agent/agent.h gives. Names that
 * may belong to code in C are left to sdk/agent/turn/pipeline.h. */
#pragma once

#include "workers/yaml/keys.h"

key_reader handlers_read, handlers_read_openers, handlers_read_names, handlers_read_profiles;
key_reader handlers_read_plugins;
key_reader handlers_read_name; /* of a handler, an opener, a profile or a check */
