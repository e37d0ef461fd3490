/* How a queue is kept, for the engine that changes it and the clients that look at it:
 *
 *   queue/NAME                  its count is QUEUE_EMPTY less the runs that hold a place
 *   queue-held/NAME/RUN         one for each of those
 *   queue-line/NAME/NUMBER/RUN  one for each run that waits, in the order of their starts; its count is that
 *                               run's limit
 *
 * The queue has no limit of its own. Each run brings one, so a changed limit needs no migration. */
#pragma once

#include <stdint.h>

#define QUEUE_ROWS "queue/"
#define QUEUE_HELD_ROWS "queue-held/"
#define QUEUE_LINE_ROWS "queue-line/"

#define QUEUE_EMPTY (INT64_C(1) << 40)
