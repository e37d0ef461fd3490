/* Conformance: the seal, and restoring runs and rows just as another store had them. */
#include "tests/store/kit.h"

static void reseal(const char *from, const char *to)
{
    assert_ok(store_set_seal(fx.store, from, to, &fx.reader.problem));
}

static const char *seal(void)
{
    const char *found = NULL;
    assert_ok(store_get_seal(fx.store, &fx.reader, &found));
    return found;
}

static store_op *restore_op(store_restore restore)
{
    store_op *op = purge_op("");
    op->type = OP_RESTORE;
    op->restore = restore;
    return op;
}

static run_info head(const char *id, uint64_t number, run_status status)
{
    return (run_info){id, "flow", "flow", NULL, id, number, status, .replay_from = 1, .detail = {"", 0}};
}

static void a_sealed_store_takes_no_writes_from_any_handle_and_can_still_be_read(NO_STATE)
{
    store *other = another_owner();
    start_and_take("a");
    start("b");
    assert_string_equal(seal(), "");
    assert_ok(store_set_seal(other, "", "it has moved", &fx.reader.problem));
    assert_int_equal(store_set_seal(fx.store, "", "mine", &fx.reader.problem), STORE_CONFLICT);
    assert_string_equal(seal(), "it has moved");
    store_op *writes[] = {start_op("c", "flow", NULL), append_op("a", body("x")),
                          claim_op((store_claim){.limit = 9}), purge_op("a")};
    for (size_t i = 0; i < COUNT_OF(writes); i++) {
        assert_int_equal(apply(writes[i]), STORE_FAILED);
        assert_string_equal(writes[i]->why, "it has moved");
    }
    assert_string_equal(list_ids((run_filter){0}), "a b");
    assert_string_equal(verify(&(store_check){0}), "");
    reseal("it has moved", "");
    append("a", body("x"));
}

static void only_a_sealed_store_is_restored_into(NO_STATE)
{
    run_info run = head("a", 1, RUN_QUEUED);
    assert_int_equal(apply(restore_op((store_restore){&run})), STORE_CONFLICT);
    assert_int_equal(find_run("a"), STORE_NOT_FOUND);
}

static void a_run_is_restored_in_parts_with_all_that_its_head_says(NO_STATE)
{
    run_info run = {"a",
                    "flow",
                    "name",
                    "gone",
                    "top",
                    70,
                    RUN_QUARANTINED,
                    .cancel_requested = true,
                    .crashes = 2,
                    .epoch = 9,
                    .replay_from = 2,
                    .inbox_read = 4,
                    .created_ms = 5,
                    .updated_ms = 7,
                    .detail = long_body(1, 900)};
    store_record records[] = {{1, 10, body("x")}, {2, 11, long_body(2, 2000)}};
    inbox_entry unread[] = {{COMMAND_MESSAGE, 12, long_body(3, 700)}, {COMMAND_CANCEL, 13, body("stop")}};
    reseal("", "filling");
    assert_int_equal(apply(restore_op((store_restore){&run, 1, records + 1, 1})), STORE_FENCED);
    assert_applied(restore_op((store_restore){&run, 0, records, 1}));
    assert_int_equal(apply(restore_op((store_restore){&run, 0, records, 1})), STORE_FENCED);
    assert_applied(restore_op((store_restore){&run, 1, records + 1, 1, unread, 2}));
    reseal("filling", "");

    run_info got = info("a");
    assert_string_equal(text("%s %s %s %s", got.workflow, got.name, got.parent, got.root),
                        "flow name gone top");
    assert_true(got.number == 70 && got.status == RUN_QUARANTINED && got.cancel_requested &&
                got.crashes == 2);
    assert_true(got.epoch == 9 && got.position == 2 && got.replay_from == 2 && got.inbox_read == 4);
    assert_true(got.created_ms == 5 && got.updated_ms == 7);
    assert_slice_equal(got.detail, run.detail);
    assert_int_equal(read_all("a", 2)[1].time_ms, 11);
    assert_string_equal(list_ids((run_filter){.root = "top"}), "a");
    const inbox_entry *inbox = NULL;
    size_t count = 0;
    assert_ok(store_read_inbox(fx.store, &fx.reader, "a", &inbox, &count));
    assert_int_equal(count, 2);
    for (size_t i = 0; i < count; i++) {
        assert_true(inbox[i].type == unread[i].type && inbox[i].time_ms == unread[i].time_ms);
        assert_slice_equal(inbox[i].body, unread[i].body);
    }
    assert_int_equal(store_read_inbox(fx.store, &fx.reader, "b", &inbox, &count), STORE_NOT_FOUND);
    assert_string_equal(verify(&(store_check){0}), "");
    start("later");
    assert_true(info("later").number > 70);
}

static void restored_runs_fall_due_as_they_would_have(NO_STATE)
{
    run_info runs[] = {head("queued", 3, RUN_QUEUED), head("orphan", 2, RUN_RUNNING),
                       head("sleeps", 8, RUN_WAITING), head("waits", 5, RUN_WAITING)};
    runs[2].wake_ms = fx.now_ms + 100;
    reseal("", "filling");
    for (size_t i = 0; i < COUNT_OF(runs); i++)
        assert_applied(restore_op((store_restore){&runs[i]}));
    run_info same_number = head("other", 3, RUN_QUEUED), same_id = head("queued", 4, RUN_QUEUED);
    assert_int_equal(apply(restore_op((store_restore){&same_number})), STORE_EXISTS);
    assert_int_equal(apply(restore_op((store_restore){&same_id})), STORE_EXISTS);
    reseal("filling", "");
    assert_false(info("orphan").owned);
    assert_string_equal(claim_ids((store_claim){.limit = 9}), "orphan queued");
    fx.now_ms += 100;
    assert_string_equal(claim_ids((store_claim){.limit = 9}), "sleeps");
}

static void rows_keep_their_versions_their_pins_and_the_run_that_they_go_with(NO_STATE)
{
    store_blob blobs[3] = {blob(NULL, body("1"))};
    blobs[1] = blob(&blobs[0], body("2"));
    blobs[2] = blob(NULL, body("loose"));
    store_blob kept = blob(NULL, body("kept"));
    run_info run = head("a", 1, RUN_COMPLETED);
    row_change rows[] = {{ROW_CREATE, .row = {"a/1", 41, -7, long_body(1, 800), blobs[1].id}, "a"},
                         {ROW_CREATE, .row = {"a/10", 2}},
                         {ROW_CREATE, .row = {"b", 1}, "a"}};
    reseal("", "filling");
    assert_applied(restore_op((store_restore){&run, .blobs = &kept, 1}));
    for (int again = 0; again < 2; again++)
        assert_applied(restore_op((store_restore){.blobs = blobs, 3, rows, 3}));
    reseal("filling", "");
    assert_ok(try_blobs(&blobs[1]));
    assert_ok(try_blobs(&kept));
    assert_int_equal(try_blobs(&blobs[2]), STORE_NOT_FOUND);

    row_change *got = NULL;
    size_t count = 0;
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        assert_ok(store_dump_rows(fx.store, &fx.reader, i ? rows[i - 1].row.key : NULL, 1, &got, &count));
        assert_int_equal(count, 1);
        assert_true(got->action == ROW_CREATE && got->guard == ROW_ALWAYS);
        assert_string_equal(got->row.key, rows[i].row.key);
        assert_true(got->row.version == rows[i].row.version && got->row.count == rows[i].row.count);
        assert_slice_equal(got->row.body, rows[i].row.body);
        assert_digest_equal(got->row.pin, rows[i].row.pin);
        assert_string_equal(got->purge_with ? got->purge_with : "-", rows[i].purge_with ? "a" : "-");
    }
    assert_ok(store_dump_rows(fx.store, &fx.reader, "b", 1, &got, &count));
    assert_int_equal(count, 0);
    assert_applied(purge_op("a"));
    assert_ok(change((row_change){ROW_DELETE, ROW_REQUIRE_VERSION, {"a/10", 2}}));
    assert_nothing_is_stored();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        STORE_TEST(a_sealed_store_takes_no_writes_from_any_handle_and_can_still_be_read),
        STORE_TEST(only_a_sealed_store_is_restored_into),
        STORE_TEST(a_run_is_restored_in_parts_with_all_that_its_head_says),
        STORE_TEST(restored_runs_fall_due_as_they_would_have),
        STORE_TEST(rows_keep_their_versions_their_pins_and_the_run_that_they_go_with),
    };
    return run_on_every_backend(tests, COUNT_OF(tests));
}
