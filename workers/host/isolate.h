/* Runs the body or probe of a step that is marked `isolate` in a forked child, and waits for it. */
#pragma once

#include "sdk/flow/step.h"

/* As step_perform, on a thread of the pool. */
void isolate_perform(pawl_io *io);
