/* Interrupt approvers and policies: who is heard, in what order, and whose answer counts. */
#include "tests/workflow/past.h"

#include <string.h>

/* Each level of a plan installs an approver. A letter is its verdict: Pass, Null, Approve, approve with a
 * Value, Reject, propaGate or Fail. The first is the outermost, and "/" starts a child run. */
static pawl_val by_plan(pawl_ctx *c, pawl_val raised)
{
    (void)raised;
    const char *rest = pawl_as_str(pawl_local(c, "rest"));
    pawl_step(c, &WRITE, pawl_str(rest));
    switch (rest[0]) {
    case 'P':
        return pawl_vote(PAWL_PASS, NULL);
    case 'A':
        return pawl_vote(PAWL_APPROVE, NULL);
    case 'V':
        return pawl_vote(PAWL_APPROVE, pawl_str(rest));
    case 'R':
        return pawl_vote(PAWL_REJECT, pawl_str(rest));
    case 'G':
        return pawl_vote(PAWL_PROPAGATE, NULL);
    case 'F':
        return pawl_fail("broken", "the approver broke");
    default:
        return NULL;
    }
}

static pawl_val follow_plan(pawl_ctx *c, pawl_val plan)
{
    const char *rest = pawl_as_str(plan);
    if (!*rest)
        return pawl_approve(c, "act", pawl_str("payload"), NULL);
    if (*rest == '/')
        return pawl_child(c, "main", pawl_str(rest + 1), NULL);
    pawl_set_local(c, "rest", plan);
    pawl_use_approver(c, "by plan", by_plan);
    return pawl_scope(c, "inner", follow_plan, pawl_str(rest + 1), NULL);
}

/* The output, or else the failure's message. A person, if asked, approves with "person". */
static const char *outcome_of(pawl_val report)
{
    return pawl_kind_of(pawl_get(report, "error")) == PAWL_NULL
               ? pawl_get_str(report, "output")
               : pawl_get_str(pawl_get(report, "error"), "message");
}

static void assert_plan(const char *plan, const char *heard, const char *outcome)
{
    const pawl_sweep_opts opts = {.test.answers = json("[{'approve': 'act', 'value': 'person'}]")};
    assert_string_equal(outcome_of(sweep_with(setup_for(follow_plan), pawl_str(plan), heard, &opts)),
                        outcome);
}

static void with_no_answer_a_person_is_asked(void **state)
{
    (void)state;
    assert_plan("", "", "person");
    assert_plan("PN", "N PN ", "person");
}

static void approvers_are_heard_innermost_first_and_the_outermost_value_wins(void **state)
{
    (void)state;
    assert_plan("PVV", "V VV PVV ", "VV");
    assert_plan("AV", "V AV ", "payload");
}

static void the_first_reject_ends_it(void **state)
{
    (void)state;
    assert_plan("RRG", "G RG ", "\"act\" was rejected by approver \"by plan\": RG");
    assert_plan("RA", "A RA ", "\"act\" was rejected by approver \"by plan\": RA");
}

static void propagate_beats_approve_from_either_side(void **state)
{
    (void)state;
    assert_plan("GV", "V GV ", "person");
    assert_plan("VG", "G VG ", "person");
}

static void a_approver_that_fails_fails_the_approval(void **state)
{
    (void)state;
    assert_plan("AFA", "A FA ", "the approver broke");
}

static void a_parents_approvers_hear_its_children_and_theirs(void **state)
{
    (void)state;
    assert_plan("V/P/V", "V P/V V/P/V ", "V/P/V");
    assert_plan("R//A", "A R//A ", "\"act\" was rejected by approver \"by plan\": R//A");
    assert_plan("A/G", "G A/G ", "person");
}

static void child_runs_change_no_verdict(void **state)
{
    (void)state;
    static const char letters[] = "PVRGF";
    for (int i = 0; i < 125; i++) {
        const char a = letters[i % 5], b = letters[i / 5 % 5], c = letters[i / 25];
        const pawl_val plans[] = {pawl_strf("%c%c%c", a, b, c), pawl_strf("%c/%c/%c", a, b, c)};
        const char *seen[2];
        for (size_t p = 0; p < 2; p++) {
            pawl_val report = run_main(host_for(follow_plan, NULL), plans[p]);
            pawl_val all = pawl_strf("%s %s %s", pawl_get_str(report, "status"),
                                     pawl_json(pawl_get(report, "output")), ledger());
            char *plain = pawl_alloc(pawl_len(all) + 1);
            seen[p] = plain;
            for (const char *at = pawl_as_str(all); *at; at++)
                if (*at != '/')
                    *plain++ = *at;
            ledger_reset(NULL);
        }
        assert_string_equal(seen[0], seen[1]);
    }
}

static pawl_val write_what_is_raised(pawl_ctx *c, pawl_val raised)
{
    pawl_step(c, &WRITE, pawl_strf("outer:%s", pawl_get_str(raised, "name")));
    return pawl_vote(PAWL_APPROVE, raised);
}

static pawl_val raise_in_turn(pawl_ctx *c, pawl_val raised)
{
    pawl_step(c, &WRITE, pawl_strf("inner:%s", pawl_get_str(raised, "name")));
    pawl_approve(c, "own", NULL, NULL);
    pawl_child(c, "raiser", NULL, NULL);
    return NULL;
}

static pawl_val raise_in_a_child(pawl_ctx *c, pawl_val input)
{
    return pawl_approve(c, "childs", input, NULL);
}

static pawl_val two_approvers(pawl_ctx *c, pawl_val input)
{
    (void)input;
    pawl_use_approver(c, "outer", write_what_is_raised);
    pawl_use_approver(c, "inner", raise_in_turn);
    return pawl_approve(c, "act", pawl_int(1), &(pawl_approve_opts){"Why."});
}

static void with_a_raiser(pawl_app *app)
{
    pawl_add_workflow(app, "main", two_approvers);
    pawl_add_workflow(app, "raiser", raise_in_a_child);
}

static void a_approver_never_hears_its_own_raises(void **state)
{
    (void)state;
    assert_output(sweep_with(with_a_raiser, NULL, "inner:act outer:own outer:childs outer:act ", NULL),
                  "{'name': 'act', 'message': 'Why.', 'payload': 1}");
}

static pawl_val install_and_leave(pawl_ctx *c, pawl_val input)
{
    pawl_use_approver(c, "gone", write_what_is_raised);
    return input;
}

static pawl_val raise_after_the_scope(pawl_ctx *c, pawl_val input)
{
    pawl_scope(c, "short", install_and_leave, input, NULL);
    return pawl_approve(c, "act", input, NULL);
}

static void a_approver_ends_with_its_scope(void **state)
{
    (void)state;
    assert_status(sweep(raise_after_the_scope, NULL, ""), "waiting");
}

static pawl_val wait_long(pawl_ctx *c, pawl_val raised)
{
    (void)raised;
    return pawl_receive_signal(c, "never", NULL);
}

static pawl_val slow_approver_first(pawl_ctx *c, pawl_val input)
{
    pawl_use_approver(c, "outer", write_what_is_raised);
    pawl_use_approver(c, "slow", wait_long);
    return pawl_approve(c, "act", input, NULL);
}

static void a_cancel_skips_the_remaining_approvers(void **state)
{
    (void)state;
    assert_status(sweep(slow_approver_first, "[{'cancel': 'never'}]", ""), "cancelled");
}

static pawl_val give_the_data(pawl_ctx *c, pawl_val raised)
{
    (void)c;
    return pawl_get(raised, "payload");
}

static pawl_val answer_with_the_input(pawl_ctx *c, pawl_val input)
{
    pawl_use_approver(c, "echo", give_the_data);
    return pawl_approve(c, "act", input, &(pawl_approve_opts){.schema = "{\"type\": \"integer\"}"});
}

static void a_approvers_answer_and_value_are_checked(void **state)
{
    (void)state;
    assert_error(run_main(host_for(answer_with_the_input, NULL), pawl_bool(true)), "invalid");
    assert_error(run_main(host_for(answer_with_the_input, NULL), pawl_vote(PAWL_APPROVE, pawl_str("1"))),
                 "invalid");
    assert_output(run_main(host_for(answer_with_the_input, NULL), pawl_vote(PAWL_APPROVE, pawl_int(1))), "1");
}

static pawl_val restart(pawl_ctx *c, pawl_val service)
{
    pawl_approve(c, "restart", pawl_object("service", service, NULL), NULL);
    pawl_val refusal = pawl_catch(c);
    return refusal ? pawl_str(pawl_failure_message(refusal)) : service;
}

static pawl_val restart_under_a_policy(pawl_ctx *c, pawl_val services)
{
    pawl_use_policy(c, "ops",
                    json("[{'match': {'service': 'test-db'}, 'action': 'reject', 'reason': 'by hand'},"
                         " {'request': 'restart', 'match': {'service': 'test-*'}, 'action': 'approve'}]"));
    return pawl_fork(c, "each", restart, services, NULL);
}

static void a_policys_first_match_wins_and_the_runs_own_is_outermost(void **state)
{
    (void)state;
    const pawl_sweep_opts opts = {
        .test.answers = json("[{'reject': 'restart'}]"),
        .settings = json("{'policy': [{'match': {'service': '*-dns'}, 'action': 'reject'}]}")};
    assert_output(
        sweep_with(setup_for(restart_under_a_policy), json("['test-web', 'test-db', 'test-dns', 'web']"), "",
                   &opts),
        "['test-web', '\\'restart\\' was rejected by approver \\'ops\\': by hand',"
        " '\\'restart\\' was rejected by approver \\'policy\\'', '\\'restart\\' was rejected by test']");
}

static pawl_val policy_from_input(pawl_ctx *c, pawl_val rules)
{
    pawl_use_policy(c, "given", rules);
    return pawl_step(c, &WRITE, rules);
}

static void a_policy_with_a_mistake_fails_its_scope(void **state)
{
    (void)state;
    assert_error(run_main(host_for(policy_from_input, NULL), json("[{'action': 'aprove'}]")), "invalid");
    assert_string_equal(ledger(), "");
}

static pawl_val raise_the_amount(pawl_ctx *c, pawl_val raised)
{
    (void)c;
    bool is_hook = strcmp(pawl_get_str(raised, "name"), "price") == 0;
    return is_hook ? pawl_vote(PAWL_APPROVE, pawl_int(1000)) : NULL;
}

static pawl_val pay(pawl_ctx *c, pawl_val amount)
{
    pawl_use_approver(c, "hook", raise_the_amount);
    amount = pawl_approve(c, "price", amount, NULL);
    amount = pawl_approve(c, "pay", amount, NULL);
    return pawl_step(c, &WRITE_ONCE, amount);
}

/* Case A4 */
static void the_approver_sees_the_amount_that_a_hook_changed(void **state)
{
    (void)state;
    pawl_host *host = host_for(pay, NULL);
    run_main(host, pawl_int(10));
    assert_ok(pawl_test_crash(host, 0, NULL));
    assert_json(pawl_get(sole_request(host, "r"), "payload"), "1000");
    assert_refused(pawl_decide(host, "never-issued", PAWL_APPROVE, NULL), "not_found");
    assert_status(pawl_test_wait(host, "r"), "waiting");
    assert_output(decide_sole(host, "r", true, NULL), "1000");
    assert_string_equal(ledger(), "1000 ");
}

static pawl_val asks_plainly(pawl_ctx *c, pawl_val input)
{
    return pawl_approve(c, "act", input, NULL);
}

static void a_approver_that_new_code_adds_does_not_answer_for_a_person_already_asked(void **state)
{
    (void)state;
    pawl_host *host = host_for(asks_plainly, NULL);
    run_main(host, NULL);
    assert_ok(pawl_test_crash(host, 0, setup_for(slow_approver_first)));
    assert_error(decide_sole(host, "r", false, NULL), "rejected");
    assert_string_equal(ledger(), "");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(with_no_answer_a_person_is_asked),
        RIG_TEST(approvers_are_heard_innermost_first_and_the_outermost_value_wins),
        RIG_TEST(the_first_reject_ends_it),
        RIG_TEST(propagate_beats_approve_from_either_side),
        RIG_TEST(a_approver_that_fails_fails_the_approval),
        RIG_TEST(a_parents_approvers_hear_its_children_and_theirs),
        RIG_TEST(child_runs_change_no_verdict),
        RIG_TEST(a_approver_never_hears_its_own_raises),
        RIG_TEST(a_approver_ends_with_its_scope),
        RIG_TEST(a_cancel_skips_the_remaining_approvers),
        RIG_TEST(a_approvers_answer_and_value_are_checked),
        RIG_TEST(a_policys_first_match_wins_and_the_runs_own_is_outermost),
        RIG_TEST(a_policy_with_a_mistake_fails_its_scope),
        RIG_TEST(the_approver_sees_the_amount_that_a_hook_changed),
        RIG_TEST(a_approver_that_new_code_adds_does_not_answer_for_a_person_already_asked),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
