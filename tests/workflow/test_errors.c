/* Sticky errors, and what becomes of code that ignores them or misuses the API. */
#include "tests/workflow/rig.h"

#include <string.h>

static pawl_val declines(pawl_io *io UNUSED, pawl_val input UNUSED)
{
    return pawl_fail("declined", "no funds");
}

static const pawl_step_def DECLINE = {"decline", declines};

static pawl_val writes(pawl_ctx *c, pawl_val input)
{
    return pawl_step(c, &WRITE, input);
}

static pawl_val goes_on_regardless(pawl_ctx *c, pawl_val input UNUSED)
{
    pawl_val first = pawl_step(c, &DECLINE, NULL);
    pawl_val word = pawl_str("late");
    pawl_val later = pawl_list(NULL, 0);
    later = pawl_append(later, pawl_step(c, &WRITE, word));
    later = pawl_append(later, pawl_approve(c, "gate", NULL, NULL));
    later = pawl_append(later, pawl_scope(c, "scope", writes, word, NULL));
    later = pawl_append(later, pawl_loop(c, "loop", writes, word));
    later = pawl_append(later, pawl_fork(c, "fork", writes, json("[1]"), NULL));
    later = pawl_append(later, pawl_race(c, "race", writes, json("[1]"), NULL));
    later = pawl_append(later, pawl_sleep(c, 1000));
    later = pawl_append(later, pawl_receive_signal(c, "signal", NULL));
    later = pawl_append(later, pawl_send_signal(c, "r", "signal", NULL));
    later = pawl_append(later, pawl_child(c, "main", NULL, NULL));
    later = pawl_append(later, pawl_halt(c, word));
    bool alike = pawl_now(c) == 0 && pawl_random(c, 9) == 0 && !*pawl_new_id(c);
    for (size_t i = 0; i < pawl_len(later); i++)
        alike &= pawl_equal(pawl_at(later, i), first);
    ledger_add(alike ? "skipped" : "unlike");
    return pawl_str("all is well");
}

static void after_a_failure_every_call_returns_it_and_the_run_fails_with_it(void **state UNUSED)
{
    assert_error(sweep(goes_on_regardless, NULL, "skipped "), "declined");
}

static pawl_val misspells(pawl_ctx *c, pawl_val order)
{
    if (pawl_get_int(order, "cent") > 50000)
        pawl_approve(c, "large", order, NULL);
    return writes(c, order);
}

static void a_misread_value_does_not_skip_an_approval(void **state UNUSED)
{
    pawl_val report = run_main(host_for(misspells, NULL), json("{'cents': 90000}"));
    assert_string_equal(message_in(report), "there is no key \"cent\" (did you mean \"cents\"?)");
    assert_string_equal(ledger(), "");
}

static pawl_val recovers(pawl_ctx *c, pawl_val input UNUSED)
{
    bool nothing_yet = !pawl_catch(c);
    pawl_step(c, &DECLINE, NULL);
    writes(c, pawl_str("skipped"));
    pawl_val caught = pawl_catch(c);
    writes(c, pawl_str(pawl_failure_code(caught)));
    return pawl_bool(nothing_yet && !pawl_catch(c));
}

static void catching_clears_the_error_and_replay_skips_the_same_calls(void **state UNUSED)
{
    assert_output(sweep(recovers, NULL, "declined "), "true");
}

static void note_release(void *data UNUSED)
{
    ledger_add("released");
}

static pawl_ctx *outer_ctx;

static pawl_val spins(pawl_ctx *c, pawl_val how)
{
    pawl_defer(c, note_release, NULL);
    for (const char *word = pawl_as_str(how);;) {
        if (strcmp(word, "ignores") == 0) {
            pawl_step(c, &DECLINE, NULL);
        } else if (strcmp(word, "wrong ctx") == 0) {
            pawl_step(outer_ctx, &WRITE, NULL);
        } else {
            pawl_sleep(c, strcmp(word, "cancelled") == 0 ? 1000000 : 0);
            pawl_step(c, NULL, NULL);
            pawl_catch(c);
        }
    }
    return NULL;
}

static pawl_val holds_a_spinner(pawl_ctx *c, pawl_val how)
{
    outer_ctx = c;
    pawl_step(c, &WRITE_UNDOABLE, pawl_str("a"));
    return pawl_scope(c, "spin", spins, how, NULL);
}

static pawl_val catches_its_own_misuse(pawl_ctx *c, pawl_val input UNUSED)
{
    do
        pawl_step(c, NULL, NULL);
    while (pawl_catch(c));
    return NULL;
}

static void a_loop_that_can_never_get_on_is_stopped_and_cleaned_up(void **state UNUSED)
{
    assert_error(run_main(host_for(holds_a_spinner, NULL), pawl_str("ignores")), "declined");
    assert_string_equal(ledger(), "a released -a ");
    assert_error(run_main(host_for(holds_a_spinner, NULL), pawl_str("wrong ctx")), "invalid");
    assert_error(run_main(host_for(catches_its_own_misuse, NULL), NULL), "invalid");
    pawl_host *host = host_for(holds_a_spinner, &(pawl_test_opts){.answers = json("[{'cancel': 'sleep'}]")});
    assert_status(run_main(host, pawl_str("cancelled")), "cancelled");
}

static pawl_host *current_host;

static pawl_val calls_from_a_body(pawl_io *io UNUSED, pawl_val input)
{
    writes(outer_ctx, input);
    return NULL;
}

static pawl_val nests(pawl_ctx *c, pawl_val input)
{
    return pawl_scope(c, "deeper", nests, input, NULL);
}

static void asks_inside_a_frame(pawl_ctx *c)
{
    pawl_frame *inner = pawl_frame_open();
    pawl_approve(c, "gate", NULL, NULL);
    pawl_frame_close(inner);
}

static const char *const MISUSES[] = {"a step needs a definition",
                                      "the step has no function",
                                      "only a `once` step has a probe",
                                      "timeout or retry options are negative",
                                      "must be registered with pawl_add_step",
                                      "a step body cannot make durable calls",
                                      "outside any pawl_frame_open",
                                      "cannot be called from a workflow",
                                      "the name of a scope must be 1 to 200 bytes of UTF-8",
                                      "its function is NULL",
                                      "nested more than 200 scopes deep",
                                      "its items must be a list",
                                      "a race needs at least one item",
                                      "`below` must be 1 or more",
                                      "the name of a receive must be",
                                      "the schema of \"gate\"",
                                      "no workflow \"missing\" is registered",
                                      "`command` must be a list"};

static pawl_resolution cannot_tell(pawl_io *io UNUSED, pawl_val input UNUSED, pawl_val *result UNUSED)
{
    return PAWL_RESOLVE_UNKNOWN;
}

static pawl_val misuses(pawl_ctx *c, pawl_val which)
{
    static const pawl_step_def steps[] = {{.fn = declines},
                                          {"bad"},
                                          {"bad", declines, .probe = cannot_tell},
                                          {"bad", declines, .timeout_ms = -1},
                                          {"bad", declines, &DECLINE},
                                          {"bad", calls_from_a_body}};
    outer_ctx = c;
    // clang-format off
    switch (pawl_as_int(which)) {
    case 6: asks_inside_a_frame(c); break;
    case 7: pawl_start(current_host, "main", NULL, NULL); break;
    case 8: pawl_scope(c, "\xff", writes, NULL, NULL); break;
    case 9: pawl_loop(c, "loop", NULL, NULL); break;
    case 10: nests(c, NULL); break;
    case 11: pawl_fork(c, "fork", writes, pawl_int(1), NULL); break;
    case 12: pawl_race(c, "race", writes, json("[]"), NULL); break;
    case 13: pawl_random(c, 0); break;
    case 14: pawl_receive_signal(c, NULL, NULL); break;
    case 15: pawl_approve(c, "gate", NULL, &(pawl_approve_opts){.schema = "{"}); break;
    case 16: pawl_child(c, "missing", NULL, NULL); break;
    case 17: pawl_exec(c, "exec", NULL); break;
    default: pawl_step(c, &steps[pawl_as_int(which)], NULL);
    }
    // clang-format on
    return writes(c, which);
}

static void misuse_fails_the_run_and_says_what_was_wrong(void **state UNUSED)
{
    for (size_t i = 0; i < sizeof MISUSES / sizeof *MISUSES; i++) {
        current_host = host_for(misuses, NULL);
        pawl_val report = run_main(current_host, pawl_int((int64_t)i));
        assert_status(report, "failed");
        assert_mentions(message_in(report), MISUSES[i]);
        assert_ok(pawl_replay(current_host, "r"));
    }
    assert_string_equal(ledger(), "");
}

static void a_durable_call_outside_a_workflow_is_refused(void **state UNUSED)
{
    pawl_frame *inner = pawl_frame_open();
    assert_refused(pawl_step(NULL, &WRITE, NULL), "invalid");
    pawl_frame_close(inner);
    assert_string_equal(ledger(), "");
}

static void a_start_that_is_refused_changes_nothing(void **state UNUSED)
{
    pawl_host *host = host_for(writes, NULL);
    const pawl_start_opts as_r = {.id = "r"};
    assert_mentions(pawl_failure_message(pawl_start(host, "mian", NULL, NULL)), "did you mean \"main\"?");
    assert_refused(pawl_start(host, "main", NULL, &(pawl_start_opts){.id = "a/b"}), "invalid");
    assert_refused(pawl_start(host, "main", NULL, &(pawl_start_opts){.settings = pawl_int(1)}), "invalid");
    assert_refused(pawl_start(host, "main", pawl_fail("x", "y"), NULL), "invalid");
    assert_refused(pawl_start(NULL, "main", NULL, NULL), "invalid");
    assert_json(pawl_runs(host, NULL), "[]");
    assert_output(run_main(host, pawl_int(1)), "1");
    assert_json(pawl_start(host, "main", pawl_int(1), &as_r), "'r'");
    assert_json(pawl_start(host, "main", NULL, &as_r), "'r'");
    assert_mentions(pawl_failure_message(pawl_start(host, "main", pawl_int(2), &as_r)), "another input, 1");
    assert_output(pawl_test_wait(host, "r"), "1");
    assert_string_equal(ledger(), "1 ");
}

static pawl_val fails_with_code(pawl_ctx *c UNUSED, pawl_val code)
{
    return pawl_fail(pawl_as_str(code), "its own");
}

static pawl_val catches_each_code(pawl_ctx *c, pawl_val codes)
{
    pawl_val caught = pawl_list(NULL, 0);
    for (size_t i = 0; i < pawl_len(codes); i++) {
        pawl_checkpoint(c, "point", fails_with_code, pawl_at(codes, i), NULL);
        caught = pawl_append(caught, pawl_str(pawl_failure_code(pawl_catch(c))));
    }
    return caught;
}

static void a_scope_may_fail_with_any_code_and_be_caught(void **state UNUSED)
{
    assert_output(
        run_main(host_for(catches_each_code, NULL), json("['restore', 'halted', 'cancelled', 'mine']")),
        "['failed', 'failed', 'failed', 'mine']");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(after_a_failure_every_call_returns_it_and_the_run_fails_with_it),
        RIG_TEST(a_misread_value_does_not_skip_an_approval),
        RIG_TEST(catching_clears_the_error_and_replay_skips_the_same_calls),
        RIG_TEST(a_loop_that_can_never_get_on_is_stopped_and_cleaned_up),
        RIG_TEST(misuse_fails_the_run_and_says_what_was_wrong),
        RIG_TEST(a_durable_call_outside_a_workflow_is_refused),
        RIG_TEST(a_start_that_is_refused_changes_nothing),
        RIG_TEST(a_scope_may_fail_with_any_code_and_be_caught),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
