/* Notifications, sent to a command that the test kit stands in for. */
#include "sdk/host/host.h"
#include "tests/workflow/rig.h"

#include <stdio.h>

static const int64_t MINUTE_MS = 60000, DAY_MS = 86400000;

static struct {
    bool down;
    int attempts;
    char last[4096], keys[4096];
} receiver;

/* Writes "PROGRAM:EVENT" to the ledger, once for each id. */
static pawl_val receive(pawl_io *io UNUSED, pawl_val program)
{
    receiver.attempts++;
    if (receiver.down)
        return pawl_fail("command", "it is down");
    pawl_val heard = pawl_get(program, "input");
    const char *id = pawl_get_str(heard, "id");
    snprintf(receiver.last, sizeof receiver.last, "%s", pawl_json(heard));
    if (strstr(receiver.keys, id))
        return NULL;
    size_t len = strlen(receiver.keys);
    snprintf(receiver.keys + len, sizeof receiver.keys - len, "%s ", id);
    ledger_add(pawl_as_str(pawl_strf("%s:%s", pawl_as_str(pawl_at(pawl_get(program, "command"), 0)),
                                     pawl_get_str(heard, "event"))));
    return NULL;
}

static void reset(void *state)
{
    memset(&receiver, 0, sizeof receiver);
    ledger_reset(state);
}

static pawl_val last_heard(const char *key)
{
    return pawl_get(pawl_parse(receiver.last), key);
}

static const char TO_ONE[] = "{'notify': [{'command': ['a']}]}";

static pawl_host *begin_with(pawl_setup_fn setup, const char *settings, pawl_val input)
{
    reset(NULL);
    pawl_host *host = host_with(setup, &(pawl_test_opts){.exec = receive});
    assert_ok(pawl_start(host, "main", input, &(pawl_start_opts){"r", "job", json(settings)}));
    pawl_test_advance(host, 0);
    return host;
}

static pawl_val asks(pawl_ctx *c, pawl_val input)
{
    return pawl_approve(c, "pay", input, NULL);
}

static void a_request_and_the_end_are_each_told_once(void **state UNUSED)
{
    pawl_host *host = begin_with(setup_for(asks), TO_ONE, pawl_int(10));
    assert_true(pawl_equal(last_heard("request"), pawl_at(pawl_requests(host, "r"), 0)));
    assert_mentions(pawl_as_str(last_heard("text")), "job (run r): pay needs approval");
    assert_ok(pawl_test_crash(host, MINUTE_MS, NULL));
    assert_ok(pawl_signal(host, "r", "unrelated", NULL));
    pawl_test_advance(host, 0);
    approve_named(host, "pay");
    pawl_test_advance(host, 0);
    assert_string_equal(ledger(), "a:request a:completed ");
    assert_int_equal(receiver.attempts, 2);
    assert_json(pawl_with(pawl_parse(receiver.last), "id", NULL),
                "{'event': 'completed', 'text': 'job (run r) completed', 'time': 1767225660000, 'run': 'r',"
                " 'root': 'r', 'name': 'job', 'workflow': 'main', 'output': 10}");
    assert_int_equal(pawl_len(pawl_runs(host, NULL)), 1);
    assert_json(pawl_get(pawl_at(pawl_runs(host, &(pawl_runs_opts){.limit = 1}), 0), "id"), "'r'");
}

static pawl_val has_a_child_ask(pawl_ctx *c, pawl_val input)
{
    return pawl_child(c, "child", input, NULL);
}

static void family(pawl_app *app)
{
    pawl_add_workflow(app, "main", has_a_child_ask);
    pawl_add_workflow(app, "child", asks);
}

static pawl_val all_were_told(pawl_host *host, pawl_val report UNUSED, void *state UNUSED)
{
    pawl_test_advance(host, MINUTE_MS);
    const char *log = ledger();
    bool told = strstr(log, "a:request ") && strstr(log, "a:completed ") && strstr(log, "b:completed ");
    return told && strlen(log) == strlen("a:request a:completed b:completed ") ? NULL
                                                                               : pawl_fail("told", "%s", log);
}

static void each_target_hears_what_it_wants_wherever_a_crash_falls(void **state UNUSED)
{
    pawl_sweep_opts opts = {
        {.answers = json("[{'approve': 'pay'}]"), receive},
        json("{'notify': [{'command': ['a']}, {'command': ['b'], 'events': ['completed']}]}"),
        reset,
        all_were_told};
    assert_ok(pawl_test_sweep(family, "main", pawl_int(1), &opts));
}

static void one_arrives_after_two_days_of_a_receiver_down_and_a_crash(void **state UNUSED)
{
    pawl_host *host = begin_with(setup_for(asks), TO_ONE, pawl_int(10));
    receiver.down = true;
    assert_ok(pawl_cancel(host, "r", &(pawl_command_opts){.reason = "not today"}));
    pawl_test_advance(host, DAY_MS);
    assert_ok(pawl_test_crash(host, MINUTE_MS, NULL));
    pawl_test_advance(host, DAY_MS);
    assert_json(pawl_get(pawl_at(pawl_runs(host, NULL), 0), "workflow"), "'pawl.notify'");
    receiver.down = false;
    pawl_test_advance(host, 60 * MINUTE_MS);
    assert_string_equal(ledger(), "a:request a:cancelled ");
    assert_json(last_heard("error"), "{'code': 'cancelled', 'message': 'not today'}");
    assert_int_equal(pawl_len(pawl_runs(host, NULL)), 1);
}

static pawl_val fails(pawl_ctx *c UNUSED, pawl_val input)
{
    return pawl_fail("broken", "%s", pawl_json(input));
}

static void notifying_app(pawl_app *app)
{
    pawl_add_workflow(app, "main", fails);
    pawl_set_setting(app, "notify", pawl_get(json(TO_ONE), "notify"));
}

static void one_that_gives_up_tells_nobody_and_can_be_retried(void **state UNUSED)
{
    pawl_host *host = begin_with(notifying_app, "{}", NULL);
    int64_t began_ms = pawl_test_now(host);
    receiver.down = true;
    assert_ok(pawl_retry(host, "r", NULL));
    pawl_test_advance(host, 30 * DAY_MS);
    pawl_val runs = pawl_runs(host, NULL);
    assert_int_equal(pawl_len(runs), 2);
    assert_status(pawl_at(runs, 0), "failed");
    assert_in_range(pawl_get_int(pawl_at(runs, 0), "updated") - began_ms, 3 * DAY_MS, 4 * DAY_MS);
    receiver.down = false;
    assert_ok(pawl_retry(host, pawl_get_str(pawl_at(runs, 0), "id"), NULL));
    pawl_test_advance(host, 0);
    assert_string_equal(ledger(), "a:failed a:failed ");
}

static pawl_val sleeps(pawl_ctx *c, pawl_val input UNUSED)
{
    return pawl_sleep(c, 1);
}

static void a_divergence_is_told_once_however_often_it_is_tried(void **state UNUSED)
{
    pawl_host *host =
        begin_with(setup_for(asks), "{'notify': [{'command': ['a'], 'events': ['diverged']}]}", NULL);
    assert_ok(pawl_test_crash(host, 0, setup_for(sleeps)));
    approve_named(host, "pay");
    for (int i = 0; i < 3; i++)
        assert_status(pawl_test_wait(host, "r"), "diverged");
    assert_int_equal(receiver.attempts, 1);
    assert_json(pawl_get(last_heard("error"), "code"), "'diverged'");
}

static void a_run_whose_records_make_no_sense_tells_of_its_quarantine(void **state UNUSED)
{
    pawl_host *host = begin_with(setup_for(asks), TO_ONE, NULL);
    arena a = {0};
    run_info info;
    assert_null(host_find_run(host, &a, "r", &info));
    const store_record nonsense = {63, 0, slice_of("")};
    store_op claim = {OP_CLAIM, .claim = {.run = "r", .also_statuses = RUN_BIT(RUN_WAITING), .limit = 1}, &a};
    store_op commit = {
        OP_COMMIT, .commit = {"r", info.epoch + 1, info.position, &nonsense, 1, .status = RUN_QUEUED}, &a};
    host_write(host, (store_op *const[]){&claim, &commit}, 2);
    arena_free(&a);
    assert_status(pawl_test_wait(host, "r"), "quarantined");
    assert_string_equal(ledger(), "a:request a:quarantined ");
}

static pawl_val asks_then_fails(pawl_ctx *c, pawl_val input)
{
    asks(c, input);
    return fails(c, input);
}

static void what_the_checks_match_is_masked(void **state UNUSED)
{
    pawl_host *host = begin_with(setup_for(asks_then_fails),
                                 "{'notify': [{'command': ['a']}], 'agent': {'name': 'x', 'checks':"
                                 " [{'name': 'word', 'hook': 'pre_response', 'match': 'swordfish'}]}}",
                                 pawl_str("open swordfish"));
    assert_mentions(receiver.last, "open ");
    assert_null(strstr(receiver.last, "swordfish"));
    approve_named(host, "pay");
    pawl_test_advance(host, 0);
    assert_mentions(pawl_as_str(last_heard("text")), "failed: \"open ");
    assert_null(strstr(receiver.last, "swordfish"));
}

static void a_large_payload_or_output_is_left_out(void **state UNUSED)
{
    pawl_host *host = begin_with(setup_for(asks), TO_ONE, pawl_strf("%100000s", ""));
    assert_json(last_heard("cut"), "true");
    assert_string_equal(pawl_get_str(last_heard("request"), "id"), request_named(host, "pay"));
    approve_named(host, "pay");
    pawl_test_advance(host, 0);
    assert_json(last_heard("event"), "'completed'");
    assert_false(pawl_has(pawl_parse(receiver.last), "output"));
}

static void a_bad_target_is_refused_at_the_start(void **state UNUSED)
{
    static const char *const BAD[][2] = {
        {"{'command': ['a']}", "a list of targets"},
        {"[5]", "a target needs"},
        {"[{'command': []}]", "list of strings"},
        {"[{'command': ['a'], 'url': 'http://127.0.0.1'}]", "a command has no \"url\""},
        {"[{'command': ['a'], 'events': ['done']}]", "takes request"},
        {"[{'command': ['a'], 'attempts': 0}]", "from 1 up"},
        {"[{'url': 'file:///tmp/x'}]", "url"},
        {"[{'url': 'http://127.0.0.1/{{run}}'}]", "placeholders"},
        {"[{'url': 'http://127.0.0.1', 'signing_secret_env': 'not a name'}]", "names of variables"}};
    pawl_host *host = host_for(asks, NULL);
    for (size_t i = 0; i < COUNT_OF(BAD); i++) {
        pawl_start_opts opts = {.settings = pawl_object("notify", json(BAD[i][0]), NULL)};
        assert_mentions(pawl_failure_message(pawl_start(host, "main", NULL, &opts)), BAD[i][1]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(a_request_and_the_end_are_each_told_once),
        RIG_TEST(each_target_hears_what_it_wants_wherever_a_crash_falls),
        RIG_TEST(one_arrives_after_two_days_of_a_receiver_down_and_a_crash),
        RIG_TEST(one_that_gives_up_tells_nobody_and_can_be_retried),
        RIG_TEST(a_divergence_is_told_once_however_often_it_is_tried),
        RIG_TEST(a_run_whose_records_make_no_sense_tells_of_its_quarantine),
        RIG_TEST(what_the_checks_match_is_masked),
        RIG_TEST(a_large_payload_or_output_is_left_out),
        RIG_TEST(a_bad_target_is_refused_at_the_start),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
