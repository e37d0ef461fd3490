/* LMDB: crowded batches when room is short, layers are damaged, or others use the store meanwhile. */
#include "journal/kv/lmdb/layers.h"
#include "journal/runs/txn/txn.h"
#include "tests/store/kit.h"

#include <signal.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

enum { CROWD = 12, WORKERS = 3, ROUNDS = 60 };

static environment *hold_environment(void)
{
    return environment_open(fx.location, &(store_options){0}, NULL);
}

static void stop_shunning(void)
{
    environment *e = hold_environment();
    atomic_store(&e->layers_shunned_until_ns, 0);
    environment_release(e);
}

static size_t layer_count(void)
{
    layers l;
    environment *e = hold_environment();
    assert_int_equal(layers_begin(&l, e, false, KV_LIGHT), 0);
    layers_abort(&l);
    environment_release(e);
    return l.count;
}

/* Among operations that change nothing. A busy machine could feign a slow search, which is forgotten first.
 */
static void put_row_in_crowd(const char *name, slice bytes)
{
    store_op *ops[CROWD] = {rows_op(&(row_change){ROW_PUT, .row = {name, .body = bytes}}, 1)};
    for (size_t i = 1; i < CROWD; i++)
        ops[i] = submit_op(NULL, 0);
    stop_shunning();
    store_write(fx.store, ops, CROWD, fx.now_ms);
    assert_ok(ops[0]->result);
}

static void write_a_layer(void)
{
    fx.store = open_store(fx.location, NULL);
    put_row_in_crowd("r/layered", body("one"));
}

static void a_handle_that_adds_to_the_layers_of_the_dead_folds_them_when_it_closes(NO_STATE)
{
    assert_int_equal(wait_for(spawn(write_a_layer)), 0);
    start("one-more");
    assert_int_equal(layer_count(), 2);
    reopen();
    assert_int_equal(layer_count(), 0);
}

static bool backup_holds(const char *name, slice part)
{
    const char *folder = path_in(&fx.arena, fx.scratch, name);
    assert_true(store_backup(fx.store, folder, &fx.reader.problem));
    slice file = read_file(&fx.arena, path_in(&fx.arena, folder, "data.mdb"));
    return memmem(file.data, file.len, part.data, part.len) != NULL;
}

static void a_backup_does_not_hold_what_was_forgotten_before_it(NO_STATE)
{
    put_row_in_crowd("session/s", body("SECRET"));
    assert_true(backup_holds("before", slice_of("SECRET")));
    assert_ok(change((row_change){ROW_DELETE, .row.key = "session/s"}));
    assert_false(backup_holds("after", slice_of("SECRET")));
}

static void what_layers_have_overwritten_does_not_count_against_the_quota(NO_STATE)
{
    become(open_store(fx.location, &(store_options){.quota_bytes = 500000}));
    for (uint64_t i = 0; i < MOST_LAYERS; i++)
        put_row_in_crowd("r/1", long_body(i, 40000));
    assert_slice_equal(row("r/1").body, long_body(MOST_LAYERS - 1, 40000));
}

static store_result write_values(kv *tables, kv_load load, kv_table table, size_t count, size_t len)
{
    txn t;
    key k;
    assert_true(txn_begin_writing(&t, tables, load));
    for (size_t i = 0; i < count; i++)
        txn_put(&t, table, key_add_number(key_begin(&k, 0), i), long_body(i, len));
    return txn_end(&t, true);
}

static void write_into_crumbs_on_a_full_disk(void)
{
    enum { PAGES = 600 };
    txn t;
    key k;
    kv *tables = kv_open_lmdb(fx.location, &(store_options){0}, NULL);
    assert_ok(write_values(tables, KV_HEAVY, TABLE_SHARED, PAGES, (size_t)getpagesize() * 3 / 4));
    assert_true(txn_begin_writing(&t, tables, KV_HEAVY));
    for (size_t i = 0; i < PAGES; i += 2)
        assert_true(txn_remove(&t, TABLE_SHARED, key_add_number(key_begin(&k, 0), i)));
    assert_ok(txn_end(&t, true));
    for (int i = 0; i < 2; i++) { /* LMDB uses a page again two commits after it was freed */
        stop_shunning();
        assert_ok(write_values(tables, KV_CROWDED, TABLE_LOG, 1, 10));
    }
    assert_int_equal(layer_count(), 2);
    stop_shunning();
    (void)signal(SIGXFSZ, SIG_IGN);
    rlim_t bytes = file_bytes(store_file("data.mdb"));
    assert_int_equal(setrlimit(RLIMIT_FSIZE, &(struct rlimit){bytes, bytes}), 0);
    assert_int_equal(write_values(tables, KV_CROWDED, TABLE_LOG, 1000, 200), STORE_FAILED);
    assert_ok(write_values(tables, KV_CROWDED, TABLE_LOG, 1000, 200));
    assert_int_equal(layer_count(), 0);
}

static void a_batch_whose_layer_found_no_room_goes_into_the_free_pages_next_time(NO_STATE)
{
    close_store(fx.store);
    assert_int_equal(wait_for(spawn(write_into_crumbs_on_a_full_disk)), 0);
}

/* As when a damaged page number leads to a layer that was freed. These two differ only in a value. */
static void a_whole_layer_in_the_place_of_another_is_damage(NO_STATE)
{
    kv *tables = kv_open_lmdb(fx.location, &(store_options){0}, NULL);
    txn t;
    key k;
    for (int i = 0; i < 2; i++) {
        stop_shunning();
        assert_true(txn_begin_writing(&t, tables, KV_CROWDED));
        txn_put(&t, TABLE_SHARED, key_begin(&k, 'k'), slice_of(i ? "new" : "old"));
        assert_ok(txn_end(&t, true));
    }
    layers l;
    char *room = NULL;
    environment *e = hold_environment();
    assert_int_equal(layers_begin(&l, e, true, KV_LIGHT), 0);
    assert_int_equal(l.count, 2);
    assert_int_equal(trees_put(&l.trees, TABLE_HOT, slice_of("\x1F\x01"), l.stored_bytes / 2, &room), 0);
    memcpy(room, l.stored[0], l.stored_bytes / 2);
    assert_int_equal(trees_commit(&l.trees), 0);
    environment_release(e);
    assert_false(txn_begin(&t, tables, false));
    assert_int_equal(t.error, STORE_DAMAGED);
    tables->methods->close(tables);
}

/* Where the only layer lies in the file, and its bytes up to the values. */
static size_t find_layer(slice *keys)
{
    layers l;
    environment *e = hold_environment();
    assert_int_equal(layers_begin(&l, e, false, KV_LIGHT), 0);
    assert_int_equal(l.count, 1);
    *keys = (slice){arena_copy(&fx.arena, l.stored[0], l.stored[0]->values_at), l.stored[0]->values_at};
    layers_abort(&l);
    environment_release(e);
    slice file = read_file(&fx.arena, store_file("data.mdb"));
    return (size_t)((const char *)memmem(file.data, file.len, keys->data, keys->len) - file.data);
}

static store_result try_row(const char *name)
{
    return store_get_row(fx.store, &fx.reader, name, &(store_row){0});
}

/* An idle worker may keep its layers for days, and their pages are read from the disk again. */
static void damage_to_a_layer_that_was_found_whole_earlier_is_reported(NO_STATE)
{
    slice keys;
    put_row_in_crowd("r/layered", body("one"));
    size_t at = find_layer(&keys);
    patch_file(store_file("data.mdb"), at + keys.len - 1, slice_of("?"));
    for (int waits = 0; try_row("r/layered") != STORE_DAMAGED; waits++) {
        assert_true(waits < 100);
        usleep(20000);
    }
}

static void a_flipped_bit_anywhere_before_the_values_of_a_layer_is_reported(NO_STATE)
{
    slice keys;
    put_row_in_crowd("r/layered", body("one"));
    size_t at = find_layer(&keys);
    environment *e = hold_environment();
    for (size_t i = 0; i < keys.len; i++) {
        patch_file(store_file("data.mdb"), at + i, (slice){&(char){(char)(keys.data[i] ^ 1 << i % 8)}, 1});
        atomic_store(&e->layers_trusted_until_ns, 0);
        assert_int_equal(try_row("r/layered"), STORE_DAMAGED);
        if (i % 100 == 0)
            assert_says(verify(&(store_check){0}), "store:");
        patch_file(store_file("data.mdb"), at + i, (slice){&keys.data[i], 1});
    }
    environment_release(e);
    assert_ok(try_row("r/layered"));
}

static const char *member(int crowd, size_t index)
{
    return text("%d-%zu", crowd, index);
}

static void start_crowd(int crowd)
{
    for (size_t i = 0; i < CROWD; i++)
        start_and_take(member(crowd, i));
}

static slice step_body(int crowd, size_t index, uint64_t round)
{
    return long_body(((uint64_t)crowd * CROWD + index) * ROUNDS + round, round % 9 ? 100 : 900);
}

static void step_crowd(int crowd, uint64_t round)
{
    store_op *ops[CROWD];
    for (size_t i = 0; i < CROWD; i++) {
        ops[i] = append_op(member(crowd, i), step_body(crowd, i, round));
        ops[i]->commit.status = round == ROUNDS - 1 ? RUN_COMPLETED : RUN_RUNNING;
    }
    store_write(fx.store, ops, CROWD, fx.now_ms);
    for (size_t i = 0; i < CROWD; i++)
        assert_ok(ops[i]->result);
}

static int worker;

/* Its messages change heads that its neighbour holds unpacked. */
static void work_and_write_to_a_neighbour(void)
{
    fx.store = open_store(fx.location, NULL);
    for (size_t i = 0; i < CROWD; i++)
        take(member(worker, i));
    uint64_t sent = 0;
    for (uint64_t round = 0; round < ROUNDS; round++) {
        step_crowd(worker, round);
        sent += round % 2 && send_message(member((worker + 1) % WORKERS, 0), body("hello")) == STORE_OK;
        if (round % 20 == 0)
            assert_string_equal(verify(&(store_check){0}), "");
    }
    assert_ok(change((row_change){ROW_PUT, .row = {text("sent/%d", worker), .count = (int64_t)sent}}));
}

static void processes_that_write_crowds_side_by_side_lose_nothing(NO_STATE)
{
    pid_t children[WORKERS];
    for (size_t i = 0; i < (size_t)WORKERS * CROWD; i++)
        start(member((int)(i / CROWD), i % CROWD));
    for (worker = 0; worker < WORKERS; worker++)
        children[worker] = spawn(work_and_write_to_a_neighbour);
    for (int crowd = 0; crowd < WORKERS; crowd++)
        assert_int_equal(wait_for(children[crowd]), 0);
    for (int crowd = 0; crowd < WORKERS; crowd++) {
        for (size_t i = 0; i < CROWD; i++) {
            const store_record *records = read_all(member(crowd, i), ROUNDS);
            for (uint64_t round = 0; round < ROUNDS; round++)
                assert_slice_equal(records[round].body, step_body(crowd, i, round));
        }
        const inbox_entry *inbox = NULL;
        size_t count = 0;
        assert_ok(store_read_inbox(fx.store, &fx.reader, member((crowd + 1) % WORKERS, 0), &inbox, &count));
        assert_int_equal(count, row(text("sent/%d", crowd)).count);
    }
    assert_string_equal(verify(&(store_check){0}), "");
}

static void with_purging_between_crowds_the_file_stops_growing(NO_STATE)
{
    enum { CYCLES = 30, KEPT = 3 };
    size_t settled = 0;
    for (int cycle = 0; cycle < CYCLES; cycle++) {
        start_crowd(cycle);
        for (uint64_t round = 0; round < ROUNDS; round++)
            step_crowd(cycle, round);
        for (size_t i = 0; i < CROWD && cycle >= KEPT; i++)
            assert_applied(purge_op(member(cycle - KEPT, i)));
        settled = cycle == CYCLES / 3 ? file_bytes(store_file("data.mdb")) : settled;
    }
    assert_in_range(file_bytes(store_file("data.mdb")), settled, settled + settled / 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        STORE_TEST(a_handle_that_adds_to_the_layers_of_the_dead_folds_them_when_it_closes),
        STORE_TEST(a_backup_does_not_hold_what_was_forgotten_before_it),
        STORE_TEST(what_layers_have_overwritten_does_not_count_against_the_quota),
        STORE_TEST(a_batch_whose_layer_found_no_room_goes_into_the_free_pages_next_time),
        STORE_TEST(a_whole_layer_in_the_place_of_another_is_damage),
        STORE_TEST(damage_to_a_layer_that_was_found_whole_earlier_is_reported),
        STORE_TEST(a_flipped_bit_anywhere_before_the_values_of_a_layer_is_reported),
        STORE_TEST(processes_that_write_crowds_side_by_side_lose_nothing),
        STORE_TEST(with_purging_between_crowds_the_file_stops_growing),
    };
    return run_on_disk(tests, COUNT_OF(tests));
}
