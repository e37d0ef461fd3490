/* Quantities as people read them, the same in every locale. A label is returned by value, so its text lasts
 * to the end of the statement that made it. */
#pragma once

#include "workers/cli/print/pen.h"

typedef struct {
    char text[64];
} label;

label format_duration(int64_t duration_ms);          /* 12ms, 3.4s, 2m5s, 1h30m, 3d4h */
label format_time(int64_t time_ms);                  /* 2026-03-01 14:05:09, local time */
label format_distance(int64_t time_ms);              /* 5m ago, in 30s */
label format_cost(int64_t micro_dollars);            /* $0.0012, $3.40 */
label format_count(int64_t count, const char *noun); /* 1 run, 3 runs */
/* The colour of a run's status or of a call's state. */
ink format_ink(const char *status);
/* A member that is a string; "" if there is none. */
const char *format_member(val object, const char *key);
/* A value on one line, for pen_fit: a string as it is, a failure as its message, all else as JSON. It lives
 * in the current frame. */
slice format_value(val v);
