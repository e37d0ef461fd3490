/* The rule for the names that become parts of keys in the store. */
#pragma once

#include <stdbool.h>

#define FLOW_ID_RULE "1 to 200 letters, digits and -_.:@+="
/* For the ids of runs and the names of sessions, queues and schedules. */
bool flow_id_is_valid(const char *id);

/* Later versions put their workflows and settings under such names, where no program's can be in the way. */
#define FLOW_RESERVED_RULE "names that start with \"pawl.\" are Pawl's own"
bool flow_name_is_reserved(const char *name);
