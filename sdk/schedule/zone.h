/* IANA time zones, read from the system's TZif files (RFC 8536). libc knows one zone at a time, and that one
 * is the program's. Times are seconds since 1970, and offsets are seconds east of UTC. */
#pragma once

#include "engine/value/value.h"

/* The day and local time of a yearly change: the `week`th `weekday` of the month, where 5 is the last. */
typedef struct {
    int64_t month, week, weekday, time_s;
} zone_change;

/* A zeroed zone is UTC. */
typedef struct {
    const unsigned char *times, *kinds, *types; /* as the file has them */
    size_t count;
    bool has_rule, has_summer; /* after the last of `times` */
    int64_t standard_s, summer_s;
    zone_change start, end;
} zone;

/* A stretch of time with one offset, from `since` to just before `until`. */
typedef struct {
    int64_t since, until, offset;
} zone_span;

/* `name` may be in any letter case; NULL is UTC. The zone lives in `a`. NULL, or an "invalid" failure. */
val zone_load(arena *a, const char *name, zone *z);
bool zone_parse(slice file, zone *z); /* borrows `file`, which a NUL must follow */
zone_span zone_at(const zone *z, int64_t time_s);
