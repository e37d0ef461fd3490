/* Cron expressions of five fields, and the times that they name in a zone. */
#pragma once

#include "sdk/schedule/zone.h"

typedef struct {
    uint64_t minutes, hours, days, months, weekdays; /* a bit for each number; Sunday is 0 */
    bool either_day;                                 /* a day need only fit `days` or `weekdays` */
} cron;

/* NULL, or an "invalid" failure, as for a date that no year has. */
val cron_parse(arena *a, const char *text, cron *c);
/* The first of its times after `after_s`. Where clocks change, one that names every hour follows real time.
 * Any other takes a time that comes twice the first time, and one that is left out as the gap ends. */
int64_t cron_next(const cron *c, const zone *z, int64_t after_s);
