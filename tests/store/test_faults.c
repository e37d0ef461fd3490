/* Fails the Nth allocation, and the Nth write to a table, for every N. Also counts the reads of claims and
 * lists, whose cost must not follow the size of the store. */
#include "journal/runs/runs.h"
#include "tests/faults/allocator.h"
#include "tests/store/kit.h"

#include <stdlib.h>

static _Thread_local size_t countdown; /* the call that brings it to 0 fails */
static bool allocations_fail;
static const kv_methods *real;
static size_t table_reads;

static bool is_next_to_fail(bool allocation)
{
    return allocation == allocations_fail && countdown > 0 && --countdown == 0;
}

bool allocation_must_fail(void)
{
    return is_next_to_fail(true);
}

static store_result refuse(kv_txn *t)
{
    problem_set(t->problem, "the test refuses this write");
    return STORE_FAILED;
}

static store_result watched_put(kv_txn *t, kv_table table, slice key, size_t len, char **value)
{
    return is_next_to_fail(false) ? refuse(t) : real->put(t, table, key, len, value);
}

static store_result watched_remove(kv_txn *t, kv_table table, slice key)
{
    return is_next_to_fail(false) ? refuse(t) : real->remove(t, table, key);
}

static store_result watched_get(kv_txn *t, kv_table table, slice key, slice *value)
{
    table_reads++;
    return real->get(t, table, key, value);
}

static store_result watched_seek(kv_txn *t, kv_table table, slice key, bool backward, kv_pair *found)
{
    table_reads++;
    return real->seek(t, table, key, backward, found);
}

static store_result watched_step(kv_txn *t, kv_table table, bool backward, kv_pair *found)
{
    table_reads++;
    return real->step(t, table, backward, found);
}

static void watch_tables(void)
{
    static kv_methods watched;
    if (fx.schema)
        return;
    kv *tables = fx.on_disk ? kv_open_lmdb(fx.location, &(store_options){0}, NULL) : kv_open_memory(NULL);
    real = tables->methods;
    watched = *real;
    watched.put = watched_put;
    watched.remove = watched_remove;
    watched.get = watched_get;
    watched.seek = watched_seek;
    watched.step = watched_step;
    tables->methods = &watched;
    store *s = runs_open(tables, NULL); /* the kit closes only the handles that it made */
    become(s);
    become(another_owner());
    store_close(s);
}

/* All that can be read of the store, as text. */
static const char *snapshot(const store_blob *head)
{
    run_info *runs = NULL;
    size_t count = 0;
    assert_ok(store_list_runs(fx.store, &fx.reader, NULL, &runs, &count));
    const char *all = text("%d %d %s", try_blobs(head), (int)row("r/1").version, ids_with_mail());
    for (run_info *run = runs; run < runs + count; run++)
        all = text("%s %s:%d,%d,%d,%d,%zu,%d", all, run->id, run->status, (int)run->epoch, (int)run->position,
                   (int)run->inbox_read, run->detail.len, try_read(run->id));
    return all;
}

static void sweep(store_op *op, const store_blob *head)
{
    const char *before = snapshot(head);
    for (size_t nth = 1;; nth++) {
        arena results = {0};
        op->arena = &results;
        countdown = nth;
        apply(op);
        countdown = 0;
        arena_free(&results);
        if (op->result == STORE_OK) {
            assert_true(nth > 2);
            return;
        }
        assert_int_equal(op->result, STORE_FAILED);
        assert_string_equal(snapshot(head), before);
    }
}

static void sweep_the_life_of_a_run(void)
{
    watch_tables();
    store_blob blobs[2] = {blob(NULL, long_body(1, 700))};
    blobs[1] = blob(&blobs[0], body("message"));
    store_command commands[] = {{COMMAND_START, "a", .workflow = "flow",
                                 .records = record(long_body(2, 1500)), .record_count = 1, .blobs = blobs,
                                 .blob_count = 1},
                                {COMMAND_MESSAGE, "a", long_body(3, 900)}};
    sweep(submit_op(commands, 2), &blobs[1]);
    sweep(claim_op((store_claim){.limit = 9}), &blobs[1]);
    store_op *op = append_op("a", long_body(4, 3000));
    op->commit.blobs = &blobs[1];
    op->commit.commands = &(store_command){COMMAND_START, "child", .workflow = "flow", .parent = "a"};
    op->commit.changes = &(row_change){ROW_PUT, .row = {"r/1", 0, 1, long_body(5, 600), blobs[1].id}, "a"};
    op->commit.blob_count = op->commit.command_count = op->commit.change_count = 1;
    op->commit.inbox_read = 1;
    op->commit.detail = long_body(6, 800);
    op->commit.status = RUN_COMPLETED;
    sweep(op, &blobs[1]);
    assert_string_equal(snapshot(&blobs[1]), "0 1  a:6,1,2,1,806,0 child:0,0,0,0,0,0");
    sweep(purge_op("a"), &blobs[1]);
    take("child");
    leave("child", RUN_FAILED, 0);
    commands[0].past = &(store_past){RUN_FAILED, .replay_from = 1, long_body(7, 800)};
    sweep(submit_op(commands, 1), &blobs[1]);
    sweep(&(store_op){OP_PURGE_FAMILY, .family = {"a", INT64_MAX}}, &blobs[1]);
    assert_nothing_is_stored();
}

static void an_operation_that_runs_out_of_memory_leaves_no_trace(NO_STATE)
{
    allocations_fail = true;
    sweep_the_life_of_a_run();
}

static void an_operation_whose_write_fails_leaves_no_trace(NO_STATE)
{
    allocations_fail = false;
    sweep_the_life_of_a_run();
}

static void in_a_batch_that_runs_out_of_memory_each_result_is_true(NO_STATE)
{
    allocations_fail = true;
    size_t partly_done = 0;
    for (size_t nth = 1, left = 0; left == 0; nth++) {
        store_op *ops[3];
        size_t done = 0;
        for (size_t i = 0; i < COUNT_OF(ops); i++) {
            store_command command = {COMMAND_START, text("%zu-%zu", nth, i), .workflow = "flow",
                                     .record_count = 1};
            command.records = record(long_body(nth * 3 + i, 900));
            ops[i] = submit_op(&command, 1);
        }
        countdown = nth;
        store_write(fx.store, ops, COUNT_OF(ops), fx.now_ms);
        left = countdown;
        countdown = 0;
        for (size_t i = 0; i < COUNT_OF(ops); i++) {
            done += ops[i]->result == STORE_OK;
            assert_int_equal(try_read(ops[i]->submit.commands->run),
                             ops[i]->result == STORE_OK ? STORE_OK : STORE_NOT_FOUND);
        }
        partly_done += done == 2;
    }
    assert_true(partly_done > 0 || fx.schema); /* in PostgreSQL a batch's memory is shared, so all fail */
}

/* Gives how much it found, or -1 if it failed. */
static int read_in_way(int way, store_reader *r, const digest *head)
{
    union {
        run_info run, *runs;
        store_record *records;
        store_row row, *rows;
        store_blob *blobs;
        const char **ids;
    } found;
    size_t count = 1;
    store_result result = STORE_OK;
    if (way == 0)
        result = store_get_run(fx.store, r, "a", &found.run);
    else if (way <= 2)
        result = store_list_runs(fx.store, r, &(run_filter){.id_prefix = way == 1 ? "a" : NULL}, &found.runs,
                                 &count);
    else if (way == 3)
        result = store_read(fx.store, r, "a", 1, 0, &found.records, &count);
    else if (way == 4)
        result = store_get_row(fx.store, r, "r/1", &found.row);
    else if (way == 5)
        result = store_list_rows(fx.store, r, "", 0, &found.rows, &count);
    else if (way == 6)
        result = store_read_blobs(fx.store, r, head, &found.blobs, &count);
    else
        result = store_renew(fx.store, r, &found.ids, &count);
    return result == STORE_FAILED ? -1 : result == STORE_OK ? (int)count : 0;
}

static void a_read_that_runs_out_of_memory_fails_and_gives_no_part_for_the_whole(NO_STATE)
{
    store_blob kept = blob(NULL, long_body(1, 2000));
    start_and_take("a");
    store_op *op = append_op("a", kept.body);
    op->commit.blobs = &kept;
    op->commit.blob_count = 1;
    assert_applied(op);
    assert_ok(send_message("a", kept.body));
    assert_ok(change((row_change){ROW_PUT, .row = {"r/1", .body = kept.body}}));
    allocations_fail = true;
    for (int way = 0; way < 8; way++) {
        for (size_t nth = 1, left = 0; left == 0; nth++) {
            arena results = {0};
            countdown = nth;
            int found = read_in_way(way, &(store_reader){&results}, &kept.id);
            left = countdown;
            countdown = 0;
            arena_free(&results);
            assert_int_equal(found, left ? 1 : -1);
        }
    }
}

static void opening_without_memory_says_so(NO_STATE)
{
    allocations_fail = true;
    close_store(fx.store);
    size_t nth = 0;
    for (store *s = NULL; !s; store_close(s)) {
        problem p = {""};
        countdown = ++nth;
        s = store_open(fx.location, NULL, &p);
        countdown = 0;
        if (!s)
            assert_says(p.message, "memory");
    }
    assert_true(nth > 3);
}

static void add_bystanders(size_t count, run_status status, const char *workflow, int64_t wake_ms)
{
    store_op **ops = arena_array(&fx.arena, count, sizeof *ops);
    for (size_t i = 0; i < count; i++)
        ops[i] = start_op(text("%s-%d-%zu", workflow, status, i), workflow, NULL);
    store_write(fx.store, ops, count, fx.now_ms);
    if (status == RUN_QUEUED)
        return;
    assert_applied(claim_op((store_claim){&workflow, 1, .limit = count}));
    for (size_t i = 0; i < count; i++) {
        ops[i] = commit_op(ops[i]->submit.commands->run, status);
        ops[i]->commit.wake_ms = wake_ms;
    }
    store_write(fx.store, ops, count, fx.now_ms);
}

static void claims_and_short_lists_do_not_walk_past_other_runs(NO_STATE)
{
    enum { CROWD = 2000, FEW_READS = 150 };
    watch_tables();
    add_bystanders(CROWD, RUN_COMPLETED, "flow", 0);
    add_bystanders(CROWD, RUN_WAITING, "flow", 9000);
    add_bystanders(CROWD, RUN_RUNNING, "flow", 0);
    add_bystanders(CROWD, RUN_WAITING, "other", 5);
    add_bystanders(CROWD, RUN_QUEUED, "other", 0);
    const char *roots[40];
    for (size_t i = 0; i < COUNT_OF(roots); i++)
        roots[i] = text("mine-%zu", i);
    const store_claim claims[] = {{(const char *[]){"flow"}, 1, .limit = 9},
                                  {.roots = roots, .root_count = 3, .limit = 9},
                                  {.roots = roots, .root_count = COUNT_OF(roots), .limit = 9}};
    for (size_t i = 0; i < COUNT_OF(claims); i++) {
        start(roots[i]);
        table_reads = 0;
        assert_string_equal(claim_ids(claims[i]), roots[i]);
        assert_in_range(table_reads, 1, FEW_READS + 4 * claims[i].root_count);
    }
    table_reads = 0;
    assert_string_equal(list_ids((run_filter){.newest_first = true, .limit = 2}), "mine-2 mine-1");
    assert_string_equal(list_ids((run_filter){.id_prefix = "mine-1"}), "mine-1");
    assert_string_equal(ids_with_mail(), "");
    assert_in_range(table_reads, 1, FEW_READS);
}

static void resuming_a_long_run_reads_only_from_replay_from(NO_STATE)
{
    watch_tables();
    start_and_take("a");
    for (int i = 0; i < 600; i++)
        append("a", body("a step"));
    store_op *op = commit_op("a", RUN_QUEUED);
    op->commit.replay_from = 599;
    assert_applied(op);
    table_reads = 0;
    assert_int_equal(take("a")->record_count, 2);
    assert_in_range(table_reads, 1, 12);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        STORE_TEST(an_operation_that_runs_out_of_memory_leaves_no_trace),
        STORE_TEST(in_a_batch_that_runs_out_of_memory_each_result_is_true),
        STORE_TEST(a_read_that_runs_out_of_memory_fails_and_gives_no_part_for_the_whole),
    };
    const struct CMUnitTest on_tables[] = {
        STORE_TEST(an_operation_whose_write_fails_leaves_no_trace),
        STORE_TEST(opening_without_memory_says_so),
        STORE_TEST(claims_and_short_lists_do_not_walk_past_other_runs),
        STORE_TEST(resuming_a_long_run_reads_only_from_replay_from),
    };
    return run_on_every_backend(tests, COUNT_OF(tests)) | run_on_tables(on_tables, COUNT_OF(on_tables));
}
