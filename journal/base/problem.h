/* The error type of code that has no arena to hold a failure value: one line that names the thing, the
 * cause and the next move. The caller owns it, usually on its stack. */
#pragma once

#include "journal/base/check.h"

#include <stdbool.h>

typedef struct {
    char message[512];
} problem;

/* Both return false, so that a function can end with `return problem_set(...)`. `p` may be NULL. */
bool problem_set(problem *p, const char *format, ...) PRINTF_LIKE(2, 3);
/* Puts "context: " in front of the message. */
bool problem_wrap(problem *p, const char *format, ...) PRINTF_LIKE(2, 3);
