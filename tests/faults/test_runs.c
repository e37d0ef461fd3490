/* Whole runs, on both hosts, with each write and each allocation failing in turn. */
#include "tests/faults/trial.h"

#include <pawl/agent.h>
#include <pawl/schedule.h>

enum { EVERY_WRITE = 1000, ALLOCATIONS = 180 };

static void sweep_everything(const story *s)
{
    sweep(s, ON_KIT, FAULT_READ, ALLOCATIONS);
    for (host_kind where = ON_KIT; where <= ON_REAL_HOST; where++) {
        for (fault kind = FAULT_WRITE; kind <= FAULT_DISK_RESTART; kind++)
            sweep(s, where, kind, EVERY_WRITE);
        sweep(s, where, FAULT_ALLOCATION, where == ON_KIT ? ALLOCATIONS : ALLOCATIONS / 6);
    }
}

static pawl_val acts(pawl_ctx *c, pawl_val label)
{
    return pawl_step(c, &ACT, label);
}

static pawl_val acts_if_approved(pawl_ctx *c, pawl_val label)
{
    return pawl_step(c, &ACT_ONCE, pawl_approve(c, "gate", label, NULL));
}

static pawl_val changes_its_mind(pawl_ctx *c, pawl_val label)
{
    pawl_step(c, &ACT_UNDOABLY, label);
    return pawl_fail("no", "not this one");
}

static pawl_val overspends(pawl_ctx *c, pawl_val label)
{
    pawl_spend(c, 15, 0);
    return acts(c, label);
}

static pawl_val does_a_bit_of_each(pawl_ctx *c, pawl_val items)
{
    pawl_val all = pawl_fork(c, "each", acts, items, NULL);
    pawl_scope(c, "try", changes_its_mind, pawl_str("tried"), NULL);
    all = pawl_append(all, pawl_str(pawl_failure_code(pawl_catch(c))));
    all = pawl_append(all, pawl_step(c, &ACT_ONCE, pawl_receive_signal(c, "go", NULL)));
    all = pawl_append(all, pawl_budget(c, "purse", overspends, pawl_str("dear"), &(pawl_budget_opts){10}));
    return pawl_append(all, pawl_child(c, "gated", pawl_str("child"), NULL));
}

static void add_workflows(pawl_app *app)
{
    pawl_add_workflow(app, "main", does_a_bit_of_each);
    pawl_add_workflow(app, "gated", acts_if_approved);
}

static void play_workflow(void)
{
    pawl_val signal = pawl_str("signalled");
    start("main", "r", json("['a', 'b']"), NULL);
    settle("r");
    granted(ASK(pawl_signal(host, "r", "go", signal)), NULL);
    expect_json(attend("r"), "['a', 'b', 'no', 'signalled', 'dear', 'child']");
    expect_text(ledger_sorted(), "-tried a b child dear signalled tried");
}

static void check_cost(void)
{
    expect_json(val_get(pawl_report(host, "r"), "cost"), "15");
}

static void a_workflow_comes_to_the_same_end(void **state UNUSED)
{
    sweep_everything(&(story){add_workflows, NULL, play_workflow, check_cost});
}

static pawl_val acts_and_waits(pawl_ctx *c, pawl_val label)
{
    pawl_step(c, &ACT_UNDOABLY, label);
    return pawl_child(c, "gated", pawl_str("never"), NULL);
}

static void add_waiting_workflow(pawl_app *app)
{
    pawl_add_workflow(app, "main", acts_and_waits);
    pawl_add_workflow(app, "gated", acts_if_approved);
}

static void play_cancel(void)
{
    start("main", "r", pawl_str("held"), NULL);
    while (val_len(granted(ASK(pawl_requests(host, "r")), NULL)) == 0)
        pass_time();
    granted(ASK(pawl_cancel(host, "r", &(pawl_command_opts){.reason = "enough"})), "too_late");
    while (val_len(granted(ASK(pawl_runs(host, &(pawl_runs_opts){"cancelled"})), NULL)) < 2)
        pass_time();
    expect_text(ledger_in_order(), "held -held");
    expect_json(granted(ASK(pawl_requests(host, NULL)), NULL), "[]");
}

static void an_acknowledged_cancel_is_carried_out(void **state UNUSED)
{
    sweep_everything(&(story){add_waiting_workflow, NULL, play_cancel});
}

static pawl_val looks(pawl_ctx *c, pawl_val arguments)
{
    return pawl_step(c, &ACT, pawl_get(arguments, "what"));
}

static pawl_val pays(pawl_ctx *c, pawl_val arguments)
{
    return pawl_step(c, &ACT_ONCE, pawl_get(arguments, "what"));
}

static void add_tools(pawl_app *app)
{
    static const char PARAMETERS[] =
        "{\"type\": \"object\", \"properties\": {\"what\": {\"type\": \"string\"}}}";
    pawl_add_tool(app, &(pawl_tool_def){"look", "Looks.", PARAMETERS, .workflow = looks});
    pawl_add_tool(app, &(pawl_tool_def){"pay", "Pays.", PARAMETERS, .workflow = pays, .ask = true});
}

static pawl_val agent_in_session(void)
{
    write_file("agent.yaml", "name: clerk\n"
                             "model:\n"
                             "  provider: script\n"
                             "  rules:\n"
                             "    - {user: Thanks, say: Welcome.}\n"
                             "    - {user: Pay, call: {name: look, arguments: {what: bill}}}\n"
                             "    - {result: bill, call: {name: pay, arguments: {what: rent}}}\n"
                             "    - say: 'Paid the {{result}}.'\n");
    return pawl_with(granted(pawl_agent_file("agent.yaml"), NULL), "session", pawl_str("s"));
}

static void play_turns(void)
{
    pawl_val settings = agent_in_session();
    start(PAWL_AGENT, "t1", pawl_str("Pay."), settings);
    settle("t1");
    start(PAWL_AGENT, "t2", pawl_str("Thanks."), settings);
    expect_json(attend("t1"), "'Paid the rent.'");
    expect_json(attend("t2"), "'Welcome.'");
    expect_text(ledger_in_order(), "bill rent");
    pawl_val messages = val_get(granted(ASK(pawl_session(host, "s")), NULL), "messages"), roles = NULL;
    for (size_t i = 0; i < val_len(messages); i++)
        roles = pawl_append(roles, val_get(val_at(messages, i), "role"));
    expect_json(roles,
                "['user', 'assistant', 'tool', 'assistant', 'tool', 'assistant', 'user', 'assistant']");
}

static void turns_leave_the_same_session(void **state UNUSED)
{
    sweep_everything(&(story){add_tools, NULL, play_turns});
}

static pawl_val passes_through(pawl_ctx *c, pawl_val name)
{
    acts(c, pawl_strf("%s-in", pawl_as_str(name)));
    pawl_sleep(c, 1500);
    return acts(c, pawl_strf("%s-out", pawl_as_str(name)));
}

static void add_passage(pawl_app *app)
{
    pawl_add_workflow(app, "passage", passes_through);
}

static bool is_in_line(const char *id)
{
    pawl_val waits = val_get(granted(ASK(pawl_report(host, id)), NULL), "waiting");
    return strcmp(text_in(val_at(waits, 0), "kind"), "queue") == 0;
}

static void play_queue(void)
{
    static const char *const IDS[] = {"a", "b", "c"};
    pawl_val settings = json("{'queue': {'name': 'door', 'limit': 1}}");
    for (size_t i = 0; i < COUNT_OF(IDS); i++) {
        start("passage", IDS[i], pawl_str(IDS[i]), settings);
        /* The order is of those that wait, and a run that meets a fault gets into the line late. */
        while (!is_in_line(IDS[i]) && ledger_count(pawl_as_str(pawl_strf("%s-in", IDS[i]))) == 0)
            pass_time();
    }
    for (size_t i = 0; i < COUNT_OF(IDS); i++)
        attend(IDS[i]);
    expect_text(ledger_in_order(), "a-in a-out b-in b-out c-in c-out");
}

static void a_queue_keeps_its_limit_and_its_order(void **state UNUSED)
{
    sweep_everything(&(story){add_passage, NULL, play_queue});
}

enum { TICK_MS = 2000, TICKS = 2 };

static pawl_val ticks(pawl_ctx *c, pawl_val input)
{
    long long time_ms = pawl_get_int(input, "time");
    /* It lasts past the next time, which must wait for it. */
    acts(c, pawl_strf("+%lld", time_ms));
    pawl_sleep(c, TICK_MS + TICK_MS / 4);
    return acts(c, pawl_strf("%lld", time_ms));
}

static pawl_val plans(pawl_ctx *c, pawl_val input UNUSED)
{
    return pawl_get(pawl_set_schedule(c, "often",
                                      &(pawl_schedule_opts){.every_ms = TICK_MS,
                                                            .workflow = "tick",
                                                            .catch_up = PAWL_CATCH_UP_ALL,
                                                            .overlap = PAWL_OVERLAP_WAIT}),
                    "next");
}

static void add_schedule(pawl_app *app)
{
    pawl_add_workflow(app, "plan", plans);
    pawl_add_workflow(app, "tick", ticks);
    pawl_add_schedule(app, "seldom", &(pawl_schedule_opts){"0 0 29 2 *", .workflow = "tick"});
}

static const char *tick_label(int64_t first_ms, size_t index)
{
    return pawl_as_str(pawl_strf("%lld", (long long)first_ms + (long long)index * TICK_MS));
}

static void play_schedule(void)
{
    start("plan", "p", NULL, NULL);
    int64_t first_ms = pawl_as_int(attend("p"));
    while (ledger_count(tick_label(first_ms, TICKS - 1)) == 0)
        pass_time();
    granted(ASK(pawl_unschedule(host, "often")), "not_found");
    pawl_val runs = granted(ASK(pawl_runs(host, NULL)), NULL);
    size_t count = val_len(runs) - 1;
    pawl_val expected = pawl_str("");
    for (size_t i = 0; i < count; i++) {
        const char *label = tick_label(first_ms, i);
        expect_text(pawl_as_str(attend(text_in(val_at(runs, count - 1 - i), "id"))), label);
        expected = pawl_strf("%s%s+%s %s", pawl_as_str(expected), i > 0 ? " " : "", label, label);
    }
    expect_text(ledger_in_order(), pawl_as_str(expected));
    pawl_val left = granted(ASK(pawl_schedules(host)), NULL);
    expect_text(text_in(val_at(left, 0), "name"), "seldom");
    assert_int_equal(val_len(left), 1);
}

static void a_schedule_gives_each_time_one_run(void **state UNUSED)
{
    sweep_everything(&(story){add_schedule, NULL, play_schedule});
}

static void play_notifications(void)
{
    start("main", "r", pawl_str("paid"), json("{'notify': [{'command': ['tell']}]}"));
    attend("r");
    while (val_len(granted(ASK(pawl_runs(host, NULL)), NULL)) > 1)
        pass_time();
    expect_text(ledger_sorted(), "asked paid told:completed told:request");
}

static pawl_val asks_and_acts(pawl_ctx *c, pawl_val label)
{
    acts(c, pawl_approve(c, "gate", pawl_str("asked"), NULL));
    return acts(c, label);
}

static void add_asking_workflow(pawl_app *app)
{
    pawl_add_workflow(app, "main", asks_and_acts);
}

static void no_notification_is_lost(void **state UNUSED)
{
    for (fault kind = FAULT_ALLOCATION; kind <= FAULT_DISK_RESTART; kind++)
        sweep(&(story){add_asking_workflow, NULL, play_notifications}, ON_KIT, kind, ALLOCATIONS);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_workflow_comes_to_the_same_end),
        cmocka_unit_test(an_acknowledged_cancel_is_carried_out),
        cmocka_unit_test(turns_leave_the_same_session),
        cmocka_unit_test(a_queue_keeps_its_limit_and_its_order),
        cmocka_unit_test(a_schedule_gives_each_time_one_run),
        cmocka_unit_test(no_notification_is_lost),
    };
    cmocka_set_test_filter(argc > 1 ? argv[1] : NULL);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
