/* Conformance: starting, committing to, reading and listing runs. */
#include "journal/base/limits.h"
#include "tests/store/kit.h"

#include <pthread.h>
#include <string.h>

static void a_started_run_is_queued_with_its_records(NO_STATE)
{
    store_record first[] = {{1, 5, body("input")}, {255, -3, {0}}};
    store_command command = {COMMAND_START, "a", .workflow = "order", .records = first, .record_count = 2};
    assert_applied(submit_op(&command, 1));
    run_info run = info("a");
    assert_string_equal(run.workflow, "order");
    assert_string_equal(run.name, "order");
    assert_string_equal(run.root, "a");
    assert_null(run.parent);
    assert_null(run.damage);
    assert_int_equal(run.status, RUN_QUEUED);
    assert_int_equal(run.position, 2);
    assert_int_equal(run.replay_from, 1);
    assert_int_equal(run.created_ms, fx.now_ms);
    assert_false(run.owned || run.cancel_requested);
    store_record *records = read_all("a", 2);
    for (size_t i = 0; i < 2; i++) {
        assert_int_equal(records[i].type, first[i].type);
        assert_int_equal(records[i].time_ms, first[i].time_ms);
        assert_slice_equal(records[i].body, first[i].body);
    }
}

static void an_id_is_started_once(NO_STATE)
{
    start("a");
    assert_int_equal(apply(start_op("a", "other", NULL)), STORE_EXISTS);
    assert_string_equal(info("a").workflow, "flow");
    store_command twice = {COMMAND_START, "b", .workflow = "flow"};
    assert_int_equal(apply(submit_op((store_command[]){twice, twice}, 2)), STORE_EXISTS);
    assert_int_equal(find_run("b"), STORE_NOT_FOUND);
}

static void a_child_takes_its_root_from_its_parent(NO_STATE)
{
    store_command family[] = {{COMMAND_START, "top", .workflow = "flow"},
                              {COMMAND_START, "child", .workflow = "flow", .parent = "top", .name = "Kid"}};
    assert_applied(submit_op(family, 2));
    assert_applied(start_op("grandchild", "flow", "child"));
    assert_string_equal(info("child").name, "Kid");
    assert_string_equal(info("grandchild").parent, "child");
    assert_string_equal(info("grandchild").root, "top");
    assert_int_equal(apply(start_op("orphan", "flow", "nobody")), STORE_NOT_FOUND);
    assert_int_equal(apply(start_op("self", "flow", "self")), STORE_NOT_FOUND);
}

static void an_unknown_run_is_named_in_the_problem(NO_STATE)
{
    assert_int_equal(find_run("ghost"), STORE_NOT_FOUND);
    assert_says(fx.reader.problem.message, "ghost");
    assert_int_equal(try_read("ghost"), STORE_NOT_FOUND);
    assert_int_equal(find_run(""), STORE_NOT_FOUND);
    assert_int_equal(find_run(text("%05000d", 1)), STORE_NOT_FOUND);
    assert_int_equal(apply(&(store_op){OP_COMMIT, .commit = {"ghost"}, .arena = &fx.arena}), STORE_NOT_FOUND);
}

static void names_work_up_to_their_limit(NO_STATE)
{
    const char *longest = text("%0*d", LIMIT_ID_BYTES, 1);
    const char *child = text("%0*d", LIMIT_ID_BYTES, 2);
    make_run(longest, longest, NULL, RUN_WAITING, 5);
    make_run(child, longest, longest, RUN_WAITING, 5);
    assert_string_equal(list_ids((run_filter){.root = longest}), text("%s %s", longest, child));
    assert_int_equal(apply(start_op(text("%sx", longest), "flow", NULL)), STORE_FAILED);
    assert_says(fx.last->why, "run id is longer than 200 bytes");
    assert_int_equal(apply(start_op("a", text("%sx", longest), NULL)), STORE_FAILED);
    assert_says(fx.last->why, "workflow name is longer");
}

static void bad_arguments_fail_their_own_operation_with_a_reason(NO_STATE)
{
    start_and_take("a");
    store_op *ops[] = {start_op("", "flow", NULL),
                       start_op("b", NULL, NULL),
                       commit_op("a", RUN_STATUS_COUNT),
                       commit_op("a", RUN_WAITING),
                       commit_op("a", RUN_RUNNING),
                       commit_op("a", RUN_RUNNING),
                       claim_op((store_claim){.also_statuses = RUN_BIT(RUN_RUNNING), .limit = 1}),
                       purge_op(NULL),
                       start_op("good", "flow", NULL)};
    const char *reasons[] = {
        "run id is missing", "workflow name is missing", "no status", "before 1970",
        "past the end",      "has read 1 commands",      "is alive",  "run id is missing"};
    ops[3]->commit.wake_ms = -1;
    ops[4]->commit.replay_from = 2;
    ops[5]->commit.inbox_read = 1;
    store_write(fx.store, ops, COUNT_OF(ops), fx.now_ms);
    for (size_t i = 0; i < COUNT_OF(reasons); i++) {
        assert_int_equal(ops[i]->result, STORE_FAILED);
        assert_says(ops[i]->why, reasons[i]);
    }
    assert_string_equal(list_ids((run_filter){0}), "a good");
    assert_int_equal(info("a").status, RUN_RUNNING);
}

static void operations_of_a_batch_see_the_ones_before_them(NO_STATE)
{
    store_op *commit =
        &(store_op){OP_COMMIT, .commit = {"a", 1, 0, record(body("x")), 1}, .arena = &fx.arena};
    commit->commit.status = RUN_COMPLETED;
    store_op *ops[] = {start_op("a", "flow", NULL), start_op("a", "flow", NULL),
                       claim_op((store_claim){.limit = 5}), commit, start_op("b", "flow", "a")};
    store_write(fx.store, ops, COUNT_OF(ops), fx.now_ms);
    for (size_t i = 0; i < COUNT_OF(ops); i++)
        assert_int_equal(ops[i]->result, i == 1 ? STORE_EXISTS : STORE_OK);
    assert_int_equal(info("a").status, RUN_COMPLETED);
    assert_slice_equal(read_all("a", 1)->body, body("x"));
}

static void records_are_chained_from_the_digest_of_the_id(NO_STATE)
{
    start_and_take("a");
    start_and_take("b");
    digest chain = hash_digest(&(slice){"a", 1}, 1);
    for (int i = 0; i < 5; i++, fx.now_ms++) {
        assert_digest_equal(info("a").chain, chain);
        append("a", long_body(1, (size_t)i * 300));
        append("b", long_body(1, (size_t)i * 300));
        chain = store_chain(&chain, fx.last->commit.records);
    }
    assert_digest_equal(info("a").chain, chain);
    assert_memory_not_equal(info("b").chain.bytes, chain.bytes, sizeof chain);
}

/* The expected bytes come from Python's hashlib.blake2b. Stores in use depend on them. */
static void the_hashes_are_those_of_the_format(NO_STATE)
{
    const digest zero = {0};
    digest chain = store_chain(&zero, &(store_record){7, 1000, slice_of("\x91\x01")});
    assert_memory_equal(chain.bytes, "\x0E\x51\x08\x32\xE9\x2E\xFE\x53", 8);
    assert_memory_equal(store_blob_id(&chain, slice_of("\x91\x01")).bytes, "\xFC\x92\x64\x7B\x9C\x30\xFE\x12",
                        8);
}

static void any_range_of_a_long_run_reads_back(NO_STATE)
{
    enum { RECORDS = 4500 };
    store_record *written = arena_array(&fx.arena, RECORDS, sizeof *written);
    for (size_t i = 0; i < RECORDS; i++)
        written[i] = (store_record){(uint8_t)i, (int64_t)i, body(text("%zu", i))};
    start_and_take("a");
    uint64_t seed = 1;
    for (size_t done = 0, count = 0; done < RECORDS; done += count) {
        count = done == 0 ? 256 : done == 256 ? 600 : next_random(&seed) % (done < 1500 ? 9 : 400);
        size_t stop = done < 1024 ? 1024 : RECORDS; /* commits end both on and past round numbers */
        count = count < stop - done ? count : stop - done;
        store_op *op = commit_op("a", RUN_RUNNING);
        op->commit.records = written + done;
        op->commit.record_count = count;
        assert_applied(op);
    }
    for (uint64_t from = 1; from <= RECORDS + 2; from++) {
        store_record *records = NULL;
        size_t count = 0;
        size_t limit = from % 100 ? from % 3 + 1 : 0;
        size_t left = from <= RECORDS ? RECORDS + 1 - from : 0;
        assert_ok(store_read(fx.store, &fx.reader, "a", from, limit, &records, &count));
        assert_int_equal(count, limit && limit < left ? limit : left);
        for (size_t i = 0; i < count; i++)
            assert_slice_equal(records[i].body, written[from - 1 + i].body);
    }
}

static void a_commit_at_the_wrong_position_or_epoch_is_fenced(NO_STATE)
{
    start_and_take("a");
    store_op *first = append_op("a", body("one"));
    assert_applied(first);
    assert_int_equal(apply(first), STORE_FENCED);
    store_op *ahead = append_op("a", body("two"));
    ahead->commit.position++;
    assert_int_equal(apply(ahead), STORE_FENCED);
    store_op *stale = append_op("a", body("two"));
    leave("a", RUN_QUEUED, 0);
    assert_int_equal(apply(stale), STORE_FENCED);
    take("a");
    assert_int_equal(apply(stale), STORE_FENCED);
    read_all("a", 1);
}

static void only_the_owner_commits(NO_STATE)
{
    start_and_take("a");
    become(another_owner());
    assert_int_equal(apply(append_op("a", body("not mine"))), STORE_FENCED);
}

static void a_fenced_commit_leaves_no_trace(NO_STATE)
{
    start("bystander");
    start_and_take("a");
    store_blob kept = blob(NULL, body("message"));
    store_op *op = append_op("a", body("x"));
    op->commit.epoch--;
    op->commit.blobs = &kept;
    op->commit.commands = &(store_command){COMMAND_CANCEL, "bystander"};
    op->commit.changes = &(row_change){ROW_PUT, .row.key = "r/1"};
    op->commit.blob_count = op->commit.command_count = op->commit.change_count = 1;
    assert_int_equal(apply(op), STORE_FENCED);
    assert_false(info("bystander").cancel_requested);
    assert_int_equal(row("r/1").version, 0);
    assert_int_equal(try_blobs(&kept), STORE_NOT_FOUND);
}

static void the_detail_stays_until_a_commit_gives_another(NO_STATE)
{
    start_and_take("a");
    assert_int_equal(info("a").detail.len, 0);
    slice details[] = {body("short"), long_body(1, 5000), long_body(1, 5000), {"", 0}};
    for (size_t i = 0; i < COUNT_OF(details); i++) {
        store_op *op = commit_op("a", RUN_RUNNING);
        op->commit.detail = details[i];
        assert_applied(op);
        fx.now_ms += 10;
        append("a", body("x"));
        assert_slice_equal(info("a").detail, details[i]);
        assert_int_equal(info("a").updated_ms, fx.now_ms);
    }
    assert_int_equal(info("a").created_ms, 1000);
}

static void runs_are_listed_by_status_in_order_of_start(NO_STATE)
{
    for (int status = RUN_STATUS_COUNT - 1; status >= 0; status--)
        make_run(text("%d", status), "flow", NULL, (run_status)status, 0);
    for (int status = 0; status < RUN_STATUS_COUNT; status++)
        assert_string_equal(list_ids((run_filter){RUN_BIT(status)}), text("%d", status));
    assert_string_equal(list_ids((run_filter){0}), "8 7 6 5 4 3 2 1 0");
    assert_string_equal(list_ids((run_filter){RUN_ENDED, .newest_first = true}), "6 7 8");
}

static void a_list_continues_from_a_cursor_in_either_direction(NO_STATE)
{
    for (int i = 1; i <= 7; i++)
        make_run(text("%d", i), i % 2 ? "odd" : "even", NULL, i % 3 ? RUN_QUEUED : RUN_RUNNING, 0);
    uint64_t cursor = info("3").number;
    assert_string_equal(list_ids((run_filter){.limit = 3}), "1 2 3");
    assert_string_equal(list_ids((run_filter){.after = cursor, .limit = 3}), "4 5 6");
    assert_string_equal(list_ids((run_filter){.newest_first = true, .limit = 2}), "7 6");
    assert_string_equal(list_ids((run_filter){.newest_first = true, .after = cursor}), "2 1");
}

static void runs_are_listed_by_family_and_by_prefix(NO_STATE)
{
    make_run("ab", "flow", NULL, RUN_WAITING, 0);
    make_run("abc", "flow", NULL, RUN_QUEUED, 0);
    make_run("x", "flow", "ab", RUN_COMPLETED, 0);
    make_run("y", "flow", "x", RUN_WAITING, 0);
    make_run("z", "flow", "abc", RUN_WAITING, 0);
    assert_string_equal(list_ids((run_filter){.root = "ab"}), "ab x y");
    assert_string_equal(list_ids((run_filter){RUN_BIT(RUN_WAITING), .root = "ab", .limit = 2}), "ab y");
    assert_string_equal(list_ids((run_filter){.root = "x"}), "");
    assert_int_equal(strlen(list_ids((run_filter){.id_prefix = "a"})), strlen("ab abc"));
    assert_string_equal(list_ids((run_filter){RUN_BIT(RUN_WAITING), "a"}), "ab");
    assert_string_equal(list_ids((run_filter){.id_prefix = "abc"}), "abc");
    assert_string_equal(list_ids((run_filter){.id_prefix = "%"}), "");
    assert_string_equal(list_ids((run_filter){.id_prefix = text("%05000d", 1)}), "");
}

enum { THREADS = 4, ADDITIONS = 50 };

/* Returns NULL if every addition went through and every read saw the count rise. */
static void *add_and_read(void *handle)
{
    arena a = {0};
    row_change one_more = {ROW_ADD, .row = {"n/1", .count = 1}};
    store_op op = {OP_SUBMIT, .submit = {.changes = &one_more, .change_count = 1}, .arena = &a};
    bool ok = true;
    for (int64_t i = 0, before = 0; i < ADDITIONS && ok; i++) {
        store_row seen;
        store_write(handle, (store_op *[]){&op}, 1, 0);
        ok = op.result == STORE_OK && store_get_row(handle, &(store_reader){&a}, "n/1", &seen) == STORE_OK &&
             seen.count > before;
        before = ok ? seen.count : 0;
    }
    arena_free(&a);
    return ok ? NULL : handle;
}

static void threads_share_a_handle_and_lose_no_write(NO_STATE)
{
    pthread_t threads[THREADS];
    assert_ok(change((row_change){ROW_PUT, .row.key = "n/1"}));
    for (int i = 0; i < THREADS; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, add_and_read, i ? fx.store : another_owner()), 0);
    for (int i = 0; i < THREADS; i++) {
        void *failed = NULL;
        pthread_join(threads[i], &failed);
        assert_null(failed);
    }
    assert_int_equal(row("n/1").count, THREADS * ADDITIONS);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        STORE_TEST(a_started_run_is_queued_with_its_records),
        STORE_TEST(an_id_is_started_once),
        STORE_TEST(a_child_takes_its_root_from_its_parent),
        STORE_TEST(an_unknown_run_is_named_in_the_problem),
        STORE_TEST(names_work_up_to_their_limit),
        STORE_TEST(bad_arguments_fail_their_own_operation_with_a_reason),
        STORE_TEST(operations_of_a_batch_see_the_ones_before_them),
        STORE_TEST(records_are_chained_from_the_digest_of_the_id),
        STORE_TEST(the_hashes_are_those_of_the_format),
        STORE_TEST(any_range_of_a_long_run_reads_back),
        STORE_TEST(a_commit_at_the_wrong_position_or_epoch_is_fenced),
        STORE_TEST(only_the_owner_commits),
        STORE_TEST(a_fenced_commit_leaves_no_trace),
        STORE_TEST(the_detail_stays_until_a_commit_gives_another),
        STORE_TEST(runs_are_listed_by_status_in_order_of_start),
        STORE_TEST(a_list_continues_from_a_cursor_in_either_direction),
        STORE_TEST(runs_are_listed_by_family_and_by_prefix),
        STORE_TEST(threads_share_a_handle_and_lose_no_write),
    };
    return run_on_every_backend(tests, COUNT_OF(tests));
}
