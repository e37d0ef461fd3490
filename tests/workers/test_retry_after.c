#include "journal/base/limits.h"
#include "tests/workers/harness.h"
#include "workers/http/retry_after.h"

static const int64_t NOON_MS = 1767268800000; /* 1 January 2026 */

static void seconds_keep_their_fraction(void **state)
{
    (void)state;
    assert_int_equal(retry_after_ms(NULL, "30", NULL, NOON_MS), 30000);
    assert_int_equal(retry_after_ms(NULL, "1.1", NULL, NOON_MS), 1100);
    assert_int_equal(retry_after_ms(NULL, "0.0001", NULL, NOON_MS), 1);
}

static void milliseconds_come_first_if_they_make_sense(void **state)
{
    (void)state;
    assert_int_equal(retry_after_ms("250", "30", NULL, NOON_MS), 250);
    assert_int_equal(retry_after_ms("soon", "30", NULL, NOON_MS), 30000);
}

static void a_date_counts_from_the_servers_clock_if_it_is_given(void **state)
{
    (void)state;
    const char *then = "Thu, 01 Jan 2026 12:00:30 GMT";
    assert_int_equal(retry_after_ms(NULL, then, NULL, NOON_MS), 30000);
    assert_int_equal(retry_after_ms(NULL, then, "Thu, 01 Jan 2026 12:00:20 GMT", NOON_MS), 10000);
}

static void nonsense_and_the_past_ask_for_no_wait(void **state)
{
    (void)state;
    const char *const values[] = {NULL, "", "0", "-5", "soon", "nan", "Thu, 01 Jan 2026 11:00:00 GMT"};
    for (size_t i = 0; i < COUNT_OF(values); i++)
        assert_int_equal(retry_after_ms(NULL, values[i], NULL, NOON_MS), 0);
}

static void an_endless_wait_is_capped(void **state)
{
    (void)state;
    assert_int_equal(retry_after_ms(NULL, text("9%0400d", 0), NULL, NOON_MS), LIMIT_RETRY_AFTER_MS);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(seconds_keep_their_fraction),
        TEST(milliseconds_come_first_if_they_make_sense),
        TEST(a_date_counts_from_the_servers_clock_if_it_is_given),
        TEST(nonsense_and_the_past_ask_for_no_wait),
        TEST(an_endless_wait_is_capped),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
