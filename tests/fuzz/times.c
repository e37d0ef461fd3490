/* Cron expressions and time zone files. */
#include "sdk/schedule/cron.h"
#include "tests/fuzz/fuzz.h"

#include <time.h>

/* Between 1970 and 2106. */
static int64_t take_time(slice *input)
{
    int64_t time_s = 0;
    for (int i = 0; i < 4; i++)
        time_s = time_s * 256 + take_byte(input);
    return time_s;
}

/* By libc's calendar, which shares nothing with ours. */
static bool names(const cron *c, time_t reading)
{
    struct tm t;
    gmtime_r(&reading, &t);
    bool day = c->days >> t.tm_mday & 1, weekday = c->weekdays >> t.tm_wday & 1;
    return t.tm_sec == 0 && c->minutes >> t.tm_min & 1 && c->hours >> t.tm_hour & 1 &&
           c->months >> (t.tm_mon + 1) & 1 && (c->either_day ? day || weekday : day && weekday);
}

/* Each time is later than the last, is named by the expression unless the clocks have just changed, and is
 * the same from wherever in between it is asked for. */
static void follow(const cron *c, const zone *z, int64_t now_s)
{
    for (int i = 0; i < 3; i++) {
        int64_t next_s = cron_next(c, z, now_s);
        zone_span span = zone_at(z, next_s);
        REQUIRE(next_s > now_s && span.since <= next_s && next_s < span.until);
        REQUIRE(names(c, next_s + span.offset) || next_s == span.since);
        REQUIRE(cron_next(c, z, next_s - 1) == next_s && cron_next(c, z, (now_s + next_s) / 2) == next_s);
        now_s = next_s;
    }
}

/* An expression on its line, a byte for the zone, and a time. */
void fuzz_cron(arena *a, slice input)
{
    static const char *const ZONES[] = {NULL, "America/New_York", "Australia/Lord_Howe", "Pacific/Apia"};
    cron c;
    zone z;
    val failure = cron_parse(a, take_line(a, &input).data, &c);
    require_explained(failure);
    if (failure)
        return;
    REQUIRE(!zone_load(a, ZONES[take_byte(&input) % COUNT_OF(ZONES)], &z));
    follow(&c, &z, take_time(&input));
}

/* A time, and a file. */
void fuzz_zone(arena *a, slice input)
{
    static const char *const EXPRESSIONS[] = {"30 2 * * *", "*/20 * * * *"};
    int64_t now_s = take_time(&input);
    zone z;
    if (!zone_parse(input, &z))
        return;
    zone_span span = zone_at(&z, now_s);
    REQUIRE(span.since <= now_s && now_s < span.until);
    for (size_t i = 0; i < COUNT_OF(EXPRESSIONS); i++) {
        cron c;
        REQUIRE(!cron_parse(a, EXPRESSIONS[i], &c));
        follow(&c, &z, now_s);
        if (span.until < UINT32_MAX)
            follow(&c, &z, span.until - 1);
    }
}
