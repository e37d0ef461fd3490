/* Budgets: what counts against them, who hears a trip, and what its answer does. */
#include "tests/workflow/past.h"

#include <string.h>

static pawl_budget_opts limits; /* of "job" */
static pawl_fn job;

static pawl_val under_budget(pawl_ctx *c, pawl_val input)
{
    return pawl_budget(c, "job", job, input, &limits);
}

static pawl_fn budgeted(pawl_fn fn, pawl_budget_opts with)
{
    job = fn;
    limits = with;
    return under_budget;
}

/* It costs 40 micro-dollars and 4 tokens, and takes 4 seconds. */
static pawl_val work(pawl_io *io, pawl_val input)
{
    pawl_bill(io, 40, 4);
    pawl_test_elapse(io, 4000);
    return WRITE.fn(io, input);
}

static const pawl_step_def WORK = {.name = "work", .fn = work};

static pawl_val four_steps(pawl_ctx *c, pawl_val input)
{
    (void)input;
    for (int i = 1; i <= 4; i++)
        pawl_step(c, &WORK, pawl_int(i));
    return pawl_str("all");
}

static pawl_val trip_of(pawl_val report)
{
    assert_status(report, "waiting");
    pawl_val waits = pawl_get(report, "waiting");
    for (size_t i = 0; i < pawl_len(waits); i++)
        if (strcmp(pawl_get_str(pawl_at(waits, i), "kind"), "approval") == 0)
            return pawl_get(pawl_at(waits, i), "payload");
    fail_msg("no request: %s", pawl_json(report));
    return NULL;
}

static void a_reached_limit_asks_before_the_next_step(void **state)
{
    (void)state;
    assert_json(trip_of(sweep(budgeted(four_steps, (pawl_budget_opts){.cost = 100}), NULL, "1 2 3 ")),
                "{'budget': 'job', 'what': 'cost', 'limit': 100, 'spent': 120, 'need': 0, 'add': 100}");
    assert_json(trip_of(sweep(budgeted(four_steps, (pawl_budget_opts){.tokens = 8}), NULL, "1 2 ")),
                "{'budget': 'job', 'what': 'tokens', 'limit': 8, 'spent': 8, 'need': 0, 'add': 8}");
}

static void approving_adds_to_the_limit_and_continues(void **state)
{
    (void)state;
    pawl_fn fn = budgeted(four_steps, (pawl_budget_opts){.cost = 80});
    pawl_val report = sweep(fn, "[{'approve': 'budget'}]", "1 2 3 4 ");
    assert_output(report, "'all'");
    assert_int_equal(pawl_get_int(report, "cost"), 160);
    assert_int_equal(pawl_get_int(report, "tokens"), 16);
    assert_int_equal(
        pawl_get_int(trip_of(sweep(fn, "[{'approve': 'budget', 'value': 5}]", "1 2 3 ")), "limit"), 85);
    assert_output(
        sweep(fn, "[{'approve': 'budget', 'value': 5}, {'approve': 'budget', 'value': {'add': 36}}]", NULL),
        "'all'");
}

static void an_amount_that_adds_nothing_is_refused(void **state)
{
    (void)state;
    pawl_host *host = host_for(budgeted(four_steps, (pawl_budget_opts){.cost = 80}), NULL);
    run_main(host, NULL);
    const char *id = pawl_get_str(sole_request(host, "r"), "id");
    pawl_val bad = json("[0, -5, 0.5, 'more', {}]");
    for (size_t i = 0; i < pawl_len(bad); i++)
        assert_refused(pawl_decide(host, id, PAWL_APPROVE, &(pawl_command_opts){.value = pawl_at(bad, i)}),
                       "invalid");
}

static pawl_val undoable_then_four(pawl_ctx *c, pawl_val input)
{
    pawl_step(c, &WRITE_UNDOABLE, pawl_str("hold"));
    return four_steps(c, input);
}

static void rejecting_undoes_the_scope_and_fails_with_the_trip(void **state)
{
    (void)state;
    pawl_val report = sweep(budgeted(undoable_then_four, (pawl_budget_opts){.cost = 40}),
                            "[{'reject': 'budget'}]", "hold 1 -hold ");
    assert_error(report, "budget");
    assert_json(pawl_get(pawl_get(pawl_get(report, "error"), "data"), "what"), "'cost'");
}

static pawl_val drafts_as_it_goes(pawl_ctx *c, pawl_val input)
{
    for (int i = 1; i <= 4; i++)
        pawl_draft(c, pawl_step(c, &WORK, pawl_int(i)));
    return input;
}

static void rejecting_returns_the_last_draft(void **state)
{
    (void)state;
    assert_output(
        sweep(budgeted(drafts_as_it_goes, (pawl_budget_opts){.cost = 80}), "[{'reject': 'budget'}]", "1 2 "),
        "2");
}

static void a_cancel_at_a_trip_is_a_cancel_even_with_a_draft(void **state)
{
    (void)state;
    assert_status(
        sweep(budgeted(drafts_as_it_goes, (pawl_budget_opts){.cost = 80}), "[{'cancel': 'budget'}]", "1 2 "),
        "cancelled");
}

static pawl_val clean_up(pawl_ctx *c, pawl_val input)
{
    (void)input;
    return pawl_step(c, &WORK, pawl_str("clean"));
}

static pawl_val four_then_clean_up(pawl_ctx *c, pawl_val input)
{
    four_steps(c, input);
    return pawl_scope(c, "clean up", clean_up, NULL, &(pawl_scope_opts){.always = true});
}

static void cleaning_up_is_charged_and_not_held_back(void **state)
{
    (void)state;
    pawl_val report = sweep(budgeted(four_then_clean_up, (pawl_budget_opts){.cost = 40}),
                            "[{'reject': 'budget'}]", "1 clean ");
    assert_error(report, "budget");
    assert_int_equal(pawl_get_int(report, "cost"), 80);
}

static pawl_val spends(pawl_ctx *c, pawl_val input)
{
    (void)input;
    pawl_spend(c, 100, 1);
    pawl_spend(c, 50, 2);
    return pawl_get(pawl_current(), "cost");
}

static void a_workflows_own_spending_counts_once(void **state)
{
    (void)state;
    assert_output(sweep(spends, NULL, ""), "150");
    pawl_fn fn = budgeted(spends, (pawl_budget_opts){.cost = 100});
    assert_int_equal(pawl_get_int(trip_of(sweep(fn, NULL, "")), "spent"), 150);
    pawl_val report = sweep(fn, "[{'approve': 'budget'}]", "");
    assert_output(report, "150");
    assert_int_equal(pawl_get_int(report, "cost"), 150);
    assert_int_equal(pawl_get_int(report, "tokens"), 3);
}

static pawl_val works_and_waits(pawl_ctx *c, pawl_val input)
{
    pawl_fork(c, "together", clean_up, json("[1, 2, 3]"), NULL);
    pawl_sleep(c, 3600000);
    pawl_approve(c, "go on", input, NULL);
    return pawl_step(c, &WORK, input);
}

static void time_counts_only_while_work_is_under_way(void **state)
{
    (void)state;
    pawl_fn fn = budgeted(works_and_waits, (pawl_budget_opts){.time_ms = 8001});
    assert_status(sweep(fn, "[{'approve': 'go on'}]", NULL), "completed");
    pawl_host *host = host_for(budgeted(four_steps, (pawl_budget_opts){.time_ms = 10000}), NULL);
    ledger_reset(NULL);
    assert_json(
        trip_of(run_main(host, NULL)),
        "{'budget': 'job', 'what': 'time_ms', 'limit': 10000, 'spent': 10000, 'need': 0, 'add': 10000}");
    assert_ok(pawl_test_crash(host, 3600000, NULL));
    assert_string_equal(ledger(), "1 2 3 ");
    assert_output(decide_sole(host, "r", true, NULL), "'all'");
    assert_error(sweep(under_budget, "[{'reject': 'budget'}]", "1 2 3 "), "budget");
}

static pawl_val asks(pawl_ctx *c, pawl_val input)
{
    return pawl_llm(c, "ask", &(pawl_llm_opts){.prompt = "Go.", .input = input});
}

static void a_late_grant_of_time_does_not_let_a_call_run_on_for_ever(void **state)
{
    (void)state;
    pawl_host *host = host_for(budgeted(asks, (pawl_budget_opts){.time_ms = 1000}),
                               &(pawl_test_opts){json("{'rules': [{'say': 'late', 'delay': '1h'}]}")});
    int64_t start_ms = pawl_test_now(host);
    assert_ok(pawl_start(host, "main", NULL, &(pawl_start_opts){.id = "r"}));
    pawl_test_advance(host, 5000);
    assert_ok(pawl_decide(host, pawl_get_str(sole_request(host, "r"), "id"), PAWL_APPROVE, NULL));
    pawl_test_advance(host, 0);
    assert_int_equal(pawl_get_int(pawl_get(sole_request(host, "r"), "payload"), "spent"), 5000);
    assert_error(decide_sole(host, "r", false, NULL), "budget");
    assert_int_equal(pawl_test_now(host), start_ms + 5000);
}

static void a_request_that_is_no_longer_needed_is_withdrawn(void **state)
{
    (void)state;
    pawl_host *host = host_for(budgeted(clean_up, (pawl_budget_opts){.time_ms = 1000}), NULL);
    assert_output(run_main(host, NULL), "'clean'");
    assert_json(each_member(past_calls(host, "r", "approval"), "state"), "['cancelled']");
    assert_int_equal(pawl_len(pawl_requests(host, NULL)), 0);
}

static pawl_val hear(pawl_ctx *c, pawl_val raised)
{
    pawl_val trip = pawl_get(raised, "payload");
    pawl_step(c, &WRITE,
              pawl_strf("%s:%s@%" PRId64, pawl_as_str(pawl_local(c, "who")), pawl_get_str(trip, "budget"),
                        pawl_get_int(trip, "spent")));
    return pawl_vote(PAWL_APPROVE, NULL);
}

static void listen_as(pawl_ctx *c, const char *who)
{
    pawl_set_local(c, "who", pawl_str(who));
    pawl_use_approver(c, who, hear);
}

static pawl_val innermost(pawl_ctx *c, pawl_val input)
{
    listen_as(c, "in");
    return four_steps(c, input);
}

static pawl_val between(pawl_ctx *c, pawl_val input)
{
    listen_as(c, "mid");
    return pawl_budget(c, "inner", innermost, input, &(pawl_budget_opts){.tokens = 8});
}

static pawl_val outermost(pawl_ctx *c, pawl_val input)
{
    listen_as(c, "out");
    return pawl_budget(c, "outer", between, input, &(pawl_budget_opts){.cost = 120});
}

static void only_approvers_outside_a_budget_hear_its_trip(void **state)
{
    (void)state;
    assert_output(sweep(outermost, NULL, "1 2 mid:inner@8 out:inner@8 3 out:outer@120 4 "), "'all'");
}

static pawl_val roomy_inside(pawl_ctx *c, pawl_val input)
{
    pawl_draft(c, pawl_str("outer draft"));
    return pawl_budget(c, "roomy", drafts_as_it_goes, input, &(pawl_budget_opts){.cost = 1000000});
}

static void an_inner_budget_cannot_outspend_the_outer_or_give_it_a_draft(void **state)
{
    (void)state;
    assert_output(
        sweep(budgeted(roomy_inside, (pawl_budget_opts){.cost = 80}), "[{'reject': 'budget'}]", "1 2 "),
        "'outer draft'");
}

static pawl_val start_over_cheaply(pawl_ctx *c, pawl_val raised)
{
    (void)raised;
    return pawl_restore_checkpoint(c, "plan", pawl_str("cheap"));
}

static pawl_val try_the_dear_way(pawl_ctx *c, pawl_val way)
{
    pawl_use_approver(c, "fall back", start_over_cheaply);
    return pawl_kind_of(way) == PAWL_NULL ? under_budget(c, way) : way;
}

static pawl_val plans(pawl_ctx *c, pawl_val input)
{
    return pawl_checkpoint(c, "plan", try_the_dear_way, input, NULL);
}

static void a_approver_can_answer_a_trip_by_restoring_a_checkpoint(void **state)
{
    (void)state;
    budgeted(undoable_then_four, (pawl_budget_opts){.cost = 40});
    assert_output(sweep(plans, NULL, "hold 1 -hold "), "'cheap'");
}

static void a_setting_puts_the_whole_run_under_a_budget(void **state)
{
    (void)state;
    pawl_sweep_opts opts = {.settings = json("{'budget': {'cost': 80}}")};
    assert_json(pawl_get(trip_of(sweep_with(setup_for(innermost), NULL, "1 2 ", &opts)), "budget"), "'run'");
    opts.settings = pawl_with(opts.settings, "policy", json("[{'request': 'budget', 'action': 'reject'}]"));
    assert_output(sweep_with(setup_for(drafts_as_it_goes), NULL, "1 2 ", &opts), "2");
    assert_refused(pawl_start(host_for(four_steps, NULL), "main", NULL,
                              &(pawl_start_opts){.settings = json("{'budget': {'dollars': 1}}")}),
                   "invalid");
}

static void only_a_rule_that_names_the_budget_raises_it(void **state)
{
    (void)state;
    pawl_sweep_opts opts = {.settings = json("{'budget': {'cost': 80}, 'policy': [{'action': 'approve'}, "
                                             "{'request': '*', 'action': 'approve'}]}")};
    assert_status(sweep_with(setup_for(four_steps), NULL, "1 2 ", &opts), "waiting");
    opts.settings =
        pawl_with(opts.settings, "policy", json("[{'request': ['x', 'budget'], 'action': 'approve'}]"));
    assert_status(sweep_with(setup_for(four_steps), NULL, "1 2 3 4 ", &opts), "completed");
}

/* Each request costs 15 cents, and reserves 20. */
static const char DEAR[] = "{'price': {'input': 0, 'output': 100}, 'max_tokens': 2000,"
                           " 'rules': [{'say': 'ok', 'delay': '2s', 'usage': {'input': 1, 'output': 1500}}]}";

static pawl_val ask_in_a_child(pawl_ctx *c, pawl_val input)
{
    return pawl_child(c, "asks", input, NULL);
}

static pawl_val ten_children(pawl_ctx *c, pawl_val input)
{
    (void)input;
    return pawl_fork(c, "children", ask_in_a_child, json("[0, 1, 2, 3, 4, 5, 6, 7, 8, 9]"), NULL);
}

static pawl_val ten_branches(pawl_ctx *c, pawl_val input)
{
    (void)input;
    return pawl_fork(c, "branches", asks, json("[0, 1, 2, 3, 4, 5, 6, 7, 8, 9]"), NULL);
}

static void family(pawl_app *app)
{
    pawl_add_workflow(app, "main", under_budget);
    pawl_add_workflow(app, "asks", asks);
}

static pawl_val within_a_dollar(pawl_host *host, pawl_val report, void *state)
{
    (void)host, (void)state;
    int64_t cost = pawl_get_int(report, "cost");
    int64_t counted = pawl_get_int(pawl_get(pawl_get(report, "error"), "data"), "spent");
    if (cost > 800000 && cost <= 1000000 && counted <= cost)
        return NULL;
    return pawl_fail("cost", "it cost %" PRId64 ", and %" PRId64 " was counted", cost, counted);
}

/* Case B1 */
static void ten_children_or_branches_never_pass_one_cap(void **state)
{
    (void)state;
    const pawl_fn jobs[] = {ten_children, ten_branches};
    for (size_t i = 0; i < 2; i++) {
        budgeted(jobs[i], (pawl_budget_opts){.cost = 1000000});
        pawl_val report = sweep_with(
            family, NULL, "",
            &(pawl_sweep_opts){{json(DEAR), json("[{'reject': 'budget'}]")}, .check = within_a_dollar});
        assert_error(report, "budget");
        assert_int_equal(pawl_get_int(report, "cost"), 900000);
    }
}

static void raising_the_cap_lets_waiting_children_finish(void **state)
{
    (void)state;
    budgeted(ten_children, (pawl_budget_opts){.cost = 1000000});
    pawl_host *host = host_with(family, &(pawl_test_opts){json(DEAR)});
    assert_json(trip_of(run_main(host, NULL)), "{'budget': 'job', 'what': 'cost', 'limit': 1000000,"
                                               " 'spent': 900000, 'need': 200000, 'add': 1000000}");
    assert_ok(pawl_test_crash(host, 1000, NULL));
    pawl_val report = decide_sole(host, "r", true, NULL);
    assert_status(report, "completed");
    assert_int_equal(pawl_get_int(report, "cost"), 1500000);
}

static void a_request_lost_in_a_crash_counts_as_its_worst_case(void **state)
{
    (void)state;
    pawl_host *host =
        host_for(budgeted(asks, (pawl_budget_opts){.cost = 1000000}), &(pawl_test_opts){json(DEAR)});
    assert_ok(pawl_start(host, "main", NULL, &(pawl_start_opts){.id = "r"}));
    pawl_test_advance(host, 1000);
    assert_ok(pawl_test_crash(host, 0, NULL));
    assert_int_equal(pawl_get_int(pawl_test_wait(host, "r"), "cost"), 200000 + 150000);
}

/* Case B2 */
static void a_cost_cap_refuses_a_model_with_no_price(void **state)
{
    (void)state;
    const pawl_sweep_opts opts = {.test.model = json("{'rules': [{'say': 'free?'}]}")};
    assert_error(sweep_with(setup_for(budgeted(asks, (pawl_budget_opts){.cost = 100})), NULL, "", &opts),
                 "no_price");
    pawl_val report =
        sweep_with(setup_for(budgeted(asks, (pawl_budget_opts){.tokens = 100000})), NULL, "", &opts);
    assert_output(report, "'free?'");
    assert_true(pawl_get_int(report, "tokens") > 0);
}

static void a_request_that_could_pass_the_cap_asks_first(void **state)
{
    (void)state;
    pawl_host *host =
        host_for(budgeted(asks, (pawl_budget_opts){.cost = 50000}), &(pawl_test_opts){json(DEAR)});
    assert_int_equal(pawl_get_int(run_main(host, NULL), "cost"), 0);
    assert_string_equal(pawl_get_str(sole_request(host, "r"), "message"),
                        "budget \"job\" has used $0.000000 of $0.050000, and the next call may take "
                        "$0.200000; approving adds $0.150000");
    assert_output(decide_sole(host, "r", true, NULL), "'ok'");
}

static void negative_limits_are_refused(void **state)
{
    (void)state;
    assert_error(sweep(budgeted(four_steps, (pawl_budget_opts){.tokens = -1}), NULL, ""), "invalid");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(a_reached_limit_asks_before_the_next_step),
        RIG_TEST(approving_adds_to_the_limit_and_continues),
        RIG_TEST(an_amount_that_adds_nothing_is_refused),
        RIG_TEST(rejecting_undoes_the_scope_and_fails_with_the_trip),
        RIG_TEST(rejecting_returns_the_last_draft),
        RIG_TEST(a_cancel_at_a_trip_is_a_cancel_even_with_a_draft),
        RIG_TEST(cleaning_up_is_charged_and_not_held_back),
        RIG_TEST(a_workflows_own_spending_counts_once),
        RIG_TEST(time_counts_only_while_work_is_under_way),
        RIG_TEST(a_late_grant_of_time_does_not_let_a_call_run_on_for_ever),
        RIG_TEST(a_request_that_is_no_longer_needed_is_withdrawn),
        RIG_TEST(only_approvers_outside_a_budget_hear_its_trip),
        RIG_TEST(an_inner_budget_cannot_outspend_the_outer_or_give_it_a_draft),
        RIG_TEST(a_approver_can_answer_a_trip_by_restoring_a_checkpoint),
        RIG_TEST(a_setting_puts_the_whole_run_under_a_budget),
        RIG_TEST(only_a_rule_that_names_the_budget_raises_it),
        RIG_TEST(ten_children_or_branches_never_pass_one_cap),
        RIG_TEST(raising_the_cap_lets_waiting_children_finish),
        RIG_TEST(a_request_lost_in_a_crash_counts_as_its_worst_case),
        RIG_TEST(a_cost_cap_refuses_a_model_with_no_price),
        RIG_TEST(a_request_that_could_pass_the_cap_asks_first),
        RIG_TEST(negative_limits_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
