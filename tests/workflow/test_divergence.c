/* New code under old runs: divergence, pawl_replay and pawl_patched. */
#include "tests/workflow/rig.h"

#include <string.h>

static const char *program; /* what the workflow does: one call for each letter */

static pawl_val follows(pawl_ctx *c, pawl_val input UNUSED)
{
    for (const char *letter = program; *letter; letter++) {
        if (*letter == '?')
            pawl_approve(c, "gate", pawl_int(10), NULL);
        else if (*letter == '$')
            pawl_approve(c, "gate", pawl_int(1000), NULL);
        else if (*letter == '!')
            pawl_as_int(pawl_null());
        else if (*letter == 'P')
            pawl_step(c, &WRITE, pawl_str(pawl_patched(c, "fix") ? "new" : "x"));
        else
            pawl_step(c, *letter == 'O' ? &WRITE_ONCE : &WRITE, pawl_strn(letter, 1));
    }
    return NULL;
}

static pawl_host *parked(pawl_fn workflow, const char *old_program)
{
    ledger_reset(NULL);
    program = old_program;
    pawl_host *host = host_for(workflow, NULL);
    begin_main(host, NULL);
    return host;
}

static pawl_val resumed_with(pawl_host *host, const char *new_program)
{
    assert_ok(pawl_test_crash(host, 0, NULL));
    program = new_program;
    return pawl_test_wait(host, "r");
}

/* V2 */
static void swapped_steps_diverge_before_any_effect_and_the_old_code_resumes(void **state UNUSED)
{
    pawl_host *host = parked(follows, "aO?z");
    assert_int_equal(pawl_get_int(pawl_replay(host, "r"), "calls"), 3);
    program = "Oa?z";
    pawl_val foreseen = pawl_replay(host, "r");
    assert_refused(foreseen, "diverged");
    assert_status(pawl_report(host, "r"), "waiting");
    approve_named(host, "gate");
    pawl_val report = resumed_with(host, "Oa?z");
    assert_status(report, "diverged");
    assert_string_equal(message_in(report), pawl_failure_message(foreseen));
    assert_json(pawl_get(pawl_get(report, "error"), "data"),
                "{'position': 1, 'expected': 'step \\'write\\'', 'found': 'calls step \\'write_once\\''}");
    assert_string_equal(ledger(), "a O ");
    report = resumed_with(host, "aO?z");
    assert_output(report, "null");
    assert_json(pawl_get(report, "error"), "null");
    assert_string_equal(ledger(), "a O z ");
}

static void every_kind_of_change_to_the_past_says_where_it_is(void **state UNUSED)
{
    static const char *const changes[][2] = {
        {"ac?z", "position 2 the journal has step \"write\" with \"b\", but the code calls it with \"c\""},
        {"ab$z", "position 3 the journal has approval \"gate\" with 10, but the code calls it with 1000"},
        {"a?z", "position 2 the journal has step \"write\", but the code calls approval \"gate\""},
        {"abc?z", "position 3 the journal has approval \"gate\", but the code calls step \"write\""},
        {"ab", "position 3 the journal has approval \"gate\", but the code returns before it"},
        {"ab!", "but the code fails before it with \"expected "},
        {"a!b?z", "position 2 the journal has step \"write\", but the code skips it after the failure"}};
    for (size_t i = 0; i < sizeof changes / sizeof *changes; i++) {
        pawl_host *host = parked(follows, "ab?z");
        approve_named(host, "gate");
        pawl_val report = resumed_with(host, changes[i][0]);
        assert_status(report, "diverged");
        assert_mentions(message_in(report), changes[i][1]);
        assert_string_equal(ledger(), "a b ");
    }
}

static void a_change_to_the_future_is_no_divergence(void **state UNUSED)
{
    pawl_host *host = parked(follows, "a?z");
    approve_named(host, "gate");
    assert_output(resumed_with(host, "a?xy"), "null");
    assert_string_equal(ledger(), "a x y ");
}

static pawl_val one_side(pawl_ctx *c, pawl_val changes)
{
    if (pawl_as_bool(changes))
        return follows(c, NULL);
    pawl_receive_signal(c, "go", NULL);
    return pawl_step(c, &WRITE, pawl_str("sibling"));
}

static pawl_val two_sides(pawl_ctx *c, pawl_val input UNUSED)
{
    return pawl_fork(c, "sides", one_side, json("[false, true]"), NULL);
}

static void no_branch_acts_while_a_later_one_has_yet_to_diverge(void **state UNUSED)
{
    pawl_host *host = parked(two_sides, "a?");
    assert_ok(pawl_signal(host, "r", "go", NULL));
    assert_status(resumed_with(host, "b?"), "diverged");
    assert_string_equal(ledger(), "a ");
    approve_named(host, "gate");
    assert_output(resumed_with(host, "a?"), "['sibling', null]");
}

static pawl_val scope_then_gate(pawl_ctx *c, pawl_val input)
{
    pawl_scope(c, "first", follows, input, NULL);
    return pawl_approve(c, "gate", NULL, NULL);
}

static void only_pawl_replay_looks_inside_a_finished_scope(void **state UNUSED)
{
    pawl_host *host = parked(scope_then_gate, "ab");
    approve_named(host, "gate");
    assert_output(resumed_with(host, "ba"), "null");
    assert_refused(pawl_replay(host, "r"), "diverged");
    assert_string_equal(ledger(), "a b ");
}

static pawl_val gives_the_program(pawl_ctx *c UNUSED, pawl_val input UNUSED)
{
    return pawl_str(program);
}

static void replay_warns_of_another_output_and_writes_nothing(void **state UNUSED)
{
    pawl_host *host = parked(gives_the_program, "old");
    pawl_val before = pawl_report(host, "r");
    assert_json(pawl_get(pawl_replay(host, "r"), "warnings"), "[]");
    program = "new";
    pawl_test_advance(host, 1000);
    assert_mentions(pawl_as_str(pawl_at(pawl_get(pawl_replay(host, "r"), "warnings"), 0)),
                    "gave \"old\", and now gives \"new\"");
    assert_true(pawl_equal(pawl_report(host, "r"), before));
}

static void no_workflows(pawl_app *app UNUSED)
{
}

static void a_program_without_the_workflow_leaves_its_runs_alone(void **state UNUSED)
{
    pawl_host *host = parked(follows, "a?z");
    assert_ok(pawl_test_crash(host, 0, no_workflows));
    approve_named(host, "gate");
    assert_refused(pawl_wait(host, "r", NULL), "no_workflow");
    assert_refused(pawl_replay(host, "r"), "no_workflow");
    assert_ok(pawl_test_crash(host, 0, setup_for(follows)));
    assert_output(pawl_test_wait(host, "r"), "null");
}

static void a_patch_applies_only_to_runs_that_have_not_gone_past_it(void **state UNUSED)
{
    static const char *const cases[][3] = {
        {"x?x", "P?P", "x x "}, {"?x", "?P", "new "}, {"P?P", "P?P", "new new "}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        pawl_host *host = parked(follows, cases[i][0]);
        approve_named(host, "gate");
        assert_output(resumed_with(host, cases[i][1]), "null");
        assert_string_equal(ledger(), cases[i][2]);
        assert_ok(pawl_replay(host, "r"));
    }
    program = "aP?Pz";
    sweep(follows, "[{'approve': 'gate'}]", "a new z ");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(swapped_steps_diverge_before_any_effect_and_the_old_code_resumes),
        RIG_TEST(every_kind_of_change_to_the_past_says_where_it_is),
        RIG_TEST(a_change_to_the_future_is_no_divergence),
        RIG_TEST(no_branch_acts_while_a_later_one_has_yet_to_diverge),
        RIG_TEST(only_pawl_replay_looks_inside_a_finished_scope),
        RIG_TEST(replay_warns_of_another_output_and_writes_nothing),
        RIG_TEST(a_program_without_the_workflow_leaves_its_runs_alone),
        RIG_TEST(a_patch_applies_only_to_runs_that_have_not_gone_past_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
