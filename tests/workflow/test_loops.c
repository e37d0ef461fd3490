/* pawl_loop: what passes from one iteration to the next, however many a resume skips. */
#include "tests/workflow/past.h"

static pawl_val iterate(pawl_ctx *c, pawl_val n)
{
    int64_t i = pawl_as_int(n);
    if (i == 4)
        return pawl_halt(c, pawl_get(pawl_current(), "cost"));
    pawl_step(c, i == 1 ? &WRITE_UNDOABLE : &WRITE, n);
    pawl_spend(c, 10, 0);
    return pawl_equal(n, pawl_local(c, "fail at")) ? pawl_fail("broken", "at %" PRId64, i) : pawl_int(i + 1);
}

static pawl_val loop_then_ask(pawl_ctx *c, pawl_val fail_at)
{
    pawl_set_local(c, "fail at", fail_at);
    pawl_val cost = pawl_loop(c, "count", iterate, pawl_int(0));
    return pawl_approve(c, "keep", cost, NULL);
}

static void a_loop_passes_on_its_state_and_its_cost_until_it_halts(void **state)
{
    (void)state;
    assert_output(sweep(loop_then_ask, "[{'approve': 'keep'}]", "0 1 2 3 "), "40");
}

static void an_early_iterations_step_is_undone_by_a_failure_in_or_after_the_loop(void **state)
{
    (void)state;
    assert_error(sweep_with(setup_for(loop_then_ask), pawl_int(3), "0 1 2 3 -1 ", NULL), "broken");
    assert_error(sweep(loop_then_ask, "[{'reject': 'keep'}]", "0 1 2 3 -1 "), "rejected");
}

static pawl_val tick(pawl_ctx *c, pawl_val n)
{
    pawl_sleep(c, 60000);
    return pawl_int(pawl_as_int(n) + 1);
}

static pawl_val for_ever(pawl_ctx *c, pawl_val input)
{
    return pawl_loop(c, "ticks", tick, input);
}

static void a_cancel_ends_a_loop_that_never_halts(void **state)
{
    (void)state;
    assert_status(sweep_with(setup_for(for_ever), pawl_int(0), "",
                             &(pawl_sweep_opts){.test.answers = json("[{'cancel': 'sleep'}]")}),
                  "cancelled");
}

/* Its state is large enough that the run is summarised every few iterations. */
static pawl_val carry_bulk(pawl_ctx *c, pawl_val carried)
{
    int64_t n = pawl_get_int(carried, "n");
    pawl_step(c, n == 0 ? &WRITE_UNDOABLE : &WRITE, pawl_int(n));
    if (n == 9)
        return pawl_fail("enough", "%zu bytes", pawl_len(pawl_get(carried, "bulk")));
    return pawl_object("n", pawl_int(n + 1), "bulk", n == 0 ? NULL : pawl_strf("%*s", 12000, ""), NULL);
}

static pawl_val bulky_loop(pawl_ctx *c, pawl_val input)
{
    (void)input;
    return pawl_loop(c, "bulk", carry_bulk, json("{'n': 0}"));
}

static void a_loop_resumes_from_its_summaries_and_keeps_its_whole_history(void **state)
{
    (void)state;
    assert_error(sweep(bulky_loop, NULL, "0 1 2 3 4 5 6 7 8 9 -0 "), "enough");
    pawl_host *host = host_for(bulky_loop, NULL);
    run_main(host, NULL);
    assert_int_equal(pawl_len(past_calls(host, "r", "iteration")), 10);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(a_loop_passes_on_its_state_and_its_cost_until_it_halts),
        RIG_TEST(an_early_iterations_step_is_undone_by_a_failure_in_or_after_the_loop),
        RIG_TEST(a_cancel_ends_a_loop_that_never_halts),
        RIG_TEST(a_loop_resumes_from_its_summaries_and_keeps_its_whole_history),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
