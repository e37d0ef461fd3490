/* Turns as people read them. These take the objects of <pawl/agent.h>. */
#pragma once

#include "workers/cli/print/format.h"

void turn_put_audit(pen *p, val rows, size_t count);
/* Each stage with what it said, and its audit rows. */
void turn_put_trace(pen *p, val trace);
/* A line for each event, with nothing that was said. */
void turn_put_log(pen *p, val trace);
void turn_put_messages(pen *p, val messages);
void turn_put_pipeline(pen *p, val pipeline);
