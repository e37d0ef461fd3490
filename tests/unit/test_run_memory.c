/* A run in which any one allocation fails is put down and taken up again, and comes to the same end. */
#include "engine/base/frame.h"
#include "tests/unit/support.h"

#include <pawl/test.h>

static pawl_val echoes(pawl_io *io UNUSED, pawl_val input)
{
    return input;
}

static const pawl_step_def FORGET = {"forget", echoes};
static const pawl_step_def ECHO = {"echo", echoes, &FORGET};

static pawl_val echo_in_turn(pawl_ctx *c, pawl_val item)
{
    return pawl_step(c, &ECHO, item);
}

static pawl_val takes_the_lock(pawl_ctx *c, pawl_val item)
{
    return pawl_scope(c, "turn", echo_in_turn, item, &(pawl_scope_opts){.lock = "door"});
}

static pawl_val changes_its_mind(pawl_ctx *c, pawl_val item)
{
    echo_in_turn(c, item);
    return pawl_fail("no", "not this one");
}

static pawl_val does_a_bit_of_each(pawl_ctx *c, pawl_val items)
{
    pawl_val all = pawl_fork(c, "each", takes_the_lock, items, NULL);
    pawl_scope(c, "try", changes_its_mind, items, NULL);
    pawl_val code = pawl_str(pawl_failure_code(pawl_catch(c)));
    pawl_send_signal(c, "r", "self", code);
    pawl_sleep(c, 5000);
    all = pawl_append(all, pawl_receive_signal(c, "self", NULL));
    return pawl_child(c, "echo", pawl_approve(c, "gate", all, NULL), NULL);
}

static void setup(pawl_app *app)
{
    pawl_add_step(app, &FORGET);
    pawl_add_workflow(app, "main", does_a_bit_of_each);
    pawl_add_workflow(app, "echo", echo_in_turn);
}

static val drive(pawl_host *host, val input)
{
    val report = pawl_start(host, "main", input, &(pawl_start_opts){.id = "r"});
    if (val_failed(report) || val_failed(report = pawl_test_wait(host, "r")))
        return report;
    const char *request = val_str_or(val_get(val_at(val_get(report, "waiting"), 0), "id"), NULL);
    if (request)
        report = pawl_decide(host, request, PAWL_APPROVE, NULL);
    return !request || val_failed(report) ? report : pawl_test_wait(host, "r");
}

static val play(arena *a, val input)
{
    frame f = {a};
    frame_enter(&f);
    pawl_host *host = pawl_test_open(setup, NULL);
    val report = host ? drive(host, input) : f.error;
    pawl_close(host);
    frame_leave(&f);
    /* The caller's own call may fail, and the store has its own code for that. */
    if (a->failed || val_failed_as(report, "store"))
        return val_out_of_memory();
    return val_is_str(val_get(report, "status"), "completed") ? val_get(report, "output") : report;
}

static void whichever_allocation_fails_the_run_gives_the_same_output(void **state UNUSED)
{
    val input = loose("[1, 2]");
    assert_string_equal(printed(play(A, input)), "[1,2,\"no\"]");
    sweep_allocations(play, input);
}

int main(void)
{
    const struct CMUnitTest tests[] = {UNIT_TEST(whichever_allocation_fails_the_run_gives_the_same_output)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
