/* Every function that takes a public struct refuses one with anything in its reserved space. */
#include "journal/base/check.h"
#include "tests/workflow/rig.h"

#define LATER .reserved_[COUNT_OF((pawl_usage){0}.reserved_) - 1] = 1
#define COMPLAINT "reserved space is not zero"
#define assert_complains(v) assert_mentions(pawl_failure_message(v), COMPLAINT)

static pawl_val writes(pawl_ctx *c, pawl_val input UNUSED)
{
    return pawl_step(c, &WRITE, pawl_str("ran"));
}

static pawl_val echoes(pawl_io *io UNUSED, pawl_val input)
{
    ledger_add("ran");
    return input;
}

static const pawl_step_def LATER_STEP = {"later", echoes, LATER};
static const pawl_tool_def LATER_TOOL = {"later", .workflow = writes, LATER};
static const pawl_schedule_opts LATER_SCHEDULE = {.every_ms = 1000, .workflow = "main", LATER};

static pawl_val calls_durably(pawl_ctx *c, pawl_val input UNUSED)
{
    static const pawl_step_def later_retries = {"later", echoes, .retry = {LATER}};
    pawl_val one = json("['true']"), said = json("[]");
    const char *url = "http://127.0.0.1/";
#define TRY(call) ((void)(call), said = pawl_append(said, pawl_str(pawl_failure_message(pawl_catch(c)))))
    TRY(pawl_step(c, &LATER_STEP, NULL));
    TRY(pawl_step(c, &later_retries, NULL));
    TRY(pawl_exec(c, "a", &(pawl_exec_opts){one, LATER}));
    TRY(pawl_exec(c, "a", &(pawl_exec_opts){one, .retry = {LATER}}));
    TRY(pawl_http(c, "a", &(pawl_http_opts){.url = url, LATER}));
    TRY(pawl_http(c, "a", &(pawl_http_opts){.url = url, .retry = {LATER}}));
    TRY(pawl_scope(c, "a", writes, NULL, &(pawl_scope_opts){LATER}));
    TRY(pawl_fork(c, "a", writes, one, &(pawl_fork_opts){LATER}));
    TRY(pawl_race(c, "a", writes, one, &(pawl_fork_opts){LATER}));
    TRY(pawl_checkpoint(c, "a", writes, NULL, &(pawl_checkpoint_opts){LATER}));
    TRY(pawl_budget(c, "a", writes, NULL, &(pawl_budget_opts){LATER}));
    TRY(pawl_receive_signal(c, "a", &(pawl_receive_opts){1, LATER}));
    TRY(pawl_child(c, "other", NULL, &(pawl_child_opts){LATER}));
    TRY(pawl_approve(c, "a", NULL, &(pawl_approve_opts){.timeout_ms = 1, LATER}));
    TRY(pawl_set_schedule(c, "a", &LATER_SCHEDULE));
    TRY(pawl_llm(c, "a", &(pawl_llm_opts){.prompt = "Hello.", LATER}));
    TRY(pawl_llm(c, "a", &(pawl_llm_opts){.prompt = "Hello.", .tools = &LATER_TOOL, .tool_count = 1}));
    return said;
}

static void durable_calls_refuse_and_do_nothing(void **state UNUSED)
{
    pawl_host *host = host_for(calls_durably, &(pawl_test_opts){json("{'rules': [{'say': 'Hi.'}]}")});
    pawl_val report = run_main(host, NULL), said = pawl_get(report, "output");
    assert_status(report, "completed");
    for (size_t i = 0; i < pawl_len(said); i++)
        assert_mentions(pawl_as_str(pawl_at(said, i)), COMPLAINT);
    assert_string_equal(ledger(), "");
}

static bool gives_one_item(pawl_batch_item *item, void *data)
{
    *item = (pawl_batch_item){LATER};
    return (*(int *)data)++ == 0;
}

static void notes_the_message(void *tag UNUSED, pawl_val report, void *data UNUSED)
{
    ledger_add(pawl_failure_message(report));
}

static pawl_val asks(pawl_ctx *c, pawl_val input)
{
    return pawl_approve(c, "go", input, NULL);
}

static void a_hosts_functions_refuse_and_change_nothing(void **state UNUSED)
{
    pawl_host *host = host_for(asks, NULL);
    begin_main(host, NULL);
    const pawl_command_opts command = {LATER};
    assert_complains(pawl_start(host, "main", NULL, &(pawl_start_opts){LATER}));
    assert_complains(pawl_wait(host, "r", &(pawl_wait_opts){LATER}));
    assert_complains(pawl_decide(host, request_named(host, "go"), PAWL_APPROVE, &command));
    assert_complains(pawl_resolve(host, "r", PAWL_RESOLVE_FAIL, &command));
    assert_complains(pawl_cancel(host, "r", &command));
    assert_complains(pawl_retry(host, "r", &(pawl_retry_opts){LATER}));
    assert_complains(pawl_rerun(host, "r", 1, &(pawl_rerun_opts){LATER}));
    assert_complains(pawl_runs(host, &(pawl_runs_opts){LATER}));
    assert_complains(pawl_gc(host, &(pawl_gc_opts){LATER}));

    int given = 0;
    assert_complains(pawl_batch(host, "main", &(pawl_batch_opts){gives_one_item, .data = &given, LATER}));
    assert_ok(pawl_batch(host, "main", &(pawl_batch_opts){gives_one_item, notes_the_message, &given}));
    assert_mentions(ledger(), COMPLAINT);

    assert_string_equal(waits_now(host), "approval:go ");
    assert_int_equal(pawl_len(pawl_runs(host, NULL)), 1);
}

static void adds_a_step(pawl_app *app)
{
    pawl_add_step(app, &LATER_STEP);
}

static void adds_a_tool(pawl_app *app)
{
    pawl_add_tool(app, &LATER_TOOL);
}

static void adds_a_handler(pawl_app *app)
{
    pawl_add_handler(app, &(pawl_handler_def){"later", writes, LATER});
}

static void adds_a_schedule(pawl_app *app)
{
    pawl_add_workflow(app, "main", writes);
    pawl_add_schedule(app, "later", &LATER_SCHEDULE);
}

#define assert_does_not_open(call) \
    do { \
        pawl_frame *own = pawl_frame_open(); \
        assert_null(call); \
        assert_complains(pawl_error()); \
        pawl_frame_close(own); \
    } while (0)

static void a_host_does_not_open(void **state UNUSED)
{
    const pawl_setup_fn setups[] = {adds_a_step, adds_a_tool, adds_a_handler, adds_a_schedule};
    for (size_t i = 0; i < COUNT_OF(setups); i++)
        assert_does_not_open(pawl_test_open(setups[i], NULL));
    assert_does_not_open(pawl_open(NULL, &(pawl_open_opts){"memory:", LATER}));
    assert_does_not_open(pawl_test_open(NULL, &(pawl_test_opts){LATER}));
    assert_complains(pawl_test_sweep(setup_for(writes), "main", NULL, &(pawl_sweep_opts){LATER}));
    assert_complains(pawl_test_sweep(setup_for(writes), "main", NULL, &(pawl_sweep_opts){.test = {LATER}}));
}

static pawl_val counts_tokens(pawl_io *io, pawl_val request UNUSED)
{
    pawl_model_usage(io, &(pawl_usage){LATER});
    return pawl_str("Hi.");
}

static pawl_val talks(pawl_ctx *c, pawl_val model)
{
    return pawl_llm(c, "a", &(pawl_llm_opts){.prompt = "Hello.", .model = model});
}

static void adds_a_client(pawl_app *app)
{
    pawl_add_workflow(app, "main", talks);
    pawl_add_model_client(app, "mine", counts_tokens);
}

static void a_clients_usage_fails_its_attempt(void **state UNUSED)
{
    pawl_val model = json("{'provider': 'custom', 'client': 'mine', 'attempts': 1}");
    assert_mentions(pawl_json(run_main(host_with(adds_a_client, NULL), model)), COMPLAINT);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(durable_calls_refuse_and_do_nothing),
        RIG_TEST(a_hosts_functions_refuse_and_change_nothing),
        RIG_TEST(a_host_does_not_open),
        RIG_TEST(a_clients_usage_fails_its_attempt),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
