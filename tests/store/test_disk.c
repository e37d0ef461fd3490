/* LMDB: what the store asks of the disk, how much room it takes, and a disk that fails or fills. */
#include "journal/kv/lmdb/environment.h"
#include "tests/store/kit.h"

#include <errno.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

static size_t data_syncs;
static int next_sync_error;
static ino_t synced[32];
static size_t synced_count;

/* These two stand in front of the C library's, for LMDB as well. */
// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
__attribute__((visibility("default"))) int fdatasync(int fd)
{
    data_syncs++;
    errno = next_sync_error;
    next_sync_error = 0;
    return errno ? -1 : (int)syscall(SYS_fdatasync, fd);
}

__attribute__((visibility("default"))) int fsync(int fd)
{
    struct stat file;
    if (fstat(fd, &file) == 0 && synced_count < COUNT_OF(synced))
        synced[synced_count++] = file.st_ino;
    return (int)syscall(SYS_fsync, fd);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

static size_t data_bytes(void)
{
    return file_bytes(store_file("data.mdb"));
}

static void lmdb_runs_with_full_sync_and_a_map_that_it_cannot_write(NO_STATE)
{
    unsigned flags = 0;
    environment *e = environment_open(fx.location, &(store_options){0}, NULL);
    assert_int_equal(mdb_env_get_flags(e->lmdb, &flags), 0);
    environment_release(e);
    assert_int_equal(flags, MDB_NOTLS);
}

static void making_a_store_syncs_every_new_name(NO_STATE)
{
    const char *names[] = {".", "above", "above/store", "above/store/pawl-store"};
    synced_count = 0;
    open_store(path_in(&fx.arena, fx.scratch, "above/store"), &(store_options){.create = true});
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        struct stat file;
        bool found = false;
        assert_int_equal(stat(path_in(&fx.arena, fx.scratch, names[i]), &file), 0);
        for (size_t at = 0; at < synced_count; at++)
            found |= synced[at] == file.st_ino;
        assert_true(found);
    }
}

static void a_step_is_one_sync_and_so_is_a_batch_of_many_runs(NO_STATE)
{
    store_op *ops[256];
    for (size_t i = 0; i < COUNT_OF(ops); i++)
        ops[i] = start_op(text("%zu", i), "flow", NULL);
    data_syncs = 0;
    store_write(fx.store, ops, COUNT_OF(ops), fx.now_ms);
    claim_ids((store_claim){.limit = COUNT_OF(ops)});
    for (size_t i = 0; i < COUNT_OF(ops); i++)
        ops[i] = append_op(text("%zu", i), long_body(i, 100));
    store_write(fx.store, ops, COUNT_OF(ops), fx.now_ms);
    assert_int_equal(data_syncs, 3);
    for (size_t i = 0; i < 50; i++)
        append("255", long_body(i, i * 20));
    assert_int_equal(data_syncs, 53);
    read_all("255", 51);
}

static void opening_polling_and_refused_operations_write_nothing(NO_STATE)
{
    make_run("parked", "flow", NULL, RUN_WAITING, 9000);
    make_run("other", "other", NULL, RUN_QUEUED, 0);
    start_and_take("mine");
    assert_ok(change((row_change){ROW_PUT, .row.key = "r/1"}));
    slice before = read_file(&fx.arena, store_file("data.mdb"));
    data_syncs = 0;
    store_op *ops[] = {claim_op((store_claim){(const char *[]){"flow"}, 1, .limit = 9}),
                       commit_op("mine", RUN_RUNNING),
                       start_op("parked", "flow", NULL),
                       purge_op("parked"),
                       rows_op(&(row_change){ROW_CREATE, .row.key = "r/1"}, 1),
                       rows_op(&(row_change){ROW_DELETE, .row.key = "r/2"}, 1)};
    store_write(fx.store, ops, COUNT_OF(ops), fx.now_ms + 1);
    ids_with_mail();
    reopen();
    assert_int_equal(data_syncs, 0);
    assert_slice_equal(read_file(&fx.arena, store_file("data.mdb")), before);
}

static void a_failed_sync_fails_the_whole_batch_and_work_goes_on(NO_STATE)
{
    start_and_take("a");
    store_op *ops[] = {append_op("a", body("x")), start_op("b", "flow", NULL),
                       claim_op((store_claim){.limit = 1})};
    next_sync_error = ENOSPC;
    store_write(fx.store, ops, COUNT_OF(ops), fx.now_ms);
    for (size_t i = 0; i < COUNT_OF(ops); i++) {
        assert_int_equal(ops[i]->result, STORE_FAILED);
        assert_says(ops[i]->why, "the disk is full; make room");
    }
    assert_int_equal(ops[2]->claim.run_count, 0);
    read_all("a", 0);
    store_write(fx.store, ops, COUNT_OF(ops), fx.now_ms);
    read_all("a", 1);
    assert_true(info("b").owned);
}

static void run_out_of_room_and_go_on(void)
{
    struct rlimit usual;
    reopen();
    start_and_take("a");
    (void)signal(SIGXFSZ, SIG_IGN);
    assert_int_equal(getrlimit(RLIMIT_FSIZE, &usual), 0);
    assert_int_equal(setrlimit(RLIMIT_FSIZE, &(struct rlimit){data_bytes() + 10000, usual.rlim_max}), 0);
    store_result result = apply(append_op("a", long_body(1, 500000)));
    assert_int_equal(setrlimit(RLIMIT_FSIZE, &usual), 0);
    assert_int_equal(result, STORE_FAILED);
    assert_says(fx.last->why, "room");
    read_all("a", 0);
    assert_applied(fx.last);
}

static void a_write_that_is_cut_short_loses_nothing(NO_STATE)
{
    assert_int_equal(wait_for(spawn(run_out_of_room_and_go_on)), 0);
    reopen();
    assert_slice_equal(read_all("a", 1)->body, long_body(1, 500000));
}

static void over_its_quota_a_store_takes_only_what_makes_room(NO_STATE)
{
    become(open_store(fx.location, &(store_options){.quota_bytes = 1000000}));
    assert_ok(change((row_change){ROW_PUT, .row.key = "session/s"}));
    start_and_take("big");
    store_op *op = append_op("big", long_body(1, 2000000));
    op->commit.status = RUN_COMPLETED;
    assert_applied(op);
    assert_int_equal(apply(start_op("a", "flow", NULL)), STORE_FAILED);
    assert_says(fx.last->why, "size limit; purge old runs");
    assert_int_equal(change((row_change){ROW_PUT, .row.key = "session/t"}), STORE_FAILED);
    assert_ok(change((row_change){ROW_DELETE, .row.key = "session/s"}));
    assert_applied(purge_op("big"));
    start("a");
}

static void a_string_of_512_bytes_is_stored_once_and_a_shorter_one_is_not(NO_STATE)
{
    for (size_t len = 511; len <= 512; len++) {
        store_record same[1000];
        /* Two strings take turns, since a record that ends as the one before it does shares that end. */
        for (size_t i = 0; i < COUNT_OF(same); i++)
            same[i] = *record(long_body(1 + i % 2, len));
        size_t before = data_bytes();
        store_command command = {COMMAND_START, text("%zu", len), .workflow = "flow", .records = same,
                                 .record_count = COUNT_OF(same)};
        assert_applied(submit_op(&command, 1));
        assert_int_equal(data_bytes() - before < 100000, len == 512);
    }
}

static void a_payload_is_stored_once_wherever_it_appears(NO_STATE)
{
    slice payload = long_body(1, 1000000);
    for (int i = 0; i < 10; i++) {
        const char *id = text("%d", i);
        store_blob first = blob(NULL, body(id));
        start_and_take(id);
        store_op *op = append_op(id, payload);
        op->commit.detail = payload;
        op->commit.blobs = (store_blob[]){first, blob(&first, payload)};
        op->commit.blob_count = 2;
        assert_applied(op);
        assert_ok(send_message(id, payload));
        assert_ok(change((row_change){ROW_PUT, .row = {id, .body = payload}}));
    }
    assert_in_range(data_bytes(), payload.len, payload.len * 3 / 2);
}

/* A turn is a run that records one message, and adds it to the session. */
static void add_turns(store_blob *head, uint64_t first, uint64_t count, size_t len)
{
    for (uint64_t turn = first; turn < first + count; turn++) {
        const char *id = text("turn-%05d", (int)turn);
        *head = blob(turn ? head : NULL, long_body(turn, len));
        row_change pin = {ROW_PUT, .row = {"session/s", .pin = head->id}};
        store_op end = {
            OP_COMMIT, .arena = &fx.arena,
            .commit = {id, 1, 0, record(head->body), 1, head, 1, NULL, 0, &pin, 1, .status = RUN_COMPLETED}};
        store_write(fx.store,
                    (store_op *[]){start_op(id, "flow", NULL), claim_op((store_claim){.limit = 1}), &end}, 3,
                    fx.now_ms);
        assert_ok(end.result);
    }
}

static void a_conversation_takes_room_in_step_with_its_length(NO_STATE)
{
    const size_t turn_bytes = 2048;
    store_blob head = {0};
    add_turns(&head, 0, 500, turn_bytes);
    size_t half = data_bytes();
    add_turns(&head, 500, 500, turn_bytes);
    print_message("1,000 turns take %.2f times their text\n",
                  (double)data_bytes() / (double)(1000 * turn_bytes));
    assert_true(data_bytes() <= half * 22 / 10);
    assert_true(data_bytes() <= 2 * 1000 * turn_bytes);
}

static void run_and_purge(uint64_t cycle)
{
    store_op *ops[250];
    for (size_t i = 0; i < COUNT_OF(ops); i++) {
        store_command command = {COMMAND_START, text("%d-%zu", (int)cycle, i), .workflow = "flow",
                                 .record_count = 1};
        command.records = record(long_body(cycle * 1000 + i, i == 100 ? 1000000 + cycle * 500 : i * 8));
        ops[i] = submit_op(&command, 1);
    }
    store_write(fx.store, ops, COUNT_OF(ops), fx.now_ms);
    claim_ids((store_claim){.limit = COUNT_OF(ops)});
    for (size_t i = 0; i < COUNT_OF(ops); i++)
        ops[i] = commit_op(text("%d-%zu", (int)cycle, i), RUN_COMPLETED);
    store_write(fx.store, ops, COUNT_OF(ops), fx.now_ms);
    append("lasting", long_body(cycle, 100));
    for (size_t i = 0; i < COUNT_OF(ops); i++)
        ops[i] = purge_op(ops[i]->commit.run);
    store_write(fx.store, ops, COUNT_OF(ops), fx.now_ms);
}

static void with_purging_the_file_stops_growing(NO_STATE)
{
    size_t settled = 0;
    start_and_take("lasting");
    for (uint64_t cycle = 0; cycle < 20; cycle++) {
        run_and_purge(cycle);
        settled = cycle == 4 ? data_bytes() : settled;
    }
    assert_true(data_bytes() <= settled + settled / 20);
    assert_string_equal(list_ids((run_filter){0}), "lasting");
    read_all("lasting", 20);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        STORE_TEST(lmdb_runs_with_full_sync_and_a_map_that_it_cannot_write),
        STORE_TEST(making_a_store_syncs_every_new_name),
        STORE_TEST(a_step_is_one_sync_and_so_is_a_batch_of_many_runs),
        STORE_TEST(opening_polling_and_refused_operations_write_nothing),
        STORE_TEST(a_failed_sync_fails_the_whole_batch_and_work_goes_on),
        STORE_TEST(a_write_that_is_cut_short_loses_nothing),
        STORE_TEST(over_its_quota_a_store_takes_only_what_makes_room),
        STORE_TEST(a_string_of_512_bytes_is_stored_once_and_a_shorter_one_is_not),
        STORE_TEST(a_payload_is_stored_once_wherever_it_appears),
        STORE_TEST(a_conversation_takes_room_in_step_with_its_length),
        STORE_TEST(with_purging_the_file_stops_growing),
    };
    return run_on_disk(tests, COUNT_OF(tests));
}
