/* Conformance: purging families, discarding, bringing in runs that have ended, and verifying. */
#include "tests/store/kit.h"

static store_op *family_op(const char *root, int64_t unchanged_since_ms)
{
    store_op *op = purge_op(root);
    op->type = OP_PURGE_FAMILY;
    op->family = (store_family_purge){root, unchanged_since_ms};
    return op;
}

static void a_family_is_purged_whole_and_only_once_all_of_it_has_ended(NO_STATE)
{
    make_run("top", "flow", NULL, RUN_COMPLETED, 0);
    make_run("child", "flow", "top", RUN_FAILED, 0);
    make_run("grandchild", "flow", "child", RUN_RUNNING, 0);
    assert_int_equal(apply(family_op("top", INT64_MAX)), STORE_CONFLICT);
    fx.now_ms += 10;
    leave("grandchild", RUN_CANCELLED, 0);
    assert_int_equal(apply(family_op("top", fx.now_ms - 1)), STORE_CONFLICT);
    assert_int_equal(apply(family_op("child", INT64_MAX)), STORE_NOT_FOUND);
    assert_string_equal(list_ids((run_filter){0}), "top child grandchild");
    assert_applied(family_op("top", fx.now_ms));
    assert_int_equal(fx.last->family.run_count, 3);
    assert_int_equal(apply(family_op("top", INT64_MAX)), STORE_NOT_FOUND);
    assert_nothing_is_stored();
}

static void a_family_whose_root_is_gone_can_be_purged(NO_STATE)
{
    make_run("top", "flow", NULL, RUN_COMPLETED, 0);
    make_run("child", "flow", "top", RUN_COMPLETED, 0);
    assert_applied(purge_op("top"));
    assert_applied(family_op("top", INT64_MAX));
    assert_nothing_is_stored();
}

static void a_run_that_is_whole_is_never_discarded(NO_STATE)
{
    row_change made = {ROW_PUT, .row = {"a/b"}};
    for (run_status status = 0; status <= RUN_STATUS_COUNT; status++) {
        if (status < RUN_STATUS_COUNT)
            make_run(text("%d", status), "flow", NULL, status, 0);
        store_op op = {OP_DISCARD, .discard = {text("%d", status), {.changes = &made, 1}}, &fx.arena};
        assert_int_equal(apply(&op), status < RUN_STATUS_COUNT ? STORE_CONFLICT : STORE_NOT_FOUND);
        assert_null(op.rows);
    }
    assert_int_equal(row("a/b").version, 0);
}

static void a_run_that_is_brought_in_is_as_it_ended(NO_STATE)
{
    store_past past = {RUN_WAITING, 5, 7, 1, long_body(1, 2000)};
    store_command command = {COMMAND_START,      "a",
                             .workflow = "flow", .records = record(body("x")),
                             .record_count = 1,  .past = &past};
    assert_int_equal(apply(submit_op(&command, 1)), STORE_FAILED);
    past.status = RUN_FAILED;
    assert_applied(submit_op(&command, 1));
    run_info run = info("a");
    assert_true(run.status == RUN_FAILED && run.created_ms == 5 && run.updated_ms == 7);
    assert_slice_equal(run.detail, past.detail);
    read_all("a", 1);
    assert_string_equal(claim_ids((store_claim){.limit = 9}), "");
    assert_applied(family_op("a", 7));
    assert_nothing_is_stored();
}

static void the_blobs_that_a_run_keeps_come_once_each_and_after_their_parents(NO_STATE)
{
    store_blob first = blob(NULL, body("1"));
    store_blob all[] = {first, blob(&first, body("2")), blob(&first, long_body(3, 900))};
    store_command command = {COMMAND_START, "a", .workflow = "flow", .blobs = all, .blob_count = 3};
    assert_applied(submit_op(&command, 1));
    command = (store_command){COMMAND_START, "b", .workflow = "flow", .blobs = &(store_blob){all[2].id},
                              .blob_count = 1};
    assert_applied(submit_op(&command, 1));
    store_blob *kept = NULL;
    size_t count = 0;
    assert_ok(store_read_kept(fx.store, &fx.reader, "a", &kept, &count));
    assert_int_equal(count, 3);
    assert_ok(store_read_kept(fx.store, &fx.reader, "b", &kept, &count));
    assert_int_equal(count, 2);
    assert_slice_equal(kept[0].body, first.body);
    assert_slice_equal(kept[1].body, all[2].body);
    assert_int_equal(store_read_kept(fx.store, &fx.reader, "c", &kept, &count), STORE_NOT_FOUND);
}

static void a_whole_store_verifies_with_runs_in_every_state(NO_STATE)
{
    start_and_take("top");
    append("top", long_body(1, 3000));
    assert_ok(send_message("top", body("unread")));
    for (run_status status = 0; status < RUN_STATUS_COUNT; status++)
        make_run(text("%d", status), "flow", "top", status, status == RUN_WAITING ? fx.now_ms + 99 : 0);
    assert_ok(change((row_change){ROW_PUT, .row = {"a/b", .body = long_body(2, 900)}, "top"}));
    store_check check = {0};
    assert_string_equal(verify(&check), "");
    assert_int_equal(check.runs, RUN_STATUS_COUNT + 1);
    assert_int_equal(check.rows, 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        STORE_TEST(a_family_is_purged_whole_and_only_once_all_of_it_has_ended),
        STORE_TEST(a_family_whose_root_is_gone_can_be_purged),
        STORE_TEST(a_run_that_is_whole_is_never_discarded),
        STORE_TEST(a_run_that_is_brought_in_is_as_it_ended),
        STORE_TEST(the_blobs_that_a_run_keeps_come_once_each_and_after_their_parents),
        STORE_TEST(a_whole_store_verifies_with_runs_in_every_state),
    };
    return run_on_every_backend(tests, COUNT_OF(tests));
}
