#include "sdk/schedule/cron.h"

#include "sdk/schedule/calendar.h"
#include "sdk/value/text.h"

#include <strings.h>

#define BLANKS " \t\r\n"

enum { MINUTES, HOURS, DAYS, MONTHS, WEEKDAYS, FIELD_COUNT };
enum { EVERY_HOUR = (1 << 24) - 1, SHORT_NAME_LEN = 3, A_LEAP_YEAR = 2000 };

typedef struct {
    const char *what;
    int least, most;
    const char *names[12]; /* from `least` up */
} field;

static const field FIELDS[FIELD_COUNT] = {
    {"minute", 0, 59},
    {"hour", 0, 23},
    {"day of the month", 1, 31},
    {"month",
     1,
     12,
     {"january", "february", "march", "april", "may", "june", "july", "august", "september", "october",
      "november", "december"}},
    {"day of the week",
     0,
     7,
     {"sunday", "monday", "tuesday", "wednesday", "thursday", "friday", "saturday"}}};

static const char *const NICKNAMES[][2] = {
    {"@hourly", "0 * * * *"},  {"@daily", "0 0 * * *"},  {"@midnight", "0 0 * * *"}, {"@weekly", "0 0 * * 0"},
    {"@monthly", "0 0 1 * *"}, {"@yearly", "0 0 1 1 *"}, {"@annually", "0 0 1 1 *"}};

static bool has(uint64_t bits, int64_t number)
{
    return bits >> number & 1;
}

/* -1 if it is no number of one or two digits. */
static int parse_digits(slice text)
{
    int number = text.len == 1 || text.len == 2 ? 0 : -1;
    for (size_t i = 0; i < text.len && number >= 0; i++)
        number = text.data[i] >= '0' && text.data[i] <= '9' ? number * 10 + text.data[i] - '0' : -1;
    return number;
}

static int parse_value(const field *f, slice text)
{
    for (int i = 0; i < (int)COUNT_OF(f->names) && f->names[i]; i++)
        if (text.len >= SHORT_NAME_LEN && strncasecmp(text.data, f->names[i], text.len) == 0)
            return f->least + i;
    int number = parse_digits(text);
    return number >= f->least && number <= f->most ? number : -1;
}

/* N, FROM-TO or a star, each with /STEP or without. Returns its bits, or 0 if it is none of these. */
static uint64_t parse_item(const field *f, slice item)
{
    bool stepped = memchr(item.data, '/', item.len) != NULL;
    slice range = text_take_until(&item, '/');
    int step = stepped ? parse_digits(item) : 1, from = f->least, to = f->most;
    if (!slice_equal(range, slice_of("*"))) {
        bool spans = memchr(range.data, '-', range.len) != NULL;
        from = parse_value(f, text_take_until(&range, '-'));
        to = spans ? parse_value(f, range) : stepped ? f->most : from;
    }
    if (f == &FIELDS[WEEKDAYS] && to == 0 && from > 0)
        to = f->most; /* fri-sun */
    if (from < 0 || step < 1 || step > f->most - f->least + 1)
        return 0;
    uint64_t bits = 0;
    for (int number = from; number <= to; number += step)
        bits |= UINT64_C(1) << number;
    return bits;
}

static val parse_field(arena *a, const field *f, slice text, uint64_t *bits)
{
    for (bool more = true; more;) {
        more = memchr(text.data, ',', text.len) != NULL;
        slice item = text_take_until(&text, ',');
        uint64_t added = parse_item(f, item);
        if (added == 0)
            return val_fail(a, "invalid",
                            "%s is no %s; use %d to %d, a rising range such as 1-5, or a step such as */2",
                            text_quote(a, item), f->what, f->least, f->most);
        *bits |= added;
    }
    return NULL;
}

static bool names_a_date(const cron *c)
{
    for (int month = 1; month <= 12; month++) {
        int64_t length = calendar_days(A_LEAP_YEAR, month + 1, 1) - calendar_days(A_LEAP_YEAR, month, 1);
        if (has(c->months, month) && (c->either_day || c->days % (UINT64_C(2) << length) != 0))
            return true;
    }
    return false;
}

val cron_parse(arena *a, const char *text, cron *c)
{
    slice words[FIELD_COUNT];
    size_t count = 0;
    for (text += strspn(text, BLANKS); *text; text += strspn(text, BLANKS), count++) {
        size_t len = strcspn(text, BLANKS);
        if (count < FIELD_COUNT)
            words[count] = (slice){text, len};
        text += len;
    }
    for (size_t i = 0; count == 1 && i < COUNT_OF(NICKNAMES); i++)
        if (words->len == strlen(NICKNAMES[i][0]) &&
            strncasecmp(words->data, NICKNAMES[i][0], words->len) == 0)
            return cron_parse(a, NICKNAMES[i][1], c);
    if (count != FIELD_COUNT)
        return val_fail(a, "invalid",
                        "it needs 5 fields, not %zu: minute, hour, day of the month, month and day of the "
                        "week, such as \"30 8 * * mon-fri\"",
                        count);
    uint64_t bits[FIELD_COUNT] = {0};
    for (size_t i = 0; i < FIELD_COUNT; i++) {
        val failure = parse_field(a, &FIELDS[i], words[i], &bits[i]);
        if (failure)
            return failure;
    }
    *c = (cron){bits[MINUTES],
                bits[HOURS],
                bits[DAYS],
                bits[MONTHS],
                bits[WEEKDAYS] | has(bits[WEEKDAYS], 7),
                words[DAYS].data[0] != '*' && words[WEEKDAYS].data[0] != '*'};
    return names_a_date(c) ? NULL : val_fail(a, "invalid", "none of its months has such a day");
}

static bool fits_day(const cron *c, int64_t day)
{
    date d = calendar_date(day);
    bool in_month = has(c->days, d.day), in_week = has(c->weekdays, d.weekday);
    return has(c->months, d.month) && (c->either_day ? in_month || in_week : in_month && in_week);
}

/* The first reading of a clock, from `from_s` on, that fits. Any date falls on any weekday within 40 years.
 */
static int64_t next_reading(const cron *c, int64_t from_s)
{
    int64_t day = calendar_day_of(from_s);
    for (int64_t minute = (from_s - day * DAY_S + MINUTE_S - 1) / MINUTE_S;; day++, minute = 0) {
        if (!fits_day(c, day))
            continue;
        for (; minute < DAY_S / MINUTE_S; minute++)
            if (has(c->hours, minute / 60) && has(c->minutes, minute % 60))
                return day * DAY_S + minute * MINUTE_S;
    }
}

int64_t cron_next(const cron *c, const zone *z, int64_t after_s)
{
    for (int64_t time_s = after_s + 1;;) {
        zone_span span = zone_at(z, time_s);
        int64_t from_s = time_s + span.offset;
        if (c->hours != EVERY_HOUR && span.since > time_s - 2L * DAY_S) {
            int64_t left_off_s = span.since + zone_at(z, span.since - 1).offset; /* as the old clock read */
            if (time_s == span.since || left_off_s > from_s)
                from_s = left_off_s;
        }
        int64_t next_s = next_reading(c, from_s) - span.offset;
        if (next_s < span.until)
            return next_s > time_s ? next_s : time_s;
        time_s = span.until;
    }
}
