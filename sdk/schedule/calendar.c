#include "sdk/schedule/calendar.h"

#include <stdbool.h>

enum { DAYS_BEFORE_1970 = 719162, THURSDAY = 4 };

int64_t calendar_days(int year, int month, int day)
{
    static const int BEFORE_MONTH[] = {0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334, 365};
    int64_t past = year - 1;
    bool leap = year % 4 == 0 && (year % 100 != 0 || year % 400 == 0);
    return past * 365 + past / 4 - past / 100 + past / 400 + BEFORE_MONTH[month - 1] + (leap && month > 2) +
           day - 1 - DAYS_BEFORE_1970;
}

date calendar_date(int64_t days)
{
    date d = {(int)((days + DAYS_BEFORE_1970) / 366) + 1, 1, 0, (int)((days % 7 + 7 + THURSDAY) % 7)};
    while (calendar_days(d.year + 1, 1, 1) <= days)
        d.year++;
    while (calendar_days(d.year, d.month + 1, 1) <= days)
        d.month++;
    d.day = (int)(days - calendar_days(d.year, d.month, 1)) + 1;
    return d;
}

int64_t calendar_day_of(int64_t seconds)
{
    return seconds / DAY_S - (seconds % DAY_S < 0);
}
