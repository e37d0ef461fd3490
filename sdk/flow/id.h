/* The rule for the names that become parts of keys in the store. */
#pragma once

#include <stdbool.h>

#define FLOW_ID_RULE "1 to 200 letters, digits and -_.:@+="
/* For the ids of runs and the names of sessions, queues and schedules. */
bool flow_id_is_valid(const char *id);
