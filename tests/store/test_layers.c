/* LMDB: the layers that crowded transactions leave over the trees. */
#include "journal/kv/lmdb/layers.h"
#include "journal/runs/txn/txn.h"
#include "tests/store/kit.h"

#include <string.h>
#include <unistd.h>

enum { CROWD = 12, TRANSACTIONS = 1500, KEYS = 40 };

static uint64_t dice;

static size_t below(size_t bound)
{
    return next_random(&dice) % bound;
}

/* It also forgets any slow search, which a busy machine could feign. */
static size_t count_layers(void)
{
    layers l;
    environment *e = environment_open(fx.location, &(store_options){0}, NULL);
    assert_int_equal(layers_begin(&l, e, false, KV_LIGHT), 0);
    layers_abort(&l);
    atomic_store(&e->layers_shunned_until_ns, 0);
    environment_release(e);
    return l.count;
}

static const key *some_key(key *k)
{
    size_t number = below(KEYS);
    key_begin(k, (char)(1 + number % 3));
    return number < 3 ? k : key_add(k, slice_of(text("%zu", number)));
}

static void compare_scans(txn both[2], kv_table table, const key *from)
{
    bool backward = below(2);
    scan s[2];
    s[0] = s[1] = (scan){table, {from->bytes, 1}, key_slice(from), backward};
    for (size_t steps = below(KEYS); steps > 0; steps--) {
        bool found = scan_next(&both[0], &s[0]);
        assert_int_equal(found, scan_next(&both[1], &s[1]));
        if (!found)
            return;
        assert_slice_equal(s[0].at.key, s[1].at.key);
        assert_slice_equal(s[0].at.value, s[1].at.value);
    }
}

static void do_alike(txn both[2], bool writable)
{
    static const kv_table tables[] = {TABLE_HOT, TABLE_LOG, TABLE_SHARED};
    kv_table table = tables[below(COUNT_OF(tables))];
    key k;
    some_key(&k);
    slice values[2] = {0};
    size_t what = below(writable ? 5 : 2);
    if (what == 0) {
        assert_int_equal(txn_get_for_sure(&both[0], table, &k, &values[0]),
                         txn_get(&both[1], table, &k, &values[1]));
        assert_slice_equal(values[0], values[1]);
    } else if (what == 1) {
        compare_scans(both, table, &k);
    } else if (what == 2) {
        assert_int_equal(txn_remove(&both[0], table, &k), txn_remove(&both[1], table, &k));
    } else {
        slice value = below(8) ? long_body(dice, below(300)) : slice_of("");
        txn_put(&both[0], table, &k, value);
        txn_put(&both[1], table, &k, value);
    }
}

static void through_layers_the_tables_agree_with_those_in_memory(NO_STATE)
{
    kv *handles[] = {kv_open_lmdb(fx.location, &(store_options){0}, NULL), kv_open_memory(NULL)};
    size_t most = 0, folds = 0;
    for (size_t i = 0, before = 0; i < TRANSACTIONS; i++) {
        txn both[2];
        bool writable = below(4), keep = below(8);
        kv_load load = below(60) == 0 ? KV_HEAVY : below(i % 500 < 250 ? 10 : 2) == 0 ? KV_LIGHT : KV_CROWDED;
        for (size_t h = 0; h < 2; h++)
            assert_true(writable ? txn_begin_writing(&both[h], handles[h], load)
                                 : txn_begin(&both[h], handles[h], false));
        for (size_t steps = below(30); steps > 0; steps--)
            do_alike(both, writable);
        assert_ok(txn_end(&both[0], keep));
        assert_ok(txn_end(&both[1], keep));
        size_t after = count_layers();
        folds += after < before;
        most = after > most ? after : most;
        before = after;
    }
    assert_int_equal(most, MOST_LAYERS);
    assert_true(folds > 20);
    handles[0]->methods->close(handles[0]);
    handles[1]->methods->close(handles[1]);
}

/* The operation, among starts of other runs. */
static void apply_in_crowd(store_op *op)
{
    static int started;
    store_op *ops[CROWD] = {op};
    for (size_t i = 1; i < CROWD; i++)
        ops[i] = start_op(text("other-%d", started++), "flow", NULL);
    count_layers();
    store_write(fx.store, ops, CROWD, fx.now_ms);
    assert_ok(op->result);
}

static void layers_are_folded_by_a_calm_a_purge_and_a_close(NO_STATE)
{
    start_and_take("a");
    assert_int_equal(count_layers(), 0);
    apply_in_crowd(append_op("a", body("one")));
    append("a", body("two"));
    assert_int_equal(count_layers(), 2);
    for (int i = 0; i < 3; i++)
        append("a", body("more"));
    assert_int_equal(count_layers(), 0);

    apply_in_crowd(commit_op("a", RUN_COMPLETED));
    assert_int_equal(count_layers(), 1);
    read_all("a", 5);
    assert_applied(purge_op("a"));
    assert_int_equal(count_layers(), 0);

    apply_in_crowd(start_op("b", "flow", NULL));
    reopen();
    assert_int_equal(count_layers(), 0);
    assert_int_equal(info("b").status, RUN_QUEUED);
}

static void write_layers_and_die(void)
{
    fx.store = open_store(fx.location, NULL);
    start_and_take("hurt");
    apply_in_crowd(append_op("hurt", body("FRAGILE")));
    apply_in_crowd(rows_op(&(row_change){ROW_PUT, .row = {"r/gone", .body = body("SECRET")}}, 1));
    apply_in_crowd(rows_op(&(row_change){ROW_DELETE, .row.key = "r/gone"}, 1));
    _exit(0);
}

static void leave_layers_behind(void)
{
    close_store(fx.store);
    assert_int_equal(wait_for(spawn(write_layers_and_die)), 0);
    assert_int_equal(count_layers(), 3);
}

static size_t offset_of(slice part)
{
    slice file = read_file(&fx.arena, store_file("data.mdb"));
    const char *at = memmem(file.data, file.len, part.data, part.len);
    return at ? (size_t)(at - file.data) : 0;
}

static void the_layers_of_a_process_that_died_are_read_verified_and_backed_up(NO_STATE)
{
    leave_layers_behind();
    fx.store = open_store(fx.location, NULL);
    assert_true(store_backup(fx.store, path_in(&fx.arena, fx.scratch, "copy"), &fx.reader.problem));
    for (int copy = 0; copy < 2; copy++) {
        assert_string_equal(verify(&(store_check){0}), "");
        assert_slice_equal(take("hurt")->records->body, body("FRAGILE"));
        assert_int_equal(row("r/gone").version, 0);
        become(open_store(path_in(&fx.arena, fx.scratch, "copy"), NULL));
    }
}

static void compaction_leaves_no_deleted_bytes_in_a_layer(NO_STATE)
{
    leave_layers_behind();
    assert_int_not_equal(offset_of(slice_of("SECRET")), 0);
    uint64_t before = 0, after = 0;
    assert_true(store_compact(fx.location, &before, &after, &fx.reader.problem));
    assert_int_equal(offset_of(slice_of("SECRET")), 0);
}

static void a_damaged_value_in_a_layer_stops_only_its_run(NO_STATE)
{
    leave_layers_behind();
    patch_file(store_file("data.mdb"), offset_of(slice_of("FRAGILE")), slice_of("?"));
    fx.store = open_store(fx.location, NULL);
    for (int folded = 0; folded < 2; folded++) {
        assert_int_equal(try_read("hurt"), STORE_DAMAGED);
        assert_string_equal(verify(&(store_check){0}), "run:hurt");
        for (int i = 0; i < 4; i++)
            start(text("later-%d-%d", folded, i));
        assert_int_equal(count_layers(), 0);
    }
}

/* Else the row that it deleted would be back. */
static void a_damaged_key_in_a_layer_is_reported_and_uncovers_nothing(NO_STATE)
{
    leave_layers_behind();
    slice file = read_file(&fx.arena, store_file("data.mdb"));
    size_t copies = 0;
    for (const char *at = file.data; (at = memmem(at, file.len - (size_t)(at - file.data), "r/gone", 6));
         at++) {
        patch_file(store_file("data.mdb"), (size_t)(at - file.data), slice_of("s"));
        fx.store = open_store(fx.location, NULL);
        store_row found;
        store_result result = store_get_row(fx.store, &fx.reader, "r/gone", &found);
        assert_true(result == STORE_DAMAGED || result == STORE_NOT_FOUND); /* or it was a stale page */
        copies += result == STORE_DAMAGED && strstr(verify(&(store_check){0}), "store:");
        close_store(fx.store);
        patch_file(store_file("data.mdb"), (size_t)(at - file.data), slice_of("r"));
    }
    assert_int_equal(copies, 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        STORE_TEST(through_layers_the_tables_agree_with_those_in_memory),
        STORE_TEST(layers_are_folded_by_a_calm_a_purge_and_a_close),
        STORE_TEST(the_layers_of_a_process_that_died_are_read_verified_and_backed_up),
        STORE_TEST(compaction_leaves_no_deleted_bytes_in_a_layer),
        STORE_TEST(a_damaged_value_in_a_layer_stops_only_its_run),
        STORE_TEST(a_damaged_key_in_a_layer_is_reported_and_uncovers_nothing),
    };
    return run_on_disk(tests, COUNT_OF(tests));
}
