/* The one boundary between values and JSON text. No other file knows cJSON. Safe on any thread, in any
 * locale, and on a scope's stack. */
#pragma once

#include "engine/value/value.h"

/* Strict RFC 8259, without loss. Bad text gives a failure with the code "json" and a message that starts
 * with the place: `line 1, column 9: ...`. */
val json_parse(arena *a, slice text);

typedef enum { JSON_COMPACT, JSON_INDENTED } json_style;

/* Appends to `out`; false if out of memory. NULL prints as null, bytes as a base64 string, and a failure
 * as {"code", "message", "data"?}. */
bool json_write(buf *out, val v, json_style style);
/* Compact text as a string value. */
val json_text(arena *a, val v);
