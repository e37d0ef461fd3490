/* The test kit itself: above all, that a sweep finds what it is meant to find. */
#include "tests/workflow/rig.h"

#include <string.h>

static pawl_val order(pawl_ctx *c, pawl_val input)
{
    (void)input;
    pawl_step(c, &WRITE_UNDOABLE, pawl_str("charge"));
    pawl_sleep(c, 7LL * 24 * 3600 * 1000);
    pawl_val amount = pawl_approve(c, "large", pawl_int(5), NULL);
    pawl_step(c, &WRITE_ONCE, pawl_str("ship"));
    return amount;
}

static void a_sweep_tries_a_crash_and_an_eviction_at_each_position(void **state)
{
    (void)state;
    const pawl_sweep_opts opts = {.test.answers = json("[{'approve': 'large', 'value': 7}]")};
    pawl_val swept = pawl_test_sweep(setup_for(order), "main", NULL, &opts);
    assert_ok(swept);
    assert_true(pawl_get_int(swept, "positions") >= 12);
    assert_int_equal(pawl_get_int(swept, "trials"), 2 * pawl_get_int(swept, "positions") + 1);
    assert_output(pawl_get(swept, "report"), "7");
}

static void scripted_people_reject_and_cancel(void **state)
{
    (void)state;
    assert_error(sweep(order, "[{'reject': 'large'}]", "charge -charge "), "rejected");
    assert_status(sweep(order, "[{'cancel': 'sleep'}]", "charge -charge "), "cancelled");
    assert_status(sweep(order, NULL, "charge "), "waiting");
}

static int64_t passes;

static void forget_passes(void *state)
{
    (void)state;
    passes = 0;
}

static pawl_val reads_a_global(pawl_ctx *c, pawl_val input)
{
    pawl_step(c, &WRITE, pawl_int(++passes));
    return pawl_step(c, &WRITE, input);
}

static void a_sweep_finds_code_that_is_not_deterministic(void **state)
{
    (void)state;
    pawl_val swept =
        pawl_test_sweep(setup_for(reads_a_global), "main", NULL, &(pawl_sweep_opts){.reset = forget_passes});
    assert_refused(swept, "sweep");
    assert_non_null(strstr(pawl_failure_message(swept), "the journal has step \"write\" with 1"));
}

static pawl_val writes(pawl_ctx *c, pawl_val input)
{
    return pawl_step(c, &WRITE, input);
}

static pawl_val wrote_just_once(pawl_host *host, pawl_val report, void *state)
{
    (void)host, (void)report, (void)state;
    return strcmp(ledger(), "x ") == 0 ? NULL : pawl_fail("twice", "the ledger has %s", ledger());
}

static void a_sweep_finds_a_step_that_is_not_idempotent(void **state)
{
    (void)state;
    const pawl_sweep_opts opts = {.reset = ledger_reset, .check = wrote_just_once};
    pawl_val swept = pawl_test_sweep(setup_for(writes), "main", pawl_str("x"), &opts);
    assert_string_equal(pawl_failure_message(swept), "with a crash at position 3 of 5: the ledger has x x ");
}

static void time_passes_only_when_asked(void **state)
{
    (void)state;
    pawl_host *host = host_for(order, NULL);
    int64_t start_ms = pawl_test_now(host);
    assert_ok(pawl_start(host, "main", NULL, &(pawl_start_opts){.id = "r"}));
    assert_string_equal(ledger(), "");
    pawl_test_advance(host, 1000);
    assert_string_equal(ledger(), "charge ");
    assert_int_equal(pawl_test_now(host), start_ms + 1000);
    assert_json(pawl_get(pawl_at(pawl_get(pawl_wait(host, "r", NULL), "waiting"), 0), "name"), "'large'");
    assert_int_equal(pawl_test_now(host), start_ms + 7LL * 24 * 3600 * 1000);
}

static pawl_val asks_a_real_model(pawl_ctx *c, pawl_val input)
{
    (void)input;
    pawl_val model = json("{'provider': 'openai', 'name': 'm', 'base_url': 'http://127.0.0.1:9/v1'}");
    pawl_val answer = pawl_llm(c, "ask", &(pawl_llm_opts){.prompt = "hi", .model = model});
    return pawl_exec(c, "echo", &(pawl_exec_opts){.command = json("['echo']"), .input = answer});
}

static pawl_val echo(pawl_io *io, pawl_val program)
{
    (void)io;
    return pawl_get(program, "input");
}

static void no_real_model_or_program_is_called(void **state)
{
    (void)state;
    pawl_test_opts opts = {0};
    assert_error(run_main(host_for(asks_a_real_model, &opts), NULL), "model");
    opts.model = json("{'rules': [{'say': 'hello'}]}");
    assert_error(run_main(host_for(asks_a_real_model, &opts), NULL), "command");
    opts.exec = echo;
    assert_output(run_main(host_for(asks_a_real_model, &opts), NULL), "'hello'");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(a_sweep_tries_a_crash_and_an_eviction_at_each_position),
        RIG_TEST(scripted_people_reject_and_cancel),
        RIG_TEST(a_sweep_finds_code_that_is_not_deterministic),
        RIG_TEST(a_sweep_finds_a_step_that_is_not_idempotent),
        RIG_TEST(time_passes_only_when_asked),
        RIG_TEST(no_real_model_or_program_is_called),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
