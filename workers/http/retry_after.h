/* Reads the wait that a server asks for. libcurl's own reading drops fractions and can be negative. */
#pragma once

#include <stdint.h>

/* From the values of the headers retry-after-ms, Retry-After (seconds or a date) and Date, any of them NULL.
 * A date counts from the server's own clock if it gave one. 0 if there is no wait that makes sense. */
int64_t retry_after_ms(const char *milliseconds, const char *retry_after, const char *date, int64_t now_ms);
