/* Over HTTP, a stateless server wants some of a request repeated in headers: the tool's name, and the
 * arguments that its schema marks with "x-mcp-header". */
#pragma once

#include "engine/value/value.h"

/* {HEADER: [key...]}, the way to each marked argument; NULL if there is none; or an "invalid" failure. */
val mirror_marks(arena *a, val schema);
/* The headers for one call, or NULL. */
val mirror_headers(arena *a, val marks, val arguments);
/* As a header must carry it; NULL for null. */
val mirror_value(arena *a, val v);
