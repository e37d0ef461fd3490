#include "sdk/schedule/zone.h"

#include "journal/base/limits.h"
#include "sdk/schedule/calendar.h"
#include "sdk/value/text.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdlib.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"

enum { HEADER_BYTES = 44, COUNTS_AT = 20, TYPE_BYTES = 6, LONGEST_OFFSET_S = 26 * HOUR_S };
enum { UT_FLAGS, STANDARD_FLAGS, LEAPS, TIMES, TYPES, NAME_BYTES, COUNT_KINDS };

static int64_t big_endian(const unsigned char *bytes, size_t len)
{
    uint64_t bits = bytes[0] & 0x80 ? UINT64_MAX : 0;
    for (size_t i = 0; i < len; i++)
        bits = bits << 8 | bytes[i];
    return (int64_t)bits;
}

/* The length of the header and its block; 0 if they are not all there. */
static size_t measure_block(slice file, size_t time_bytes, size_t counts[COUNT_KINDS])
{
    if (file.len < HEADER_BYTES || memcmp(file.data, "TZif", 4) != 0)
        return 0;
    for (size_t i = 0; i < COUNT_KINDS; i++) {
        counts[i] = (size_t)big_endian((const unsigned char *)file.data + COUNTS_AT + 4 * i, 4);
        if (counts[i] > file.len)
            return 0;
    }
    size_t len = HEADER_BYTES + counts[TIMES] * (time_bytes + 1) + counts[TYPES] * TYPE_BYTES +
                 counts[NAME_BYTES] + counts[LEAPS] * (time_bytes + 4) + counts[STANDARD_FLAGS] +
                 counts[UT_FLAGS];
    return len <= file.len ? len : 0;
}

static bool take(const char **text, char wanted)
{
    bool found = **text == wanted;
    *text += found;
    return found;
}

static bool take_number(const char **text, int64_t least, int64_t most, int64_t *number)
{
    const char *start = *text;
    for (*number = 0; **text >= '0' && **text <= '9' && *number <= most; ++*text)
        *number = *number * 10 + **text - '0';
    return *text > start && *number >= least && *number <= most;
}

static bool take_name(const char **text)
{
    bool quoted = take(text, '<');
    size_t len = strspn(*text, quoted ? LETTERS "0123456789+-" : LETTERS);
    *text += len;
    return len > 0 && (!quoted || take(text, '>'));
}

static bool take_time(const char **text, int64_t most_hours, int64_t *time_s)
{
    int64_t sign = !take(text, '+') && take(text, '-') ? -1 : 1, hours = 0, minutes = 0, seconds = 0;
    bool good = take_number(text, 0, most_hours, &hours) &&
                (!take(text, ':') || take_number(text, 0, 59, &minutes)) &&
                (!take(text, ':') || take_number(text, 0, 59, &seconds));
    *time_s = sign * (hours * HOUR_S + minutes * MINUTE_S + seconds);
    return good;
}

/* POSIX also has days of the year, but no zone's present rule uses them. */
static bool take_change(const char **text, zone_change *change)
{
    change->time_s = 2L * HOUR_S;
    return take(text, ',') && take(text, 'M') && take_number(text, 1, 12, &change->month) &&
           take(text, '.') && take_number(text, 1, 5, &change->week) && take(text, '.') &&
           take_number(text, 0, 6, &change->weekday) &&
           (!take(text, '/') || take_time(text, 167, &change->time_s));
}

/* Such as EST5EDT,M3.2.0,M11.1.0 between two line breaks. It counts offsets westwards. */
static bool parse_rule(const char *text, zone *z)
{
    int64_t west_s = 0;
    if (!take(&text, '\n'))
        return false;
    z->has_rule = *text != '\n';
    if (z->has_rule && !(take_name(&text) && take_time(&text, 24, &west_s)))
        return false;
    z->standard_s = -west_s;
    z->has_summer = *text != '\n';
    if (!z->has_summer)
        return true;
    west_s -= HOUR_S;
    bool good = take_name(&text) && (*text == ',' || take_time(&text, 24, &west_s));
    z->summer_s = -west_s;
    return good && take_change(&text, &z->start) && take_change(&text, &z->end) && *text == '\n';
}

static int64_t time_at(const zone *z, size_t index)
{
    return big_endian(z->times + 8 * index, 8);
}

static int64_t offset_of(const zone *z, size_t type)
{
    return z->types ? big_endian(z->types + TYPE_BYTES * type, 4) : 0;
}

bool zone_parse(slice file, zone *z)
{
    size_t counts[COUNT_KINDS];
    size_t old = measure_block(file, 4, counts); /* the same again, for 32-bit readers */
    size_t len = old ? measure_block((slice){file.data + old, file.len - old}, 8, counts) : 0;
    if (len == 0 || counts[TYPES] == 0 || counts[LEAPS] > 0)
        return false;
    const unsigned char *times = (const unsigned char *)file.data + old + HEADER_BYTES;
    *z = (zone){times, times + 8 * counts[TIMES], times + 9 * counts[TIMES], counts[TIMES]};
    for (size_t i = 0; i < z->count; i++)
        if (z->kinds[i] >= counts[TYPES] || (i > 0 && time_at(z, i) <= time_at(z, i - 1)))
            return false;
    for (size_t i = 0; i < counts[TYPES]; i++)
        if (llabs(offset_of(z, i)) > LONGEST_OFFSET_S)
            return false;
    return parse_rule(file.data + old + len, z);
}

/* Its data is NULL if it cannot be read. */
static slice read_file(arena *a, const char *path)
{
    int fd = path ? open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK) : -1;
    if (fd < 0)
        return (slice){0};
    struct stat about;
    bool fits = fstat(fd, &about) == 0 && S_ISREG(about.st_mode) && about.st_size <= LIMIT_ZONE_BYTES;
    char *bytes = fits ? arena_array(a, (size_t)about.st_size + 1, 1) : NULL;
    bool whole = bytes && read(fd, bytes, (size_t)about.st_size) == about.st_size;
    close(fd);
    return whole ? (slice){bytes, (size_t)about.st_size} : (slice){0};
}

static const char *find_in_any_case(arena *a, const char *path, slice name)
{
    while (path && name.len > 0) {
        slice part = text_take_until(&name, '/');
        DIR *folder = opendir(path);
        if (!folder)
            return NULL;
        const struct dirent *item = readdir(folder);
        while (item && (strncasecmp(item->d_name, part.data, part.len) != 0 || item->d_name[part.len]))
            item = readdir(folder);
        path = item ? arena_printf(a, "%s/%s", path, item->d_name) : NULL;
        closedir(folder);
    }
    return path;
}

val zone_load(arena *a, const char *name, zone *z)
{
    *z = (zone){0};
    if (!name || strcasecmp(name, "UTC") == 0)
        return NULL;
    const char *folder = getenv("TZDIR");
    folder = folder && *folder ? folder : "/usr/share/zoneinfo";
    slice file = {0};
    /* With no dot, a name cannot climb out of the folder. */
    if (name[strspn(name, LETTERS "0123456789/_+-")] == '\0') {
        file = read_file(a, arena_printf(a, "%s/%s", folder, name));
        file = file.data ? file : read_file(a, find_in_any_case(a, folder, slice_of(name)));
    }
    if (a->failed)
        return val_out_of_memory();
    if (!file.data && access(folder, F_OK) != 0)
        return val_fail(a, "invalid", "time zones are read from %s, which is missing; install tzdata",
                        folder);
    if (!file.data)
        return val_fail(a, "invalid", "there is no time zone %s; use a name such as America/New_York",
                        text_quote(a, slice_of(name)));
    if (!zone_parse(file, z))
        return val_fail(a, "invalid", "%s/%s is damaged, counts leap seconds, or is no time zone", folder,
                        name);
    return NULL;
}

static int64_t local_time_of(const zone_change *change, int year)
{
    int64_t first = calendar_days(year, (int)change->month, 1);
    int64_t day = first + (change->weekday - calendar_date(first).weekday + 7) % 7 + 7 * (change->week - 1);
    if (day >= calendar_days(year, (int)change->month + 1, 1))
        day -= 7;
    return day * DAY_S + change->time_s;
}

static void narrow(zone_span *span, int64_t time_s, int64_t change_s, int64_t offset)
{
    if (change_s <= time_s && change_s >= span->since)
        *span = (zone_span){change_s, span->until, offset};
    else if (change_s > time_s && change_s < span->until)
        span->until = change_s;
}

zone_span zone_at(const zone *z, int64_t time_s)
{
    size_t passed = 0;
    for (size_t end = z->count; passed < end;) {
        size_t middle = (passed + end) / 2;
        if (time_at(z, middle) <= time_s)
            passed = middle + 1;
        else
            end = middle;
    }
    zone_span span = {passed > 0 ? time_at(z, passed - 1) : INT64_MIN,
                      passed < z->count ? time_at(z, passed) : INT64_MAX,
                      offset_of(z, passed > 0 ? z->kinds[passed - 1] : 0)};
    if (z->count == 0 && z->has_rule)
        span.offset = z->standard_s;
    if (passed < z->count || !z->has_summer)
        return span;
    int this_year = calendar_date(calendar_day_of(time_s)).year;
    for (int year = this_year - 1; year <= this_year + 1; year++) {
        narrow(&span, time_s, local_time_of(&z->start, year) - z->standard_s, z->summer_s);
        narrow(&span, time_s, local_time_of(&z->end, year) - z->summer_s, z->standard_s);
    }
    return span;
}
