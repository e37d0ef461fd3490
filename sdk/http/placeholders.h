/* {{name}} in the parts of an HTTP request, and the values that take its place. Those are never searched for
 * placeholders themselves. */
#pragma once

#include "engine/value/value.h"

/* Takes from `rest` up to the end of its first placeholder. False, with nothing changed, if it has none. */
bool placeholder_next(slice *rest, slice *before, slice *name);
bool placeholder_is_whole(slice text); /* it is one placeholder and nothing else */
/* A string as it is, and anything else as JSON. */
slice placeholder_text(arena *a, val v);
/* The object `found`, with each name that the strings in `v` use as a key. */
val placeholders_list(arena *a, val found, val v);
/* A string that is just a placeholder becomes the value, of whatever kind. One that uses a missing value is
 * left out of its list or object, or gives NULL. */
val placeholders_fill(arena *a, val v, val values);
