/* Conformance: blobs, long strings and what a purge takes with it. */
#include "tests/store/kit.h"

static store_op *keeping(const char *id, const store_blob *blobs, size_t count)
{
    store_op *op = commit_op(id, RUN_RUNNING);
    op->commit.blobs = blobs;
    op->commit.blob_count = count;
    return op;
}

static void end_and_purge(const char *id)
{
    leave(id, RUN_COMPLETED, 0);
    assert_applied(purge_op(id));
}

static void only_an_ended_run_is_purged(NO_STATE)
{
    for (run_status status = 0; status < RUN_STATUS_COUNT; status++) {
        make_run(text("%d", status), "flow", NULL, status, 0);
        assert_int_equal(apply(purge_op(text("%d", status))),
                         status < RUN_COMPLETED ? STORE_CONFLICT : STORE_OK);
    }
    assert_string_equal(list_ids((run_filter){0}), "0 1 2 3 4 5");
    assert_string_equal(list_ids((run_filter){.id_prefix = "6"}), "");
    assert_int_equal(apply(purge_op("6")), STORE_NOT_FOUND);
}

static void a_purged_id_starts_afresh_under_a_new_number(NO_STATE)
{
    start_and_take("a");
    append("a", body("old"));
    assert_ok(send_cancel("a"));
    uint64_t old_number = info("a").number;
    end_and_purge("a");
    start("a");
    claimed_run *run = take("a");
    assert_int_equal(run->record_count + run->inbox_count, 0);
    assert_false(run->info.cancel_requested);
    assert_true(run->info.number > old_number);
}

static void a_purge_leaves_other_runs_whole(NO_STATE)
{
    start_and_take("top");
    make_run("child", "flow", "top", RUN_RUNNING, 0);
    for (uint64_t i = 0; i < 100; i++) {
        append("top", long_body(i, i * 10));
        append("child", long_body(i, i * 10));
    }
    end_and_purge("top");
    store_record *records = read_all("child", 100);
    assert_slice_equal(records[99].body, long_body(99, 990));
    assert_string_equal(list_ids((run_filter){.root = "top"}), "child");
}

static void a_purge_deletes_the_rows_that_were_created_with_the_run(NO_STATE)
{
    store_op *op = start_op("a", "flow", NULL);
    op->submit.changes = (row_change[]){{ROW_CREATE, .row.key = "r/its", .purge_with = "a"},
                                        {ROW_CREATE, .row.key = "r/remade", .purge_with = "a"},
                                        {ROW_CREATE, .row.key = "r/free"}};
    op->submit.change_count = 3;
    assert_applied(op);
    row_change later[] = {{ROW_PUT, .row.key = "r/its"},
                          {ROW_DELETE, .row.key = "r/remade"},
                          {ROW_PUT, .row.key = "r/remade"},
                          {ROW_PUT, .row.key = "r/free", .purge_with = "a"}};
    assert_applied(rows_op(later, COUNT_OF(later)));
    take("a");
    end_and_purge("a");
    assert_int_equal(row("r/its").version, 0);
    assert_int_equal(row("r/remade").version, 1);
    assert_int_equal(row("r/free").version, 2);
}

static void a_chain_of_blobs_reads_oldest_first_and_may_fork(NO_STATE)
{
    store_blob blobs[4] = {blob(NULL, body("system"))};
    blobs[1] = blob(&blobs[0], long_body(1, 2000));
    blobs[2] = blob(&blobs[1], (slice){"", 0});
    blobs[3] = blob(&blobs[0], body("another branch"));
    start_and_take("a");
    assert_applied(keeping("a", blobs, 4));
    store_blob *chain = NULL;
    size_t count = 0;
    assert_ok(store_read_blobs(fx.store, &fx.reader, &blobs[2].id, &chain, &count));
    assert_int_equal(count, 3);
    for (size_t i = 0; i < count; i++) {
        assert_digest_equal(chain[i].id, blobs[i].id);
        assert_digest_equal(chain[i].parent, blobs[i].parent);
        assert_slice_equal(chain[i].body, blobs[i].body);
    }
    assert_ok(store_read_blobs(fx.store, &fx.reader, &blobs[3].id, &chain, &count));
    assert_int_equal(count, 2);
    assert_ok(store_read_blobs(fx.store, &fx.reader, &(digest){0}, &chain, &count));
    assert_int_equal(count, 0);
}

static void nothing_may_refer_to_a_blob_that_is_not_stored(NO_STATE)
{
    store_blob missing = blob(NULL, body("never written"));
    store_blob child = blob(&missing, body("child"));
    start_and_take("a");
    assert_int_equal(apply(keeping("a", &child, 1)), STORE_NOT_FOUND);
    assert_int_equal(apply(keeping("a", &(store_blob){missing.id}, 1)), STORE_NOT_FOUND);
    assert_int_equal(change((row_change){ROW_PUT, .row = {"s/1", .pin = missing.id}}), STORE_NOT_FOUND);
    missing.body = body("not what the id names");
    assert_int_equal(apply(keeping("a", &missing, 1)), STORE_FAILED);
    assert_int_equal(try_blobs(&missing), STORE_NOT_FOUND);
}

static void a_blob_lives_until_the_last_run_that_keeps_it_is_purged(NO_STATE)
{
    store_blob definition = blob(NULL, long_body(1, 4000));
    store_blob by_id = {definition.id};
    const store_blob *given[] = {&definition, &definition, &by_id};
    for (size_t i = 0; i < COUNT_OF(given); i++) {
        store_command command = {COMMAND_START, text("%zu", i), .workflow = "flow", .blobs = given[i],
                                 .blob_count = 1};
        assert_applied(submit_op(&command, 1));
    }
    for (size_t i = 0; i < COUNT_OF(given); i++) {
        assert_ok(try_blobs(&definition));
        take(text("%zu", i));
        end_and_purge(text("%zu", i));
    }
    assert_int_equal(try_blobs(&definition), STORE_NOT_FOUND);
}

static void a_session_keeps_its_messages_after_their_runs_are_purged(NO_STATE)
{
    store_blob messages[5];
    for (size_t turn = 0; turn < COUNT_OF(messages); turn++) {
        messages[turn] = blob(turn ? &messages[turn - 1] : NULL, long_body(turn, 1000));
        start_and_take("turn");
        store_op *op = keeping("turn", &messages[turn], 1);
        row_change head = {ROW_PUT, ROW_REQUIRE_VERSION, {"session/s", turn, .pin = messages[turn].id}};
        op->commit.changes = &head;
        op->commit.change_count = 1;
        assert_applied(op);
        end_and_purge("turn");
    }
    assert_digest_equal(row("session/s").pin, messages[4].id);
    assert_ok(try_blobs(&messages[4]));

    row_change rewind[] = {{ROW_DELETE, .row.key = "session/s"},
                           {ROW_PUT, .row = {"session/t", .pin = messages[2].id}}};
    assert_applied(rows_op(rewind, 2));
    assert_int_equal(try_blobs(&messages[3]), STORE_NOT_FOUND);
    assert_ok(try_blobs(&messages[2]));
    assert_ok(change((row_change){ROW_DELETE, .row.key = "session/t"}));
    assert_int_equal(try_blobs(&messages[0]), STORE_NOT_FOUND);
}

static void a_long_string_outlives_all_but_the_last_body_that_holds_it(NO_STATE)
{
    slice shared = long_body(1, 3000);
    start_and_take("a");
    start_and_take("b");
    append("a", shared);
    assert_ok(send_message("b", shared));
    assert_ok(change((row_change){ROW_PUT, .row = {"r/1", .body = shared}}));
    end_and_purge("a");
    assert_slice_equal(row("r/1").body, shared);
    assert_ok(change((row_change){ROW_DELETE, .row.key = "r/1"}));
    store_op *op = append_op("b", shared);
    op->commit.inbox_read = 1;
    assert_applied(op);
    assert_slice_equal(read_all("b", 1)->body, shared);
}

static void add_element(buf *array, const char *header, size_t header_len, slice content)
{
    array->data[0]++;
    assert_true(buf_add(array, header, header_len) && buf_add(array, content.data, content.len));
}

static void bodies_of_any_shape_and_size_read_back_byte_for_byte(NO_STATE)
{
    slice letters = {long_body(1, 600).data + 6, 600};
    buf mixed = {0};
    assert_true(buf_add(&mixed, "\x90", 1));
    add_element(&mixed, "\xDA\x02\x58", 3, letters);         /* a string */
    add_element(&mixed, "\xC5\x02\x58", 3, letters);         /* the same as bytes */
    add_element(&mixed, "\xCD\x00\x01", 3, (slice){0});      /* 1, in more bytes than it needs */
    add_element(&mixed, "\xC8\x02\x58\x05", 4, letters);     /* an extension */
    add_element(&mixed, "\xDB\x00\x00\x02\x58", 5, letters); /* last, with a wide header */
    const size_t sizes[] = {0, 511, 512, 513, 967, 968, 969, 2022, 4096, 70000, 20000000};
    start_and_take("a");
    append("a", buf_slice(&mixed));
    for (size_t i = 0; i < COUNT_OF(sizes); i++)
        append("a", long_body(i, sizes[i]));
    store_record *records = read_all("a", COUNT_OF(sizes) + 1);
    assert_slice_equal(records[0].body, buf_slice(&mixed));
    for (size_t i = 0; i < COUNT_OF(sizes); i++)
        assert_slice_equal(records[i + 1].body, long_body(i, sizes[i]));
    buf_free(&mixed);
}

static void bodies_that_end_alike_in_one_commit_read_back_byte_for_byte(NO_STATE)
{
    const char *tail = "the same result, handed up from scope to scope";
    const store_record records[] = {{7, 1, body(text("a %s", tail))},
                                    {8, 1, body(text("b %s", tail))},
                                    {7, 1, body(text("a longer one: %s", tail))},
                                    {7, 1, body(text("a longer one: %s", tail))},
                                    {7, 1, body(tail + 20)},
                                    {7, 1, slice_of("")},
                                    {7, 1, long_body(1, 600)},
                                    {7, 1, long_body(1, 600)},
                                    {8, 1, body(text("c %s", tail))}};
    start_and_take("a");
    store_op *op = commit_op("a", RUN_RUNNING);
    op->commit.records = records;
    op->commit.record_count = COUNT_OF(records);
    assert_applied(op);
    const store_record *stored = read_all("a", COUNT_OF(records));
    for (size_t i = 0; i < COUNT_OF(records); i++) {
        assert_int_equal(stored[i].type, records[i].type);
        assert_slice_equal(stored[i].body, records[i].body);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        STORE_TEST(only_an_ended_run_is_purged),
        STORE_TEST(a_purged_id_starts_afresh_under_a_new_number),
        STORE_TEST(a_purge_leaves_other_runs_whole),
        STORE_TEST(a_purge_deletes_the_rows_that_were_created_with_the_run),
        STORE_TEST(a_chain_of_blobs_reads_oldest_first_and_may_fork),
        STORE_TEST(nothing_may_refer_to_a_blob_that_is_not_stored),
        STORE_TEST(a_blob_lives_until_the_last_run_that_keeps_it_is_purged),
        STORE_TEST(a_session_keeps_its_messages_after_their_runs_are_purged),
        STORE_TEST(a_long_string_outlives_all_but_the_last_body_that_holds_it),
        STORE_TEST(bodies_of_any_shape_and_size_read_back_byte_for_byte),
        STORE_TEST(bodies_that_end_alike_in_one_commit_read_back_byte_for_byte),
    };
    return run_on_every_backend(tests, COUNT_OF(tests));
}
