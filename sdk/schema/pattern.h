/* The regular expressions of schemas: PCRE2, set to read them as ECMAScript does. */
#pragma once

#include "journal/base/arena.h"
#include "journal/base/problem.h"

#include <stdint.h>

typedef struct schema_pattern schema_pattern;

typedef enum { PATTERN_MATCHES, PATTERN_DIFFERS, PATTERN_TOO_COSTLY, PATTERN_NO_MEMORY } pattern_verdict;

/* NULL with `why` set for a bad pattern, and with a->failed set too if out of memory. */
schema_pattern *schema_pattern_compile(arena *a, slice source, problem *why);
/* Searches anywhere in `text`. What it does is taken from *work, and it stops when that is spent. */
pattern_verdict schema_pattern_search(schema_pattern *pattern, slice text, int64_t *work);
void schema_pattern_free(schema_pattern *pattern); /* may be NULL */
