/* LMDB: several processes on one store, and processes that die at bad moments. */
#include "journal/kv/lmdb/environment.h"
#include "tests/store/kit.h"

#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

enum { WORKERS = 4, SHARED_RUNS = 60, KILLS = 25 };

static int gate[2]; /* children wait at it until the parent closes its end */

static void pass_gate(void)
{
    char byte = 0;
    close(gate[1]);
    assert_int_equal(read(gate[0], &byte, 1), 0);
}

static void run_together(void (*function)(void))
{
    pid_t children[WORKERS];
    assert_int_equal(pipe(gate), 0);
    for (size_t i = 0; i < WORKERS; i++)
        children[i] = spawn(function);
    close(gate[1]);
    close(gate[0]);
    for (size_t i = 0; i < WORKERS; i++)
        assert_int_equal(wait_for(children[i]), 0);
}

static void make_the_store_and_a_run(void)
{
    pass_gate();
    become(open_store(fx.location, &(store_options){.create = true}));
    assert_ok(change((row_change){ROW_CREATE, .row.key = "n/1"}));
    assert_ok(change((row_change){ROW_ADD, .row = {"n/1", .count = 1}}));
}

static void processes_that_make_a_store_at_once_share_one(NO_STATE)
{
    fx.location = path_in(&fx.arena, fx.scratch, "new/store");
    run_together(make_the_store_and_a_run);
    reopen();
    assert_int_equal(row("n/1").count, WORKERS);
}

static void work_until_nothing_is_due(void)
{
    reopen();
    pass_gate();
    for (const char *id = NULL; *(id = claim_ids((store_claim){.limit = 1}));) {
        append(id, body("a step"));
        leave(id, RUN_COMPLETED, 0);
    }
}

static void each_run_goes_to_one_of_several_processes(NO_STATE)
{
    for (int i = 0; i < SHARED_RUNS; i++)
        start(text("%d", i));
    run_together(work_until_nothing_is_due);
    for (int i = 0; i < SHARED_RUNS; i++) {
        assert_int_equal(info(text("%d", i)).epoch, 1);
        read_all(text("%d", i), 1);
    }
}

static void own_a_run_for_ever(void)
{
    reopen();
    start_and_take("a");
    tell_parent(0);
    pause();
}

static void a_killed_owner_is_seen_at_once_and_wakes_the_others(NO_STATE)
{
    pid_t child = spawn(own_a_run_for_ever);
    hear_child();
    assert_true(store_hint_fd(fx.store) >= 0);
    assert_true(info("a").owned);
    assert_string_equal(claim_ids((store_claim){.limit = 1}), "");
    assert_false(hint_is_pending(fx.store));
    kill_child(child);
    assert_true(hint_is_pending(fx.store));
    assert_int_equal(take("a")->info.crashes, 1);
}

static void wait_for_a_hint(void)
{
    reopen();
    start_and_take("a");
    struct pollfd hint = {store_hint_fd(fx.store), POLLIN};
    tell_parent(0);
    assert_int_equal(poll(&hint, 1, 60000), 1);
    assert_string_equal(ids_with_mail(), "a");
}

static void a_command_wakes_its_owner_in_another_process(NO_STATE)
{
    pid_t child = spawn(wait_for_a_hint);
    hear_child();
    assert_ok(send_message("a", body("approved")));
    assert_int_equal(wait_for(child), 0);
}

#define NO_ROBUST_MUTEX "qemu has no robust mutexes, so a killed writer keeps LMDB's lock"

static slice step_body(uint64_t position)
{
    return long_body(position, position % 7 * 150);
}

static void count_steps_for_ever(void)
{
    reopen();
    for (uint64_t position = take("a")->info.position + 1;; position++) {
        store_op *op = append_op("a", step_body(position));
        op->commit.changes = &(row_change){ROW_ADD, .row = {"n/1", .count = 1}};
        op->commit.change_count = 1;
        assert_applied(op);
        tell_parent(position);
    }
}

static void a_kill_loses_no_reported_commit_and_splits_none(NO_STATE)
{
    skip_if_emulated(NO_ROBUST_MUTEX);
    uint64_t seed = 1;
    start("a");
    assert_ok(change((row_change){ROW_PUT, .row.key = "n/1"}));
    for (int i = 0; i < KILLS; i++) {
        pid_t child = spawn(count_steps_for_ever);
        uint64_t reported = 0;
        for (uint64_t steps = 1 + next_random(&seed) % 20; steps > 0; steps--)
            reported = hear_child();
        kill_child(child);
        tell_parent(0); /* marks the end of what the child said */
        for (uint64_t later = 0; (later = hear_child());)
            reported = later;
        if (i % 2)
            reopen();
        size_t position = (size_t)info("a").position;
        assert_in_range(position, reported, reported + 1);
        assert_int_equal(row("n/1").count, position);
        assert_slice_equal(read_all("a", position)[position - 1].body, step_body(position));
    }
}

static void hold_a_transaction(unsigned flags)
{
    MDB_txn *txn = NULL;
    assert_int_equal(
        mdb_txn_begin(environment_open(fx.location, &(store_options){0}, NULL)->lmdb, NULL, flags, &txn), 0);
    tell_parent(0);
    pause();
}

static void write_for_ever(void)
{
    hold_a_transaction(0);
}

static void read_for_ever(void)
{
    hold_a_transaction(MDB_RDONLY);
}

static void a_writer_holds_up_no_reader_and_if_killed_no_writer(NO_STATE)
{
    skip_if_emulated(NO_ROBUST_MUTEX);
    start("a");
    pid_t child = spawn(write_for_ever);
    hear_child();
    reopen();
    assert_int_equal(info("a").status, RUN_QUEUED);
    kill_child(child);
    take("a");
}

static size_t growth_in_rewrites(int count)
{
    size_t before = file_bytes(store_file("data.mdb"));
    for (int i = 0; i < count; i++)
        assert_ok(change((row_change){ROW_PUT, .row.key = "r/1"}));
    return file_bytes(store_file("data.mdb")) - before;
}

static void a_killed_reader_makes_the_file_grow_only_until_the_next_renew(NO_STATE)
{
    pid_t child = spawn(read_for_ever);
    hear_child();
    kill_child(child);
    assert_true(growth_in_rewrites(20) > 100000);
    ids_with_mail();
    growth_in_rewrites(5);
    assert_int_equal(growth_in_rewrites(100), 0);
}

static void one_thread_can_hold_more_readers_than_lmdb_allows_by_default(NO_STATE)
{
    MDB_txn *readers[500];
    environment *e = environment_open(fx.location, &(store_options){0}, NULL);
    for (size_t i = 0; i < COUNT_OF(readers); i++)
        assert_int_equal(mdb_txn_begin(e->lmdb, NULL, MDB_RDONLY, &readers[i]), 0);
    start("a");
    assert_int_equal(info("a").status, RUN_QUEUED);
    for (size_t i = 0; i < COUNT_OF(readers); i++)
        mdb_txn_abort(readers[i]);
    environment_release(e);
}

static void write_40_megabytes(void)
{
    reopen();
    start_and_take("big");
    append("big", long_body(1, 40000000));
}

static void a_process_reads_what_another_added_after_it_opened(NO_STATE)
{
    start("a");
    assert_int_equal(wait_for(spawn(write_40_megabytes)), 0);
    assert_slice_equal(take("big")->records->body, long_body(1, 40000000));
}

static size_t address_space_bytes(void)
{
    char pages[32] = "";
    FILE *sizes = fopen("/proc/self/statm", "re");
    assert_non_null(fgets(pages, sizeof pages, sizes));
    (void)fclose(sizes);
    return strtoul(pages, NULL, 10) * (size_t)getpagesize();
}

static void work_in_little_address_space(void)
{
    const rlim_t limit_bytes = 100 << 20;
    assert_int_equal(setrlimit(RLIMIT_AS, &(struct rlimit){limit_bytes, limit_bytes}), 0);
    reopen();
    start("a");
    assert_non_null(arena_alloc(&fx.arena, limit_bytes / 3));
    tell_parent(0);
    pass_gate();
    assert_int_equal(apply(start_op("b", "flow", NULL)), STORE_FAILED);
    assert_says(fx.last->why, "outgrown the 32 MiB that this process could map");
}

static void under_ulimit_a_store_works_and_says_when_it_is_outgrown(NO_STATE)
{
    close_store(fx.store);
    if (address_space_bytes() > (30 << 20))
        skip(); /* a sanitizer has taken it all */
    assert_int_equal(pipe(gate), 0);
    pid_t child = spawn(work_in_little_address_space);
    hear_child();
    write_40_megabytes();
    close(gate[1]);
    close(gate[0]);
    assert_int_equal(wait_for(child), 0);
}

static void start_runs_for_ever(void)
{
    reopen();
    for (uint64_t i = 0;; i++) {
        start_and_take(text("%d", (int)i));
        append(text("%d", (int)i), step_body(i));
        if (i == 50)
            tell_parent(0);
    }
}

static void a_compacted_copy_taken_under_load_is_a_store(NO_STATE)
{
    skip_if_emulated(NO_ROBUST_MUTEX);
    const char *copy = make_scratch_folder(&fx.arena);
    pid_t child = spawn(start_runs_for_ever);
    hear_child();
    environment *e = environment_open(fx.location, &(store_options){0}, NULL);
    assert_int_equal(mdb_env_copy2(e->lmdb, copy, MDB_CP_COMPACT), 0);
    environment_release(e);
    write_file(path_in(&fx.arena, copy, "pawl-store"), read_file(&fx.arena, store_file("pawl-store")));
    become(open_store(copy, NULL));
    for (uint64_t i = 0; i <= 50; i++) /* their owner lives, but not in the copy */
        assert_slice_equal(take(text("%d", (int)i))->records->body, step_body(i));
    kill_child(child);
    remove_tree(copy);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        STORE_TEST(processes_that_make_a_store_at_once_share_one),
        STORE_TEST(each_run_goes_to_one_of_several_processes),
        STORE_TEST(a_killed_owner_is_seen_at_once_and_wakes_the_others),
        STORE_TEST(a_command_wakes_its_owner_in_another_process),
        STORE_TEST(a_kill_loses_no_reported_commit_and_splits_none),
        STORE_TEST(a_writer_holds_up_no_reader_and_if_killed_no_writer),
        STORE_TEST(a_killed_reader_makes_the_file_grow_only_until_the_next_renew),
        STORE_TEST(one_thread_can_hold_more_readers_than_lmdb_allows_by_default),
        STORE_TEST(a_process_reads_what_another_added_after_it_opened),
        STORE_TEST(under_ulimit_a_store_works_and_says_when_it_is_outgrown),
        STORE_TEST(a_compacted_copy_taken_under_load_is_a_store),
    };
    return run_on_disk(tests, COUNT_OF(tests));
}
