/* The ages that pawl_gc takes, in virtual time. */
#include "tests/workflow/rig.h"

static pawl_val echo(pawl_ctx *c UNUSED, pawl_val input)
{
    return input;
}

static int64_t removed(pawl_host *host, const pawl_gc_opts *opts)
{
    return pawl_get_int(pawl_gc(host, opts), "runs");
}

static void it_keeps_thirty_days_unless_told_otherwise(void **state UNUSED)
{
    const int64_t day_ms = INT64_C(24) * 60 * 60 * 1000;
    pawl_host *host = host_for(echo, NULL);
    assert_status(run_main(host, NULL), "completed");
    assert_int_equal(removed(host, &(pawl_gc_opts){.older_than_ms = -1, .dry_run = true}), 1);
    assert_refused(pawl_gc(host, &(pawl_gc_opts){.older_than_ms = -2}), "invalid");
    pawl_test_advance(host, 29 * day_ms);
    assert_int_equal(removed(host, NULL), 0);
    assert_int_equal(removed(host, &(pawl_gc_opts){0}), 0);
    assert_int_equal(removed(host, &(pawl_gc_opts){.older_than_ms = day_ms, .dry_run = true}), 1);
    pawl_test_advance(host, 2 * day_ms);
    assert_int_equal(removed(host, NULL), 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(it_keeps_thirty_days_unless_told_otherwise),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
