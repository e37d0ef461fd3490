/* The ambient frame, as the public API sees it. */
#pragma once

#include "engine/base/frame.h"

/* The arena of the current frame. Outside any frame it is NULL, and `frame_missing()` is the failure to
 * return. */
arena *frame_arena(void);
val frame_missing(void);
/* Makes `failure` the frame's sticky error, unless it has one. Returns `failure`. */
val frame_fail(val failure);
