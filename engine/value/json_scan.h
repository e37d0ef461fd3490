/* The pass in front of cJSON. It refuses what cJSON would let through, says where and why, and hides what
 * cJSON would change. */
#pragma once

#include "engine/value/value.h"

/* Stands in place of the backslash of a \u escape for NUL or a lone surrogate. It is never in UTF-8. */
#define JSON_HIDDEN_ESCAPE '\xFF'

typedef struct {
    buf text;    /* for cJSON: every number is 0, and the escapes above are hidden */
    buf numbers; /* a slice of the original for each number, in order */
} json_scanned;

/* Returns a failure, or NULL. The caller frees both buffers either way. */
val json_scan(arena *a, slice text, json_scanned *out);
/* The number that `text` starts with in four hexadecimal digits, or -1. */
int32_t json_hex4(slice text);
