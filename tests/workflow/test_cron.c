/* Cron expressions and time zones. libc, which this test may point at a zone, is the second opinion. */
#include "sdk/schedule/calendar.h"
#include "sdk/schedule/cron.h"
#include "tests/unit/unit.h"

#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static const char *const ZONES[] = {"America/New_York", "Europe/Dublin",    "Australia/Lord_Howe",
                                    "America/Nuuk",     "America/Santiago", "Africa/Casablanca",
                                    "Pacific/Apia",     "Asia/Kathmandu",   "Asia/Jerusalem",
                                    "Antarctica/Troll", "Etc/GMT+5",        "Pacific/Chatham"};

static arena memory;

static int free_memory(void **state)
{
    (void)state;
    arena_free(&memory);
    return 0;
}

static zone zone_named(const char *name)
{
    zone z;
    assert_string_equal(val_failure_message(zone_load(&memory, name, &z)), "");
    return z;
}

static struct tm local(int64_t time_s)
{
    struct tm reading;
    localtime_r(&(time_t){time_s}, &reading);
    return reading;
}

static void use_in_libc(const char *name)
{
    setenv("TZ", name, 1);
    tzset();
}

/* The first `count` times after the start of this day, in UTC. */
static const char *times_of(const char *expression, const char *zone_name, date from, int count)
{
    cron c;
    zone z = zone_named(zone_name);
    assert_string_equal(val_failure_message(cron_parse(&memory, expression, &c)), "");
    const char *all = "";
    for (time_t time_s = calendar_days(from.year, from.month, from.day) * DAY_S; count > 0; count--) {
        char text[32];
        struct tm reading;
        time_s = cron_next(&c, &z, time_s);
        strftime(text, sizeof text, "%F %R", gmtime_r(&time_s, &reading));
        all = arena_printf(&memory, "%s%s%s", all, *all ? ", " : "", text);
    }
    return all;
}

static void expressions_name_the_times_that_cron_gives_them(void **state)
{
    (void)state;
    static const char *const CASES[][2] = {
        {"*/20 9 * * *", "2026-01-01 09:00, 2026-01-01 09:20, 2026-01-01 09:40"},
        {" 5/30\t08-09  * * * \n", "2026-01-01 08:05, 2026-01-01 08:35, 2026-01-01 09:05"},
        {"0 8 * * MON-Tuesday", "2026-01-05 08:00, 2026-01-06 08:00, 2026-01-12 08:00"},
        {"0 8 * * sat-sun", "2026-01-03 08:00, 2026-01-04 08:00, 2026-01-10 08:00"},
        {"0 8 * * 7", "2026-01-04 08:00, 2026-01-11 08:00, 2026-01-18 08:00"},
        {"0 0 31 * *", "2026-01-31 00:00, 2026-03-31 00:00, 2026-05-31 00:00"},
        {"0 0 29 feb *", "2028-02-29 00:00, 2032-02-29 00:00, 2036-02-29 00:00"},
        {"0 0 13 * fri", "2026-01-02 00:00, 2026-01-09 00:00, 2026-01-13 00:00"},
        {"0 0 */2 * fri", "2026-01-09 00:00, 2026-01-23 00:00, 2026-02-13 00:00"},
        {"0 0 1 1-12/6,dec *", "2026-07-01 00:00, 2026-12-01 00:00, 2027-01-01 00:00"},
        {"@Weekly", "2026-01-04 00:00, 2026-01-11 00:00, 2026-01-18 00:00"}};
    for (size_t i = 0; i < COUNT_OF(CASES); i++)
        assert_string_equal(times_of(CASES[i][0], NULL, (date){2026, 1, 1}, 3), CASES[i][1]);
}

static void expressions_that_are_unclear_or_never_come_are_refused(void **state)
{
    (void)state;
    static const char *const BAD[] = {"",
                                      "* * * *",
                                      "0 0 8 * * *",
                                      "60 * * * *",
                                      "* * 0 * *",
                                      "* * * 13 *",
                                      "* * * * 8",
                                      "5-1 * * * *",
                                      "1- * * * *",
                                      "*/0 * * * *",
                                      "*/90 * * * *",
                                      "*/ * * * *",
                                      "1,,2 * * * *",
                                      "1, * * * *",
                                      "0 0 L * *",
                                      "0 0 * * mo",
                                      "0 0 30 feb *",
                                      "0 0 31 4,6 *",
                                      "@reboot",
                                      "1-2-3 * * * *",
                                      "-1 * * * *"};
    cron c;
    for (size_t i = 0; i < COUNT_OF(BAD); i++)
        if (!val_failed_as(cron_parse(&memory, BAD[i], &c), "invalid"))
            fail_msg("\"%s\" was taken", BAD[i]);
}

static void offsets_agree_with_libc_until_long_after_the_tables_end(void **state)
{
    (void)state;
    for (size_t i = 0; i < COUNT_OF(ZONES); i++) {
        zone z = zone_named(ZONES[i]);
        use_in_libc(ZONES[i]);
        for (int64_t time_s = 0; time_s < calendar_days(2110, 1, 1) * DAY_S;) {
            zone_span span = zone_at(&z, time_s);
            int64_t until_s = span.until < time_s + 20L * DAY_S ? span.until : time_s + 20L * DAY_S;
            assert_int_equal(span.offset, local(time_s).tm_gmtoff);
            assert_int_equal(span.offset, local(until_s - 1).tm_gmtoff);
            time_s = until_s;
        }
    }
}

static void every_time_of_day_comes_once_a_day_in_any_zone(void **state)
{
    (void)state;
    for (size_t i = 0; i < COUNT_OF(ZONES) * 10; i++) {
        const int64_t first_s = calendar_days(i % 2 ? 2026 : 2095, 1, 10) * DAY_S;
        int hour = (int)(i / 2 % 5 + 23) % 24;
        cron c;
        zone z = zone_named(ZONES[i / 10]);
        use_in_libc(ZONES[i / 10]);
        assert_null(cron_parse(&memory, arena_printf(&memory, "15 %d * * *", hour), &c));
        int64_t time_s = cron_next(&c, &z, first_s);
        for (int64_t wanted_s = time_s + local(time_s).tm_gmtoff, day = 0; day < 366;
             day++, wanted_s += DAY_S) {
            assert_true(time_s + local(time_s).tm_gmtoff >= wanted_s);
            assert_true(time_s - 1 + local(time_s - 1).tm_gmtoff < wanted_s);
            time_s = cron_next(&c, &z, time_s);
        }
    }
}

static void an_expression_for_every_hour_follows_real_time(void **state)
{
    (void)state;
    assert_string_equal(
        strstr(times_of("30 * * * *", "America/New_York", (date){2026, 11, 1}, 8), "2026-11-01 05"),
        "2026-11-01 05:30, 2026-11-01 06:30, 2026-11-01 07:30");
    assert_string_equal(
        strstr(times_of("30 * * * *", "America/New_York", (date){2026, 3, 8}, 8), "2026-03-08 06"),
        "2026-03-08 06:30, 2026-03-08 07:30");
}

static void a_zone_is_found_in_any_letter_case_and_only_in_its_folder(void **state)
{
    (void)state;
    zone z = zone_named("asia/KATHMANDU");
    assert_int_equal(zone_at(&z, calendar_days(2026, 1, 1) * DAY_S).offset, 5 * HOUR_S + 45 * MINUTE_S);
    static const char *const BAD[] = {"",        "America", "New York", "../zoneinfo/UTC", "leapseconds",
                                      "Asia/Tok"};
    for (size_t i = 0; i < COUNT_OF(BAD); i++)
        assert_string_equal(val_failure_code(zone_load(&memory, BAD[i], &z)), "invalid");
}

static void a_damaged_zone_file_is_refused_or_harmless(void **state)
{
    (void)state;
    static char whole[8192];
    FILE *file = fopen("/usr/share/zoneinfo/America/New_York", "rb");
    assert_non_null(file);
    size_t len = fread(whole, 1, sizeof whole, file);
    fclose(file);
    cron c;
    zone z;
    assert_null(cron_parse(&memory, "30 2 * * *", &c));
    for (size_t i = 0; i < len; i++) {
        arena a = {0};
        char *copy = arena_copy(&a, whole, len);
        assert_false(zone_parse((slice){arena_copy(&a, whole, i), i}, &z));
        copy[i] ^= 0x45;
        int64_t from_s = calendar_days(i % 2 ? 2026 : 2050, 3, 1) * DAY_S;
        if (zone_parse((slice){copy, len}, &z))
            assert_in_range(cron_next(&c, &z, from_s), from_s + 1, from_s + 3L * DAY_S);
        arena_free(&a);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(expressions_name_the_times_that_cron_gives_them),
        cmocka_unit_test(expressions_that_are_unclear_or_never_come_are_refused),
        cmocka_unit_test(offsets_agree_with_libc_until_long_after_the_tables_end),
        cmocka_unit_test(every_time_of_day_comes_once_a_day_in_any_zone),
        cmocka_unit_test(an_expression_for_every_hour_follows_real_time),
        cmocka_unit_test(a_zone_is_found_in_any_letter_case_and_only_in_its_folder),
        cmocka_unit_test(a_damaged_zone_file_is_refused_or_harmless),
    };
    return cmocka_run_group_tests(tests, NULL, free_memory);
}
