/* A store on another machine can fail any one read. That is never taken for an answer. */
#include "journal/backend.h"
#include "sdk/host/host.h"
#include "tests/workflow/turns.h"

#include <string.h>

static const store_backend *real;
static store_backend flaky;
static int countdown; /* the read that brings it to 0 fails */
static bool is_away;

static bool fails(store_reader *r)
{
    is_away = --countdown == 0;
    return is_away && !problem_set(&r->problem, "it is away");
}

static store_result get_row(store *s, store_reader *r, const char *key, store_row *row)
{
    return fails(r) ? STORE_FAILED : real->get_row(s, r, key, row);
}

static store_result read_records(store *s, store_reader *r, const char *id, uint64_t from, size_t limit,
                                 store_record **records, size_t *count)
{
    return fails(r) ? STORE_FAILED : real->read(s, r, id, from, limit, records, count);
}

static store_standing stand(store *s)
{
    return (store_standing){.away = is_away, real->stand(s).owner};
}

static void fail_read(pawl_host *host, int number)
{
    if (host->store->backend != &flaky) {
        real = host->store->backend;
        flaky = *real;
        flaky.get_row = get_row;
        flaky.read = read_records;
        flaky.stand = stand;
        host->store->backend = &flaky;
    }
    countdown = number;
    is_away = false;
}

static int payments;

static pawl_val pay(pawl_io *io, pawl_val input)
{
    (void)io;
    payments++;
    return input;
}

static const pawl_step_def payment = {.name = "pay", .fn = pay, .once = true};

static pawl_val pay_twice(pawl_ctx *c, pawl_val input)
{
    pawl_step(c, &payment, input);
    return pawl_step(c, &payment, input);
}

static pawl_val pay_under_a_budget(pawl_ctx *c, pawl_val input)
{
    return pawl_budget(c, "limit", pay_twice, input, &(pawl_budget_opts){.time_ms = 60000});
}

static pawl_val ask(pawl_ctx *c, pawl_val input)
{
    return pawl_approve(c, "gate", input, NULL);
}

static void set_up(pawl_app *app)
{
    pawl_add_workflow(app, "pay", pay_under_a_budget);
    pawl_add_workflow(app, "ask", ask);
}

static void a_read_that_fails_in_a_run_leaves_no_once_step_in_doubt(void **state)
{
    (void)state;
    int number = 1;
    for (bool struck = true; struck; number++) {
        pawl_host *host = pawl_test_open(set_up, NULL);
        payments = 0;
        assert_ok(pawl_start(host, "pay", NULL, &(pawl_start_opts){"r"}));
        fail_read(host, number);
        pawl_test_advance(host, 5000);
        struck = countdown <= 0;
        fail_read(host, 0);
        assert_status(pawl_report(host, "r"), "completed");
        assert_int_equal(payments, 2);
        pawl_close(host);
    }
    assert_true(number > 3);
}

static void the_inbox_fails_and_is_not_short(void **state)
{
    (void)state;
    pawl_host *host = pawl_test_open(set_up, NULL);
    assert_ok(pawl_start(host, "ask", NULL, NULL));
    pawl_test_advance(host, 0);
    fail_read(host, 1);
    assert_true(val_failed_as(pawl_requests(host, NULL), "store"));
    assert_int_equal(pawl_len(pawl_requests(host, NULL)), 1);
    pawl_close(host);
}

static void a_conversation_is_not_shown_without_its_own_checks(void **state)
{
    (void)state;
    pawl_host *host = turn_host(NULL, NULL, NULL);
    assert_status(turn(host, "r", "hello", turn_settings(NULL, NULL)), "completed");
    pawl_val name = pawl_get(pawl_at(pawl_sessions(host), 0), "name");
    fail_read(host, 2); /* the first is of the session's row */
    assert_true(val_failed_as(pawl_session(host, pawl_as_str(name)), "store"));
    assert_int_equal(countdown, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(a_read_that_fails_in_a_run_leaves_no_once_step_in_doubt),
        RIG_TEST(the_inbox_fails_and_is_not_short),
        RIG_TEST(a_conversation_is_not_shown_without_its_own_checks),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
