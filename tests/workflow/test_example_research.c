/* examples/research, with a crash and an eviction at every position. */
#include "tests/workflow/scratch.h"

#include <sys/stat.h>

#define WITHOUT_MAIN
#include "examples/research/main.c" // NOLINT(bugprone-suspicious-include): its workflow is what is tested

static pawl_val cost_at_most(pawl_host *host, pawl_val report, void *cents)
{
    (void)host;
    int64_t cost = pawl_get_int(report, "cost");
    return cost <= *(int64_t *)cents * MICRO_DOLLARS_A_CENT ? NULL
                                                            : pawl_fail("cost", "it cost %" PRId64, cost);
}

static pawl_val sweep_research(int64_t cents, const char *answers, int64_t most_cents)
{
    mkdir("notes", 0777);
    FILE *note = fopen("notes/one.txt", "w");
    assert_non_null(note);
    fputs("A pawl is a catch.\nA tooth has a slope.\n", note);
    fclose(note);
    const pawl_sweep_opts opts = {.test = {.answers = json(answers), .state = &most_cents},
                                  .check = cost_at_most};
    pawl_val swept =
        pawl_test_sweep(pawl_setup, "research",
                        pawl_object("topic", pawl_str("ratchets"), "cents", pawl_int(cents), NULL), &opts);
    assert_ok(swept);
    return pawl_get(swept, "report");
}

static void a_budget_that_is_raised_sees_the_research_through(void **state)
{
    (void)state;
    /* Eight requests, and at most the three that one crash can lose. */
    pawl_val report = sweep_research(4, "[{'approve': 'budget', 'always': true}]", 8 + 3);
    assert_int_equal(pawl_get_int(report, "cost"), 8 * MICRO_DOLLARS_A_CENT);
    assert_json(
        pawl_get(pawl_get(report, "output"), "findings"),
        "[{'question': 'What is a pawl?', 'answer': 'A pawl is a catch.'},"
        " {'question': 'What is a tooth?', 'answer': 'A tooth has a slope.'},"
        " {'question': 'What is backlash?', 'answer': 'No note in ./notes mentions \\'backlash\\'.'}]");
    assert_true(pawl_has(pawl_get(report, "output"), "summary"));
}

static void a_budget_that_is_refused_gives_the_draft_and_is_never_passed(void **state)
{
    (void)state;
    assert_output(sweep_research(4, "[{'reject': 'budget'}]", 4),
                  "{'questions': ['What is a pawl?', 'What is a tooth?', 'What is backlash?']}");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(a_budget_that_is_raised_sees_the_research_through),
        SCRATCH_TEST(a_budget_that_is_refused_gives_the_draft_and_is_never_passed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
