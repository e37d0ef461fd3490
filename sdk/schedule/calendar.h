/* Dates of the Gregorian calendar as days since 1970. Even timegm and gmtime_r read TZ, and under a
 * right/ zone they count leap seconds. */
#pragma once

#include <stdint.h>

enum { MINUTE_S = 60, HOUR_S = 3600, DAY_S = 86400 };

typedef struct {
    int year, month, day; /* both from 1 */
    int weekday;          /* 0 is Sunday */
} date;

/* `year` is 1 or later. Month 13 is the next January. */
int64_t calendar_days(int year, int month, int day);
date calendar_date(int64_t days);
int64_t calendar_day_of(int64_t seconds);
