/* Scopes and what they offer: locals, halt, defer, recorded facts and the current run. */
#include "tests/workflow/rig.h"

#include <regex.h>
#include <string.h>

static const char GO[] = "[{'approve': 'gate', 'always': true}]";
static int passes;

static pawl_val counts_its_passes(pawl_ctx *c, pawl_val input)
{
    passes++;
    return pawl_step(c, &WRITE, input);
}

static pawl_val scope_then_gate(pawl_ctx *c, pawl_val input UNUSED)
{
    pawl_val inner = pawl_scope(c, "inner", counts_its_passes, pawl_str("a"), NULL);
    return pawl_approve(c, "gate", inner, NULL);
}

static void a_finished_scope_is_not_entered_again(void **state UNUSED)
{
    pawl_host *host = host_for(scope_then_gate, NULL);
    passes = 0;
    begin_main(host, NULL);
    assert_ok(pawl_test_crash(host, 0, NULL));
    approve_named(host, "gate");
    assert_output(pawl_test_wait(host, "r"), "'a'");
    assert_int_equal(passes, 1);
}

static pawl_val counts_down(pawl_ctx *c, pawl_val n)
{
    pawl_step(c, &WRITE, n);
    if (pawl_as_int(n) == 0)
        return pawl_approve(c, "gate", pawl_int(0), NULL);
    pawl_val below = pawl_scope(c, "down", counts_down, pawl_int(pawl_as_int(n) - 1), NULL);
    return pawl_step(c, &WRITE, pawl_int(pawl_as_int(below) + 10));
}

static void nested_scopes_resume_in_their_middle(void **state UNUSED)
{
    const pawl_sweep_opts opts = {.test.answers = json(GO)};
    assert_output(sweep_with(setup_for(counts_down), pawl_int(3), "3 2 1 0 10 20 30 ", &opts), "30");
}

static pawl_val shadows(pawl_ctx *c, pawl_val input UNUSED)
{
    pawl_val inherited = pawl_local(c, "colour");
    pawl_set_local(c, "colour", pawl_str("blue"));
    pawl_set_local(c, "inner", pawl_int(1));
    pawl_approve(c, "gate", NULL, NULL);
    return pawl_list((pawl_val[]){inherited, pawl_local(c, "colour")}, 2);
}

static pawl_val sets_locals(pawl_ctx *c, pawl_val input UNUSED)
{
    pawl_set_local(c, "colour", pawl_str("green"));
    pawl_set_local(c, "colour", pawl_step(c, &WRITE, pawl_str("red")));
    pawl_val seen = pawl_scope(c, "inner", shadows, NULL, NULL);
    return pawl_append(pawl_append(seen, pawl_local(c, "colour")), pawl_local(c, "inner"));
}

static void locals_survive_a_restart_and_are_seen_only_inwards(void **state UNUSED)
{
    assert_output(sweep(sets_locals, GO, "red "), "['red', 'blue', 'red', null]");
}

static pawl_val halts(pawl_ctx *c, pawl_val input UNUSED)
{
    pawl_step(c, &WRITE_UNDOABLE, pawl_str("kept"));
    pawl_halt(c, pawl_str("early"));
    pawl_catch(c);
    pawl_halt(c, pawl_str("again"));
    pawl_step(c, &WRITE, pawl_str("skipped"));
    return pawl_str("late");
}

static pawl_val goes_on_after_a_halt(pawl_ctx *c, pawl_val input UNUSED)
{
    return pawl_step(c, &WRITE, pawl_scope(c, "inner", halts, NULL, NULL));
}

static void a_halt_ends_only_its_own_scope_and_undoes_nothing(void **state UNUSED)
{
    assert_output(sweep(goes_on_after_a_halt, NULL, "kept early "), "'early'");
    assert_output(sweep(halts, NULL, "kept "), "'early'");
}

static pawl_val fails_with(pawl_ctx *c UNUSED, pawl_val code)
{
    return pawl_fail_with(pawl_fail(pawl_as_str(code), "no"), pawl_int(7));
}

static pawl_val catches_a_scope(pawl_ctx *c, pawl_val code)
{
    pawl_scope(c, "inner", fails_with, code, NULL);
    pawl_val caught = pawl_catch(c);
    pawl_approve(c, "gate", NULL, NULL);
    return pawl_list((pawl_val[]){pawl_str(pawl_failure_code(caught)), pawl_failure_data(caught)}, 2);
}

static void the_failure_of_a_scope_is_caught_whole(void **state UNUSED)
{
    const pawl_sweep_opts opts = {.test.answers = json(GO)};
    assert_output(sweep_with(setup_for(catches_a_scope), pawl_str("mine"), NULL, &opts), "['mine', 7]");
}

static void a_scope_cannot_pass_its_failure_off_as_a_cancel_or_halt(void **state UNUSED)
{
    const pawl_sweep_opts opts = {.test.answers = json(GO)};
    assert_output(sweep_with(setup_for(catches_a_scope), pawl_str("cancelled"), NULL, &opts),
                  "['failed', 7]");
    assert_output(sweep_with(setup_for(catches_a_scope), pawl_str("halted"), NULL, &opts), "['failed', 7]");
    assert_error(run_main(host_for(fails_with, NULL), pawl_str("cancelled")), "failed");
}

static void release(void *name)
{
    ledger_add(name);
}

static pawl_val defers_inside(pawl_ctx *c, pawl_val input UNUSED)
{
    pawl_defer(c, release, "inner");
    return pawl_approve(c, "gate", NULL, NULL);
}

static pawl_val defers(pawl_ctx *c, pawl_val input UNUSED)
{
    pawl_defer(c, release, "first");
    pawl_defer(c, release, "second");
    pawl_scope(c, "inner", defers_inside, NULL, NULL);
    return pawl_step(c, &WRITE, pawl_str("step"));
}

static void deferred_calls_run_last_first_on_eviction_and_on_return(void **state UNUSED)
{
    pawl_host *host = host_for(defers, NULL);
    begin_main(host, NULL);
    assert_string_equal(ledger(), "inner second first ");
    ledger_reset(NULL);
    approve_named(host, "gate");
    assert_output(pawl_test_wait(host, "r"), "'step'");
    assert_string_equal(ledger(), "inner step second first ");
}

static pawl_val draws(pawl_ctx *c, pawl_val input UNUSED)
{
    int64_t now_ms = pawl_now(c);
    int64_t number = pawl_random(c, INT64_MAX);
    pawl_val facts = pawl_strf("%" PRId64 "/%" PRId64 "/%s", now_ms, number, pawl_new_id(c));
    pawl_step(c, &WRITE, facts);
    pawl_sleep(c, 5000);
    return pawl_object("facts", facts, "later", pawl_int(pawl_now(c) - now_ms), NULL);
}

static pawl_val acted_on_what_it_returned(pawl_host *host UNUSED, pawl_val report, void *state UNUSED)
{
    pawl_val output = pawl_get(report, "output");
    bool same = strcmp(ledger_distinct(), pawl_as_str(pawl_strf("%s ", pawl_get_str(output, "facts")))) == 0;
    return same && pawl_get_int(output, "later") == 5000 ? NULL
                                                         : pawl_fail("changed", "%s", pawl_json(output));
}

static void time_random_numbers_and_ids_never_change_once_acted_on(void **state UNUSED)
{
    const pawl_sweep_opts opts = {.check = acted_on_what_it_returned, .output_varies = true};
    const char *facts =
        pawl_get_str(pawl_get(sweep_with(setup_for(draws), NULL, NULL, &opts), "output"), "facts");
    regex_t uuid;
    assert_int_equal(regcomp(&uuid, "/[0-9a-f]{8}-[0-9a-f]{4}-4[0-9a-f]{3}-[89ab][0-9a-f]{3}-[0-9a-f]{12}$",
                             REG_EXTENDED | REG_NOSUB),
                     0);
    int misfit = regexec(&uuid, facts, 0, NULL, 0);
    regfree(&uuid);
    assert_int_equal(misfit, 0);
}

static pawl_val throws_dice(pawl_ctx *c, pawl_val input UNUSED)
{
    int64_t faces = 0;
    for (int i = 0; i < 3000; i++)
        faces |= INT64_C(1) << pawl_random(c, 6);
    return pawl_int(faces);
}

static void random_numbers_cover_their_range_and_no_more(void **state UNUSED)
{
    assert_output(run_main(host_for(throws_dice, NULL), NULL), "63");
}

static pawl_val helper_sees(void)
{
    return pawl_with(pawl_with(pawl_current(), "id", NULL), "region", pawl_setting("region"));
}

static pawl_val looks_around(pawl_io *io, pawl_val input UNUSED)
{
    pawl_bill(io, 5, 2);
    return pawl_with(helper_sees(), "attempt", NULL);
}

static pawl_val reports_itself(pawl_ctx *c, pawl_val input UNUSED)
{
    static const pawl_step_def look = {"look", looks_around};
    pawl_spend(c, 100, 0);
    pawl_val in_step = pawl_step(c, &look, NULL);
    pawl_val in_scope = pawl_approve(c, "gate", helper_sees(), NULL);
    return pawl_list((pawl_val[]){in_step, in_scope, pawl_setting("absent")}, 3);
}

static void a_helper_reaches_the_current_run_from_a_scope_or_a_step(void **state UNUSED)
{
    const pawl_sweep_opts opts = {.test.answers = json(GO), .settings = json("{'region': 'eu'}")};
    assert_output(
        sweep_with(setup_for(reports_itself), NULL, NULL, &opts),
        "[{'workflow': 'main', 'cost': 100, 'tokens': 0, 'settings': {'region': 'eu'}, 'region': 'eu'},"
        " {'workflow': 'main', 'cost': 105, 'tokens': 2, 'attempt': 1, 'settings': {'region': 'eu'},"
        "  'region': 'eu'}, null]");
}

static void outside_a_run_there_is_no_current_one(void **state UNUSED)
{
    pawl_frame *inner = pawl_frame_open();
    assert_null(pawl_current_maybe());
    assert_null(pawl_error());
    assert_refused(pawl_current(), "no_run");
    assert_refused(pawl_setting("region"), "no_run");
    pawl_frame_close(inner);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(a_finished_scope_is_not_entered_again),
        RIG_TEST(nested_scopes_resume_in_their_middle),
        RIG_TEST(locals_survive_a_restart_and_are_seen_only_inwards),
        RIG_TEST(a_halt_ends_only_its_own_scope_and_undoes_nothing),
        RIG_TEST(the_failure_of_a_scope_is_caught_whole),
        RIG_TEST(a_scope_cannot_pass_its_failure_off_as_a_cancel_or_halt),
        RIG_TEST(deferred_calls_run_last_first_on_eviction_and_on_return),
        RIG_TEST(time_random_numbers_and_ids_never_change_once_acted_on),
        RIG_TEST(random_numbers_cover_their_range_and_no_more),
        RIG_TEST(a_helper_reaches_the_current_run_from_a_scope_or_a_step),
        RIG_TEST(outside_a_run_there_is_no_current_one),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
