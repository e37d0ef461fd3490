/* LMDB: bytes that change on the disk are reported, are never returned, and stop only what holds them. */
#include "journal/kv/lmdb/environment.h"
#include "journal/runs/txn/keys.h"
#include "journal/runs/txn/txn.h"
#include "tests/store/kit.h"

#include <string.h>
#include <sys/param.h>
#include <unistd.h>

/* Changes the last byte of every copy of `part` in the data file. */
static void damage(slice part)
{
    close_store(fx.store);
    slice file = read_file(&fx.arena, store_file("data.mdb"));
    size_t copies = 0;
    for (const char *at = file.data;
         (at = memmem(at, file.len - (size_t)(at - file.data), part.data, part.len)); at++, copies++)
        patch_file(store_file("data.mdb"), (size_t)(at - file.data) + part.len - 1, slice_of("\x7F"));
    assert_true(copies > 0);
    reopen();
}

static slice end_of(slice bytes)
{
    return (slice){bytes.data + bytes.len - 20, 20};
}

static void queue_with_record(const char *id, slice bytes)
{
    start_and_take(id);
    append(id, bytes);
    leave(id, RUN_QUEUED, 0);
}

static void a_damaged_record_quarantines_its_run_and_no_other(NO_STATE)
{
    queue_with_record("hurt", body("FRAGILE"));
    queue_with_record("well", body("sturdy"));
    damage(slice_of("FRAGILE"));
    assert_int_equal(try_read("hurt"), STORE_DAMAGED);
    assert_says(fx.reader.problem.message, "run hurt: stored bytes fail their checksum");
    assert_string_equal(claim_ids((store_claim){.limit = 9}), "hurt well");
    claimed_run *runs = fx.last->claim.runs;
    assert_says(runs[0].damage, "run hurt");
    assert_int_equal(runs[0].record_count, 0);
    assert_null(runs[1].damage);
    assert_int_equal(info("hurt").status, RUN_QUARANTINED);
    for (uint64_t i = 0; i < 100; i++) /* enough to move the newest entries into the log's table */
        append("well", long_body(i, 100));
    read_all("well", 101);
    assert_int_equal(try_read("hurt"), STORE_DAMAGED);
}

static void a_run_whose_head_is_damaged_is_reported_once_and_stays_in_the_lists(NO_STATE)
{
    store_command command = {COMMAND_START, "hurt", .workflow = "flow", .name = "FRAGILE"};
    assert_applied(submit_op(&command, 1));
    start("well");
    damage(slice_of("FRAGILE"));
    assert_int_equal(find_run("hurt"), STORE_DAMAGED);
    assert_int_equal(apply(start_op("hurt", "flow", NULL)), STORE_DAMAGED);
    assert_string_equal(claim_ids((store_claim){.limit = 1}), "hurt");
    assert_says(fx.last->claim.runs->damage, "run hurt");
    assert_string_equal(claim_ids((store_claim){.limit = 1}), "well");
    assert_string_equal(list_ids((run_filter){0}), "hurt well");
    assert_string_equal(list_ids((run_filter){RUN_BIT(RUN_QUARANTINED)}), "hurt");

    store_op *op = commit_op("well", RUN_COMPLETED);
    op->commit.commands = &(store_command){COMMAND_MESSAGE, "hurt"};
    op->commit.command_count = 1;
    assert_applied(op);
}

static void a_damaged_command_quarantines_its_run_and_the_batch_goes_on(NO_STATE)
{
    start("hurt");
    assert_ok(send_message("hurt", body("FRAGILE")));
    damage(slice_of("FRAGILE"));
    store_op *ops[] = {start_op("a", "flow", NULL), claim_op((store_claim){.limit = 9})};
    store_write(fx.store, ops, COUNT_OF(ops), fx.now_ms);
    assert_int_equal(ops[1]->claim.run_count, 2);
    assert_non_null(ops[1]->claim.runs[0].damage);
    assert_true(info("a").owned);
}

static void a_damaged_row_is_left_out_of_a_list_and_can_be_deleted(NO_STATE)
{
    assert_ok(change((row_change){ROW_PUT, .row = {"r/hurt", .body = body("FRAGILE")}}));
    assert_ok(change((row_change){ROW_PUT, .row = {"r/well", .body = body("sturdy")}}));
    damage(slice_of("FRAGILE"));
    store_row *rows = NULL;
    size_t count = 0;
    assert_int_equal(store_list_rows(fx.store, &fx.reader, "r/", 0, &rows, &count), STORE_DAMAGED);
    assert_says(fx.reader.problem.message, "row r/hurt");
    assert_int_equal(count, 1);
    assert_string_equal(rows->key, "r/well");
    assert_int_equal(change((row_change){ROW_CREATE, .row.key = "r/hurt"}), STORE_DAMAGED);
    assert_ok(change((row_change){ROW_DELETE, .row.key = "r/hurt"}));
    assert_int_equal(row("r/hurt").version, 0);
}

static void a_run_or_row_whose_key_is_damaged_is_not_taken_for_missing(NO_STATE)
{
    for (int i = 10; i < 50; i++) {
        start(text("key-%d-x", i));
        assert_ok(change((row_change){ROW_PUT, .row.key = text("key-%d-x", i)}));
    }
    damage(slice_of("key-3")); /* ten keys in the middle now sort last, and mislead every search */
    for (int i = 10; i < 50; i++) {
        const char *name = text("key-%d-x", i);
        store_result started = apply(start_op(name, "flow", NULL));
        store_result created = change((row_change){ROW_PUT, ROW_REQUIRE_VERSION, {name, 0}});
        assert_true(started == STORE_DAMAGED || (started == STORE_EXISTS && i / 10 != 3));
        assert_true(created == STORE_DAMAGED || (created == STORE_CONFLICT && i / 10 != 3));
    }
    start("key-29-y");
    start("later");
}

static void a_damaged_long_string_is_mended_by_the_next_run_that_holds_it(NO_STATE)
{
    slice shared = long_body(1, 9000);
    queue_with_record("old", shared);
    damage(end_of(shared));
    assert_int_equal(try_read("old"), STORE_DAMAGED);
    queue_with_record("new", shared);
    assert_slice_equal(read_all("new", 1)->body, shared);
    assert_slice_equal(read_all("old", 1)->body, shared);
}

static void a_damaged_blob_is_mended_by_the_next_run_that_brings_it(NO_STATE)
{
    for (size_t len = 100; len < 10000; len *= 30) {
        store_blob definition = blob(NULL, long_body(len, len));
        store_command command = {COMMAND_START, text("old%zu", len), .workflow = "flow", .blobs = &definition,
                                 .blob_count = 1};
        assert_applied(submit_op(&command, 1));
        damage(end_of(definition.body));
        assert_int_equal(try_blobs(&definition), STORE_DAMAGED);
        command.run = text("new%zu", len);
        assert_applied(submit_op(&command, 1));
        take(text("old%zu", len));
        leave(text("old%zu", len), RUN_FAILED, 0);
        assert_applied(purge_op(text("old%zu", len)));
        assert_ok(try_blobs(&definition));
    }
}

static void an_ended_run_with_damaged_records_can_be_purged(NO_STATE)
{
    start_and_take("hurt");
    append("hurt", body("FRAGILE"));
    leave("hurt", RUN_COMPLETED, 0);
    damage(slice_of("FRAGILE"));
    assert_applied(purge_op("hurt"));
    assert_int_equal(find_run("hurt"), STORE_NOT_FOUND);
}

/* Removes the first value with a key of this kind, or changes it under a good checksum. */
static void rewrite_first(kv_table table, char kind, bool remove)
{
    txn t;
    key k;
    slice value = {0};
    kv *tables = kv_open_lmdb(fx.location, &(store_options){0}, NULL);
    scan s = {.table = table, .prefix = {&kind, 1}};
    assert_true(txn_begin(&t, tables, true) && scan_next(&t, &s) && scan_value(&t, &s, &value));
    char *changed = arena_copy(&fx.arena, value.data, value.len);
    changed[value.len - 2] ^= 1;
    key_add(key_begin(&k, 0), s.at.key);
    if (remove)
        txn_remove(&t, table, &k);
    else
        txn_put(&t, table, &k, (slice){changed, value.len});
    assert_ok(txn_end(&t, true));
    tables->methods->close(tables);
}

static void a_record_that_was_changed_with_its_checksum_breaks_the_chain(NO_STATE)
{
    queue_with_record("a", body("pay 10"));
    rewrite_first(TABLE_HOT, KEY_RECENT_ENTRY, false);
    assert_int_equal(try_read("a"), STORE_DAMAGED);
    assert_says(fx.reader.problem.message, "run a: its records do not match their hash chain");
}

static void a_running_run_whose_head_is_lost_does_not_go_back_to_its_claim(NO_STATE)
{
    start_and_take("a");
    append("a", body("a finished step"));
    rewrite_first(TABLE_HOT, KEY_RUNNING_HEAD, true);
    reopen();
    assert_int_equal(find_run("a"), STORE_DAMAGED);
    assert_string_equal(claim_ids((store_claim){.limit = 9}), "a");
    assert_says(fx.last->claim.runs->damage, "run a: its head is missing");
}

static void a_damaged_index_value_does_not_hide_a_due_run(NO_STATE)
{
    assert_applied(start_op("rootX", "flow", NULL));
    damage((slice){"flow\0rootX", 10});
    assert_string_equal(
        claim_ids((store_claim){.roots = (const char *[]){"rootX"}, .root_count = 1, .limit = 9}), "rootX");
    assert_null(fx.last->claim.runs->damage);
}

static void a_list_of_all_ids_names_a_run_whose_id_leads_nowhere(NO_STATE)
{
    run_info *runs = NULL;
    size_t count = 0;
    start("hurt");
    start("well");
    damage((slice){"hurt\0\0\0\0\0\0\0\1", 12});
    assert_ok(store_list_runs(fx.store, &fx.reader, &(run_filter){.id_prefix = ""}, &runs, &count));
    assert_int_equal(count, 2);
    assert_says(runs[0].damage, "run hurt");
    assert_null(runs[1].damage);
}

static void lost_counters_are_recovered_without_overwriting_anything(NO_STATE)
{
    for (size_t i = 0; i < 40; i++) {
        queue_with_record(text("%zu", i), long_body(i, 200));
        rewrite_first(TABLE_HOT, KEY_COUNTERS, true);
        if (i % 2)
            continue;
        append(take(text("%zu", i))->info.id, long_body(i, 700));
    }
    for (size_t i = 0; i < 40; i++)
        assert_slice_equal(read_all(text("%zu", i), 2 - i % 2)->body, long_body(i, 200));
}

enum { FLIP_RUNS = 30, FLIP_RECORDS = 4, FLIPS = 600 };
enum { UNHARMED = 40, REPORTED, MISSING, WRONG }; /* a reader's exit status; the worst counts */

static slice flip_body(size_t run, size_t position)
{
    return long_body(run * FLIP_RECORDS + position, position == 1 && run % 4 == 0 ? 700 : 30);
}

static int verdict(store_result result, bool same)
{
    return result == STORE_OK ? (same ? UNHARMED : WRONG) : result == STORE_NOT_FOUND ? MISSING : REPORTED;
}

static void read_everything(void)
{
    int worst = UNHARMED;
    close(STDERR_FILENO); /* LMDB and the sanitizers report the crashes that are expected here */
    alarm(20);
    store *s = store_open(fx.location, NULL, NULL);
    for (size_t run = 0; run < FLIP_RUNS && s; run++) {
        store_record *records = NULL;
        store_row found;
        size_t count = 0;
        store_result result = store_read(s, &fx.reader, text("run-%zu", run), 1, 0, &records, &count);
        bool same = count == FLIP_RECORDS;
        for (size_t i = 0; i < count; i++)
            same = same && slice_equal(records[i].body, flip_body(run, i));
        worst = MAX(worst, verdict(result, same));
        result = store_get_row(s, &fx.reader, text("row/%zu", run), &found);
        worst = MAX(worst, verdict(result, found.count == (int64_t)run));
    }
    _exit(s ? worst : REPORTED);
}

/* A compacted copy has no stale pages, so more of the flips land in what is read. */
static void make_compact_store(void)
{
    for (size_t run = 0; run < FLIP_RUNS; run++) {
        const char *id = text("run-%zu", run);
        start_and_take(id);
        for (size_t i = 0; i < FLIP_RECORDS; i++)
            append(id, flip_body(run, i));
        leave(id, run % 3 ? RUN_COMPLETED : RUN_RUNNING, 0);
        assert_ok(change((row_change){ROW_PUT, .row = {text("row/%zu", run), .count = (int64_t)run}}));
    }
    environment *e = environment_open(fx.location, &(store_options){0}, NULL);
    assert_int_equal(mdb_env_copy2(e->lmdb, fx.scratch, MDB_CP_COMPACT), 0);
    environment_release(e);
    close_store(fx.store);
    write_file(store_file("data.mdb"), read_file(&fx.arena, path_in(&fx.arena, fx.scratch, "data.mdb")));
}

static void no_flipped_byte_reads_back_wrong(NO_STATE)
{
    size_t seen[256] = {0};
    uint64_t seed = 1;
    make_compact_store();
    assert_int_equal(wait_for(spawn(read_everything)), UNHARMED);
    slice file = read_file(&fx.arena, store_file("data.mdb"));
    for (size_t flips = 0; flips < FLIPS;) {
        size_t at = next_random(&seed) % file.len;
        if (file.data[at] == 0 && next_random(&seed) % 8)
            continue;
        char flipped = (char)(file.data[at] ^ 1 << next_random(&seed) % 8);
        patch_file(store_file("data.mdb"), at, (slice){&flipped, 1});
        seen[wait_for(spawn(read_everything))]++;
        patch_file(store_file("data.mdb"), at, (slice){&file.data[at], 1});
        flips++;
    }
    print_message("%d flips: %zu unharmed, %zu reported, %zu missing, %zu crashed\n", FLIPS, seen[UNHARMED],
                  seen[REPORTED], seen[MISSING],
                  FLIPS - seen[UNHARMED] - seen[REPORTED] - seen[MISSING] - seen[WRONG]);
    assert_int_equal(seen[WRONG], 0);
    assert_true(seen[REPORTED] > FLIPS / 3);
}

static store_result discard(const char *id)
{
    store_op *op = purge_op(id);
    op->type = OP_DISCARD;
    op->discard = (store_discard){id};
    return apply(op);
}

static void verify_names_each_damaged_run_and_row_and_discarding_clears_the_runs(NO_STATE)
{
    start_and_take("top");
    store_command command = {COMMAND_START, "head", .workflow = "flow", .name = "FRAGILE", .parent = "top"};
    assert_applied(submit_op(&command, 1));
    assert_ok(send_message("head", body("unread")));
    assert_ok(change((row_change){ROW_PUT, .row = {"of/head"}, "head"}));
    assert_ok(change((row_change){ROW_PUT, .row = {"a/b", .body = body("FRAGILE")}}));
    start_and_take("record");
    append("record", body("FRAGILE"));
    queue_with_record("well", body("sturdy"));
    damage(slice_of("FRAGILE"));
    const char *places = verify(&(store_check){0});
    assert_says(places, "run:head run:record ");
    assert_says(places, "row:a/b");
    assert_ok(discard("head"));
    assert_ok(discard("record"));
    assert_ok(change((row_change){ROW_DELETE, .row = {"a/b"}}));
    assert_string_equal(verify(&(store_check){0}), "");
    assert_string_equal(list_ids((run_filter){0}), "top well");
    assert_string_equal(list_ids((run_filter){.root = "top"}), "top");
    assert_string_equal(claim_ids((store_claim){.limit = 9}), "top well");
    assert_int_equal(row("of/head").version, 0);
    start("head");
}

static void compaction_is_refused_while_this_process_has_the_store_open(NO_STATE)
{
    problem p;
    uint64_t before = 0;
    uint64_t after = 0;
    queue_with_record("a", body("kept"));
    assert_false(store_compact(fx.location, &before, &after, &p));
    assert_says(p.message, "this process has it open");
    close_store(fx.store);
    assert_true(store_compact(fx.location, &before, &after, &p));
    assert_true(after < before);
    reopen();
    read_all("a", 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        STORE_TEST(a_damaged_record_quarantines_its_run_and_no_other),
        STORE_TEST(a_run_whose_head_is_damaged_is_reported_once_and_stays_in_the_lists),
        STORE_TEST(a_damaged_command_quarantines_its_run_and_the_batch_goes_on),
        STORE_TEST(a_damaged_row_is_left_out_of_a_list_and_can_be_deleted),
        STORE_TEST(a_run_or_row_whose_key_is_damaged_is_not_taken_for_missing),
        STORE_TEST(a_damaged_long_string_is_mended_by_the_next_run_that_holds_it),
        STORE_TEST(a_damaged_blob_is_mended_by_the_next_run_that_brings_it),
        STORE_TEST(an_ended_run_with_damaged_records_can_be_purged),
        STORE_TEST(a_record_that_was_changed_with_its_checksum_breaks_the_chain),
        STORE_TEST(a_running_run_whose_head_is_lost_does_not_go_back_to_its_claim),
        STORE_TEST(a_damaged_index_value_does_not_hide_a_due_run),
        STORE_TEST(a_list_of_all_ids_names_a_run_whose_id_leads_nowhere),
        STORE_TEST(lost_counters_are_recovered_without_overwriting_anything),
        STORE_TEST(verify_names_each_damaged_run_and_row_and_discarding_clears_the_runs),
        STORE_TEST(compaction_is_refused_while_this_process_has_the_store_open),
        STORE_TEST(no_flipped_byte_reads_back_wrong),
    };
    return run_on_disk(tests, COUNT_OF(tests));
}
