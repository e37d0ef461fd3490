/* Observers hear of each thing once it is on disk, and never of replayed work. */
#include "tests/workflow/rig.h"

#include <string.h>

static pawl_val fails_at_first(pawl_io *io UNUSED, pawl_val input)
{
    return pawl_get_int(pawl_current(), "attempt") == 1 ? pawl_fail("busy", "later") : input;
}

static pawl_val does_a_bit_of_each(pawl_ctx *c, pawl_val input)
{
    static const pawl_step_def flaky = {"flaky", fails_at_first, .retry = {2, 10}};
    pawl_step(c, &flaky, input);
    pawl_approve(c, "gate", NULL, NULL);
    return pawl_llm(c, "ask", &(pawl_llm_opts){.prompt = "hi"});
}

static void listens(const pawl_event *event, void *data UNUSED)
{
    static const char *const names[] = {"run",  "parked", "/run",  "step",  "/step", "model",  "/model",
                                        "tool", "/tool",  "retry", "chunk", "asked", "warning"};
    ledger_add(names[event->kind]);
    if (event->kind == PAWL_EVENT_RUN_ENDED)
        ledger_add(pawl_get_str(pawl_report(event->host, event->run), "status"));
    if (event->kind == PAWL_EVENT_ASKED && pawl_len(pawl_requests(event->host, event->run)) != 1)
        ledger_add("unstored");
}

static void setup(pawl_app *app)
{
    pawl_add_workflow(app, "main", does_a_bit_of_each);
    pawl_observe(app, listens, NULL);
}

static pawl_test_opts scripted(void)
{
    return (pawl_test_opts){json("{'rules': [{'say': 'hello'}]}"), json("[{'approve': 'gate'}]")};
}

static void events_come_in_order_and_a_replay_adds_none(void **state UNUSED)
{
    const pawl_test_opts opts = scripted();
    pawl_host *host = host_with(setup, &opts);
    begin_main(host, NULL);
    pawl_test_advance(host, 10);
    assert_string_equal(ledger(), "run step retry step /step asked parked ");
    ledger_reset(NULL);
    assert_ok(pawl_test_crash(host, 0, NULL));
    assert_output(pawl_test_wait(host, "r"), "'hello'");
    assert_ok(pawl_replay(host, "r"));
    assert_string_equal(ledger(), "model chunk /model /run completed ");
}

static pawl_val heard_nothing_twice(pawl_host *host UNUSED, pawl_val report UNUSED, void *state UNUSED)
{
    static const char *const once[] = {" run ", " /step ", " asked ", " /model ", " /run "};
    const char *heard = pawl_as_str(pawl_strf(" %s", ledger()));
    for (size_t i = 0; i < sizeof once / sizeof *once; i++) {
        const char *first = strstr(heard, once[i]);
        if (strstr(heard, "unstored") || (first && strstr(first + 1, once[i])))
            return pawl_fail("twice", "it heard%s", heard);
    }
    return NULL;
}

static void wherever_it_restarts_nothing_that_happened_once_is_heard_twice(void **state UNUSED)
{
    const pawl_sweep_opts opts = {scripted(), .check = heard_nothing_twice};
    assert_output(sweep_with(setup, NULL, NULL, &opts), "'hello'");
}

static void stops_on_start(const pawl_event *event, void *data UNUSED)
{
    if (event->kind == PAWL_EVENT_RUN_STARTED)
        pawl_cancel(event->host, event->run, &(pawl_command_opts){.reason = "seen enough"});
}

static void setup_with_two(pawl_app *app)
{
    setup(app);
    pawl_observe(app, stops_on_start, NULL);
}

static void the_start_of_a_run_hands_over_a_way_to_cancel_it(void **state UNUSED)
{
    assert_string_equal(message_in(run_main(host_with(setup_with_two, NULL), NULL)), "seen enough");
    assert_mentions(ledger(), "/run cancelled ");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(events_come_in_order_and_a_replay_adds_none),
        RIG_TEST(wherever_it_restarts_nothing_that_happened_once_is_heard_twice),
        RIG_TEST(the_start_of_a_run_hands_over_a_way_to_cancel_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
