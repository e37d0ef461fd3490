/* Conformance: messages and cancels, and the inbox that holds them. */
#include "tests/store/kit.h"

static store_op *sending(const char *id, run_status status, const store_command *commands, size_t count)
{
    store_op *op = commit_op(id, status);
    op->commit.commands = commands;
    op->commit.command_count = count;
    return op;
}

static void commands_wait_in_order_until_a_commit_consumes_them(NO_STATE)
{
    start("a");
    assert_ok(send_message("a", body("first")));
    fx.now_ms = 2000;
    assert_ok(send_cancel("a"));
    assert_ok(send_message("a", long_body(1, 3000)));
    claimed_run *run = take("a");
    assert_int_equal(run->inbox_count, 3);
    assert_slice_equal(run->inbox[0].body, body("first"));
    assert_int_equal(run->inbox[0].time_ms, 1000);
    assert_int_equal(run->inbox[1].type, COMMAND_CANCEL);
    assert_int_equal(run->inbox[1].time_ms, 2000);

    store_op *op = commit_op("a", RUN_QUEUED);
    op->commit.inbox_read = 2;
    assert_applied(op);
    assert_int_equal(op->commit.inbox_count, 1);
    run = take("a");
    assert_int_equal(run->info.inbox_read, 2);
    assert_int_equal(run->inbox_count, 1);
    assert_int_equal(run->inbox[0].type, COMMAND_MESSAGE);
    assert_slice_equal(run->inbox[0].body, long_body(1, 3000));
}

static void a_command_queues_a_parked_run_unless_it_is_quarantined(NO_STATE)
{
    for (run_status status = RUN_WAITING; status <= RUN_QUARANTINED; status++) {
        const char *id = text("%d", status);
        make_run(id, "flow", NULL, status, status == RUN_WAITING ? 9000 : 0);
        assert_ok(send_message(id, body("wake up")));
        assert_int_equal(info(id).status, status == RUN_QUARANTINED ? status : RUN_QUEUED);
    }
    assert_string_equal(claim_ids((store_claim){.limit = 9}), "2 3 4");
    assert_int_equal(fx.last->claim.next_wake_ms, 0);
}

static void a_run_cannot_park_past_a_command_that_it_has_not_read(NO_STATE)
{
    for (run_status status = RUN_WAITING; status < RUN_STATUS_COUNT; status++) {
        const char *id = text("%d", status);
        start_and_take(id);
        assert_ok(send_message(id, body("just in time")));
        leave(id, status, 0);
        assert_int_equal(fx.last->commit.stored_status, status < RUN_QUARANTINED ? RUN_QUEUED : status);
        assert_int_equal(info(id).status, fx.last->commit.stored_status);
    }
}

static void a_commit_may_require_an_empty_inbox(NO_STATE)
{
    start_and_take("a");
    assert_ok(send_message("a", body("approved")));
    store_op *op = append_op("a", body("expired"));
    op->commit.require_empty_inbox = true;
    op->commit.status = RUN_FAILED;
    assert_int_equal(apply(op), STORE_CONFLICT);
    assert_int_equal(op->commit.stored_status, RUN_RUNNING);
    assert_int_equal(op->commit.inbox_count, 1);
    assert_slice_equal(op->commit.inbox->body, body("approved"));
    read_all("a", 0);
    op->commit.inbox_read = 1;
    assert_applied(op);
}

static void only_the_first_cancel_counts_and_it_is_permanent(NO_STATE)
{
    start_and_take("a");
    assert_ok(send_cancel("a"));
    store_op *op = commit_op("a", RUN_WAITING);
    op->commit.inbox_read = 1;
    assert_applied(op);
    assert_true(info("a").cancel_requested);
    assert_int_equal(send_cancel("a"), STORE_CANCELLED);
    store_command decision = {COMMAND_MESSAGE, "a", .unless_cancelled = true};
    assert_int_equal(apply(submit_op(&decision, 1)), STORE_CANCELLED);
    assert_int_equal(info("a").status, RUN_WAITING);
    assert_ok(send_message("a", body("a child has ended")));
}

static void ended_and_unknown_runs_take_no_commands(NO_STATE)
{
    make_run("a", "flow", NULL, RUN_COMPLETED, 0);
    assert_int_equal(send_message("a", body("late")), STORE_ENDED);
    assert_int_equal(send_cancel("a"), STORE_ENDED);
    assert_int_equal(send_cancel("ghost"), STORE_NOT_FOUND);
    assert_false(info("a").cancel_requested);
}

static void one_refused_command_refuses_the_whole_submission(NO_STATE)
{
    make_run("a", "flow", NULL, RUN_WAITING, 0);
    store_command commands[] = {
        {COMMAND_START, "new", .workflow = "flow"}, {COMMAND_CANCEL, "a"}, {COMMAND_MESSAGE, "ghost"}};
    store_op *op = submit_op(commands, 3);
    op->submit.changes = &(row_change){ROW_PUT, .row.key = "r/1"};
    op->submit.change_count = 1;
    assert_int_equal(apply(op), STORE_NOT_FOUND);
    assert_string_equal(list_ids((run_filter){0}), "a");
    assert_int_equal(info("a").status, RUN_WAITING);
    assert_int_equal(row("r/1").version, 0);
}

static void a_commit_leaves_out_the_commands_that_would_be_refused(NO_STATE)
{
    make_run("ended", "flow", NULL, RUN_FAILED, 0);
    start_and_take("a");
    store_command commands[] = {{COMMAND_MESSAGE, "ended"},
                                {COMMAND_MESSAGE, "ghost"},
                                {COMMAND_START, "child", .workflow = "flow", .parent = "a"},
                                {COMMAND_CANCEL, "child"}};
    assert_applied(sending("a", RUN_RUNNING, commands, 4));
    assert_applied(sending("a", RUN_RUNNING, commands, 4));
    assert_string_equal(list_ids((run_filter){.root = "a"}), "a child");
    assert_int_equal(take("child")->inbox_count, 1);
}

static void a_run_may_send_to_itself_unless_it_ends(NO_STATE)
{
    store_command note = {COMMAND_MESSAGE, "a", body("note")};
    start_and_take("a");
    assert_applied(sending("a", RUN_WAITING, &note, 1));
    assert_int_equal(fx.last->commit.stored_status, RUN_QUEUED);
    assert_int_equal(take("a")->inbox_count, 1);
    assert_applied(sending("a", RUN_COMPLETED, &note, 1));
    assert_int_equal(fx.last->commit.stored_status, RUN_COMPLETED);
    assert_int_equal(fx.last->commit.inbox_count, 1);
}

static void renew_names_the_owners_runs_that_have_unread_commands(NO_STATE)
{
    start_and_take("quiet");
    start_and_take("mine");
    start("queued");
    store *me = become(another_owner());
    start_and_take("theirs");
    assert_ok(send_message("mine", body("x")));
    assert_ok(send_message("theirs", body("x")));
    assert_ok(send_message("queued", body("x")));
    assert_string_equal(ids_with_mail(), "theirs");
    become(me);
    assert_string_equal(ids_with_mail(), "mine");
    store_op *op = commit_op("mine", RUN_RUNNING);
    op->commit.inbox_read = 1;
    assert_applied(op);
    assert_string_equal(ids_with_mail(), "");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        STORE_TEST(commands_wait_in_order_until_a_commit_consumes_them),
        STORE_TEST(a_command_queues_a_parked_run_unless_it_is_quarantined),
        STORE_TEST(a_run_cannot_park_past_a_command_that_it_has_not_read),
        STORE_TEST(a_commit_may_require_an_empty_inbox),
        STORE_TEST(only_the_first_cancel_counts_and_it_is_permanent),
        STORE_TEST(ended_and_unknown_runs_take_no_commands),
        STORE_TEST(one_refused_command_refuses_the_whole_submission),
        STORE_TEST(a_commit_leaves_out_the_commands_that_would_be_refused),
        STORE_TEST(a_run_may_send_to_itself_unless_it_ends),
        STORE_TEST(renew_names_the_owners_runs_that_have_unread_commands),
    };
    return run_on_every_backend(tests, COUNT_OF(tests));
}
