#pragma once

#include "engine/value/value.h"

#include <pawl/host.h>

/* Removes a run that is damaged, and fails with "refused" for one that is not. It gives up the run's places
 * in sessions and queues, cancels its children, and fails its parent's call. Nothing is undone. Returns its
 * id, in the current frame. */
val discard_run(pawl_host *h, const char *run);
