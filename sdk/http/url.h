/* Puts values into URLs so that they stay data. libcurl is out of this layer's reach, and knows no
 * placeholders; it parses the finished URL when the request is made. */
#pragma once

#include "engine/value/value.h"

/* NULL if `url` is one that Pawl will use, with placeholders only after its host; else what is wrong with it.
 */
const char *url_flaw(const char *url);
/* `url`, which has no flaw, with its placeholders filled in; or an "invalid" failure. */
val url_fill(arena *a, const char *url, val values);

/* Percent-encodes all but letters, digits and -._~ */
void url_add_encoded(buf *out, slice text);
/* Adds name=value for each member of `query`, with `first` before the first and & before the others. A list
 * repeats its name, and null is left out. Running out of memory shows in `out` or in `a`. */
void url_add_query(buf *out, arena *a, const char *first, val query);
