/* pawl_checkpoint and pawl_restore_checkpoint. */
#include "tests/workflow/past.h"

static pawl_checkpoint_opts options;
static pawl_fn body;

static pawl_val from_zero(pawl_ctx *c, pawl_val input)
{
    (void)input;
    pawl_step(c, &WRITE_UNDOABLE, pawl_str("before"));
    return pawl_checkpoint(c, "start", body, pawl_int(0), &options);
}

static pawl_fn checkpointed(pawl_fn fn, pawl_checkpoint_opts with)
{
    body = fn;
    options = with;
    return from_zero;
}

static pawl_val again_until_two(pawl_ctx *c, pawl_val n)
{
    return pawl_as_int(n) < 2 ? pawl_restore_checkpoint(c, "start", pawl_int(pawl_as_int(n) + 1)) : n;
}

static pawl_val acts_and_speaks(pawl_ctx *c, pawl_val n)
{
    pawl_say(c, PAWL_USER, pawl_json(n));
    pawl_step(c, &WRITE_UNDOABLE, n);
    pawl_scope(c, "deeper", again_until_two, n, NULL);
    pawl_catch(c);
    pawl_step(c, &WRITE, pawl_strf("after%s", pawl_json(n)));
    return each_member(pawl_messages(c), "content");
}

static void a_restore_takes_back_what_was_done_and_said_since(void **state)
{
    (void)state;
    assert_output(
        sweep(checkpointed(acts_and_speaks, (pawl_checkpoint_opts){0}), NULL, "before 0 -0 1 -1 2 after2 "),
        "['2']");
}

static void restores_are_capped(void **state)
{
    (void)state;
    assert_output(sweep(checkpointed(again_until_two, (pawl_checkpoint_opts){2}), NULL, "before "), "2");
    assert_error(sweep(checkpointed(again_until_two, (pawl_checkpoint_opts){1}), NULL, "before -before "),
                 "refused");
}

static pawl_val ships(pawl_ctx *c, pawl_val n)
{
    return pawl_step(c, &WRITE_ONCE, n);
}

static pawl_val ships_and_carries_on(pawl_ctx *c, pawl_val n)
{
    pawl_scope(c, "ship", ships, n, NULL);
    again_until_two(c, n);
    pawl_val refusal = pawl_catch(c);
    return refusal ? pawl_str(pawl_failure_code(refusal)) : n;
}

static void a_restore_repeats_a_once_step_only_if_allowed(void **state)
{
    (void)state;
    assert_output(sweep(checkpointed(ships_and_carries_on, (pawl_checkpoint_opts){0}), NULL, "before 0 "),
                  "'refused'");
    assert_output(sweep(checkpointed(ships_and_carries_on, (pawl_checkpoint_opts){.repeat_once = true}), NULL,
                        "before 0 1 2 "),
                  "2");
}

static pawl_val ship_or_restore(pawl_ctx *c, pawl_val which)
{
    return pawl_as_int(which) == 0 ? again_until_two(c, which) : ships(c, which);
}

static pawl_val ships_beside(pawl_ctx *c, pawl_val n)
{
    (void)n;
    return pawl_fork(c, "both", ship_or_restore, json("[0, 7]"), &(pawl_fork_opts){.keep_failures = true});
}

static void a_once_step_in_another_branch_stops_a_restore(void **state)
{
    (void)state;
    assert_error(sweep(checkpointed(ships_beside, (pawl_checkpoint_opts){0}), NULL, "before 7 -before "),
                 "refused");
}

static pawl_val ship_early_restore_late(pawl_ctx *c, pawl_val n)
{
    if (pawl_as_int(n) == 0)
        ships(c, n);
    pawl_sleep(c, 5000);
    return pawl_as_int(n) == 3 ? pawl_restore_checkpoint(c, "start", n) : pawl_int(pawl_as_int(n) + 1);
}

static pawl_val ships_in_a_loop(pawl_ctx *c, pawl_val n)
{
    return pawl_loop(c, "loop", ship_early_restore_late, n);
}

static void a_once_step_in_an_iteration_long_gone_stops_a_restore(void **state)
{
    (void)state;
    assert_error(sweep(checkpointed(ships_in_a_loop, (pawl_checkpoint_opts){0}), NULL, "before 0 -before "),
                 "refused");
}

static pawl_val give_key(pawl_io *io, pawl_val input)
{
    (void)input;
    return pawl_str(pawl_idempotency_key(io));
}

static pawl_val asks_each_time(pawl_ctx *c, pawl_val n)
{
    static const pawl_step_def key = {.name = "key", .fn = give_key};
    pawl_step(c, &key, NULL);
    pawl_approve(c, "go", NULL, NULL);
    return again_until_two(c, n);
}

static void each_try_has_new_keys_and_new_approvals(void **state)
{
    (void)state;
    pawl_host *host = host_for(checkpointed(asks_each_time, (pawl_checkpoint_opts){0}), NULL);
    run_main(host, NULL);
    decide_sole(host, "r", true, NULL);
    assert_ok(pawl_test_crash(host, 0, NULL));
    decide_sole(host, "r", true, NULL);
    assert_output(decide_sole(host, "r", true, NULL), "2");
    pawl_val keys = each_member(past_calls(host, "r", "step"), "output");
    for (size_t i = 0; i < 3; i++)
        assert_false(pawl_equal(pawl_at(keys, 1 + i), pawl_at(keys, 1 + (i + 1) % 3)));
}

static pawl_val restore_tool(pawl_ctx *c, pawl_val arguments)
{
    (void)arguments;
    return pawl_restore_checkpoint(c, "start", pawl_int(1));
}

static pawl_val lets_the_model_go_back(pawl_ctx *c, pawl_val n)
{
    const pawl_tool_def tool = {"back", .workflow = restore_tool};
    pawl_llm(c, "ask", &(pawl_llm_opts){.input = n, .tools = &tool, .tool_count = 1});
    return each_member(pawl_messages(c), "content");
}

static void a_tool_can_restore_a_checkpoint_around_its_conversation(void **state)
{
    (void)state;
    const pawl_sweep_opts opts = {
        .test.model = json("{'rules': [{'user': '0', 'call': {'name': 'back'}}, {'say': 'better'}]}")};
    assert_output(sweep_with(setup_for(checkpointed(lets_the_model_go_back, (pawl_checkpoint_opts){0})), NULL,
                             "before ", &opts),
                  "['1', 'better']");
}

static pawl_val fail_to_undo(pawl_io *io, pawl_val input)
{
    (void)io, (void)input;
    return pawl_fail("stuck", "it cannot be undone");
}

static const pawl_step_def STUCK = {.name = "stuck", .fn = fail_to_undo};

static pawl_val acts_for_good(pawl_ctx *c, pawl_val n)
{
    static pawl_step_def lasting = {.name = "lasting", .undo = &STUCK};
    lasting.fn = WRITE.fn;
    pawl_step(c, &lasting, n);
    return again_until_two(c, n);
}

static void with_stuck(pawl_app *app)
{
    setup_for(checkpointed(acts_for_good, (pawl_checkpoint_opts){0}))(app);
    pawl_add_step(app, &STUCK);
}

static void a_restore_whose_undo_fails_does_not_start_over(void **state)
{
    (void)state;
    assert_error(sweep_with(with_stuck, NULL, "before 0 -before ", NULL), "refused");
}

static void a_restore_needs_a_checkpoint_around_it(void **state)
{
    (void)state;
    assert_error(run_main(host_for(again_until_two, NULL), pawl_int(0)), "invalid");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(a_restore_takes_back_what_was_done_and_said_since),
        RIG_TEST(restores_are_capped),
        RIG_TEST(a_restore_repeats_a_once_step_only_if_allowed),
        RIG_TEST(a_once_step_in_another_branch_stops_a_restore),
        RIG_TEST(a_once_step_in_an_iteration_long_gone_stops_a_restore),
        RIG_TEST(each_try_has_new_keys_and_new_approvals),
        RIG_TEST(a_tool_can_restore_a_checkpoint_around_its_conversation),
        RIG_TEST(a_restore_whose_undo_fails_does_not_start_over),
        RIG_TEST(a_restore_needs_a_checkpoint_around_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
