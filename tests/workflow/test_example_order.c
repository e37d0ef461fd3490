/* examples/order, with a crash and an eviction at every position. */
#include "tests/workflow/scratch.h"

#include <glob.h>

#define WITHOUT_MAIN
#include "examples/order/main.c" // NOLINT(bugprone-suspicious-include): its workflow is what is tested

static size_t files(const char *pattern)
{
    glob_t found = {0};
    glob(pattern, 0, NULL, &found);
    size_t count = found.gl_pathc;
    globfree(&found);
    return count;
}

static void empty_the_world(void *unused)
{
    (void)unused;
    scratch_remove("world");
}

static pawl_val charged_once_then_shipped_or_refunded(pawl_host *host, pawl_val report, void *unused)
{
    (void)host, (void)unused;
    bool shipped = strcmp(pawl_get_str(report, "status"), "completed") == 0;
    size_t charges = files("world/charge-*"), parcels = files("world/parcel-*"),
           refunds = files("world/refund-*");
    if (charges == 1 && parcels == shipped && refunds == !shipped)
        return NULL;
    return pawl_fail("world", "%zu charges, %zu parcels and %zu refunds", charges, parcels, refunds);
}

static pawl_val sweep_order(const char *order, const char *answers)
{
    const pawl_sweep_opts opts = {.test.answers = json(answers),
                                  .reset = empty_the_world,
                                  .check = charged_once_then_shipped_or_refunded};
    pawl_val swept = pawl_test_sweep(pawl_setup, "order", json(order), &opts);
    assert_ok(swept);
    return pawl_get(swept, "report");
}

static const char LARGE[] = "{'cents': 60000, 'items': ['lamp', 'desk']}";

static void an_order_is_charged_and_shipped_once(void **state)
{
    (void)state;
    assert_output(sweep_order("{'cents': 900, 'items': ['lamp']}", "[]"), "{'shipped': ['lamp']}");
    assert_output(sweep_order(LARGE, "[{'approve': 'large-order'}]"), "{'shipped': ['lamp', 'desk']}");
}

static void an_order_that_does_not_ship_is_refunded_once(void **state)
{
    (void)state;
    assert_error(sweep_order(LARGE, "[{'reject': 'large-order'}]"), "rejected");
    assert_error(sweep_order(LARGE, "[{'cancel': 'large-order'}]"), "cancelled");
    assert_error(sweep_order("{'cents': 900, 'items': ['lamp', 'centrifuge']}", "[]"), "restricted");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(an_order_is_charged_and_shipped_once),
        SCRATCH_TEST(an_order_that_does_not_ship_is_refunded_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
