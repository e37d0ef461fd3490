/* The `schedules:` of an agent file. Each is a definition as in sdk/schedule/definition.h, with a "name", and
 * in place of settings perhaps a "session", "profile" or "opener". */
#pragma once

#include "workers/yaml/keys.h"

key_reader schedules_read;
