/* The one boundary between values and JSON text. Only json_parse.c and json_write.c know cJSON. Safe on any
 * thread, in any locale, and on a scope's stack. */
#pragma once

#include "engine/value/value.h"

/* Strict RFC 8259, without loss. Bad text gives a failure with the code "json" and a message that starts
 * with the place: `line 1, column 9: ...`. Of equal keys the last value wins. An escaped lone surrogate is
 * kept (see utf8.h) and prints as it came; val_text joins two that meet, as in the pieces of a stream. */
val json_parse(arena *a, slice text);

typedef enum { JSON_COMPACT, JSON_INDENTED } json_style;

/* Appends to `out`; false if out of memory. NULL prints as null, bytes as a base64 string, and a failure
 * as {"code", "message", "data"?}. */
bool json_write(buf *out, val v, json_style style);
/* Compact text as a string value. */
val json_text(arena *a, val v);
/* Appends UTF-8 `text` as a JSON string, in quotes. */
void json_write_string(buf *out, slice text);
/* For messages: compact text cut to about 80 bytes, or the kind's name if `v` is large. Never NULL. */
const char *json_excerpt(arena *a, val v);
