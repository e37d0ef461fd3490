/* Envelopes, heads, log entries, bodies and indexes. The input changes the values of a small store and makes
 * their checksums good again, so that the decoders meet what checksums would keep from them. */
#include "engine/tree/record.h"
#include "journal/runs/runs.h"
#include "journal/runs/txn/txn.h"
#include "tests/fuzz/fuzz.h"

enum { MOST_EDITS = 6, NOW_MS = 1000000 };

static const char *const RUNS[] = {"ended", "parked", "running", "queued"};

static store_op apply(store *s, arena *a, store_op op)
{
    op.arena = a;
    store_write(s, (store_op *const[]){&op}, 1, NOW_MS);
    REQUIRE(op.why || (op.result != STORE_DAMAGED && op.result != STORE_FAILED));
    return op;
}

static slice long_body(arena *a)
{
    return record_body(a, (const val[]){val_int(a, 7), val_strf(a, "%600s", "long")}, 2);
}

static store_result commit(store *s, arena *a, const run_info *info, run_status status)
{
    store_record records[] = {{2, NOW_MS, long_body(a)},
                              {3, NOW_MS + 1, slice_of("\x92\x01\xABshared tail")},
                              {3, NOW_MS + 1, slice_of("\x92\x02\xABshared tail")}};
    store_blob blobs[2] = {{.body = long_body(a)}, {.body = slice_of("\x91\x02")}};
    blobs[0].id = blobs[1].parent = store_blob_id(&blobs[0].parent, blobs[0].body);
    blobs[1].id = store_blob_id(&blobs[1].parent, blobs[1].body);
    row_change change = {ROW_PUT, .row = {"space/row", 0, 1, long_body(a), blobs[1].id}, info->id};
    store_commit c = {info->id,
                      info->epoch,
                      info->position,
                      records,
                      COUNT_OF(records),
                      blobs,
                      COUNT_OF(blobs),
                      .changes = &change,
                      .change_count = 1,
                      info->inbox_read,
                      .status = status,
                      .wake_ms = status == RUN_WAITING ? NOW_MS + 1 : 0,
                      .detail = long_body(a)};
    return apply(s, a, (store_op){OP_COMMIT, .commit = c}).result;
}

static store_result submit(store *s, arena *a, store_command command)
{
    return apply(s, a, (store_op){OP_SUBMIT, .submit = {&command, 1}}).result;
}

static void fill(store *s, arena *a)
{
    static const run_status STATUSES[] = {RUN_COMPLETED, RUN_WAITING, RUN_RUNNING};
    store_record start = {1, NOW_MS, slice_of("\x91\xC0")};
    for (size_t i = 0; i < COUNT_OF(RUNS); i++)
        REQUIRE(submit(s, a,
                       (store_command){COMMAND_START, RUNS[i], .workflow = "w",
                                       .parent = i == 2 ? RUNS[1] : NULL, &start, 1}) == STORE_OK);
    for (size_t i = 0; i < COUNT_OF(STATUSES); i++) {
        store_op op = apply(s, a, (store_op){OP_CLAIM, .claim = {.run = RUNS[i], .limit = 1}});
        REQUIRE(op.claim.run_count == 1 && commit(s, a, &op.claim.runs->info, STATUSES[i]) == STORE_OK);
    }
    REQUIRE(submit(s, a, (store_command){COMMAND_MESSAGE, "running", long_body(a)}) == STORE_OK);
}

static void edit_value(kv *tables, slice *input)
{
    txn t;
    REQUIRE(txn_begin(&t, tables, true));
    scan s = {(kv_table)(take_byte(input) % TABLE_COUNT), slice_of(""), slice_of("")};
    key k = {0};
    buf bytes = {0};
    slice value;
    for (unsigned left = take_byte(input) % 16 + 1; left > 0 && scan_next(&t, &s); left--) {
        REQUIRE(scan_value(&t, &s, &value));
        key_add(key_begin(&k, 0), s.at.key);
        buf_truncate(&bytes, 0);
        buf_add(&bytes, value.data, value.len);
    }
    take_edit(input, &bytes);
    if (k.len > 0 && bytes.len > 0)
        txn_put(&t, s.table, &k, buf_slice(&bytes));
    else if (k.len > 0)
        txn_remove(&t, s.table, &k);
    buf_free(&bytes);
    REQUIRE(txn_end(&t, true) == STORE_OK);
}

static void count_damage(const store_place *place, const char *why, void *count)
{
    REQUIRE(*place->kind && *why);
    ++*(size_t *)count;
}

/* Returns how many reads met damage. */
static size_t read_all(store *s, arena *a)
{
    store_reader r = {a};
    run_info info, *infos = NULL;
    store_record *records = NULL;
    store_blob *blobs = NULL;
    store_row *rows = NULL;
    const char **ids = NULL;
    size_t count = 0, damaged = 0;
    for (size_t i = 0; i < COUNT_OF(RUNS); i++) {
        damaged += store_get_run(s, &r, RUNS[i], &info) == STORE_DAMAGED;
        damaged += store_read(s, &r, RUNS[i], 1, 0, &records, &count) == STORE_DAMAGED;
        damaged += store_read(s, &r, RUNS[i], 2, 1, &records, &count) == STORE_DAMAGED;
        damaged += store_read_kept(s, &r, RUNS[i], &blobs, &count) == STORE_DAMAGED;
    }
    const run_filter *filters[] = {&(run_filter){0}, &(run_filter){.statuses = RUN_ENDED},
                                   &(run_filter){.id_prefix = "r"}, &(run_filter){.root = "parked"}};
    for (size_t i = 0; i < COUNT_OF(filters); i++)
        damaged += store_list_runs(s, &r, filters[i], &infos, &count) == STORE_DAMAGED;
    if (store_list_rows(s, &r, "space/", 0, &rows, &count) == STORE_OK && count > 0)
        damaged += store_read_blobs(s, &r, &rows->pin, &blobs, &count) == STORE_DAMAGED;
    store_renew(s, &r, &ids, &count);
    return damaged;
}

static void write_all(store *s, arena *a)
{
    store_op op =
        apply(s, a, (store_op){OP_CLAIM, .claim = {.also_statuses = RUN_BIT(RUN_WAITING), .limit = 9}});
    for (size_t i = 0; i < op.claim.run_count; i++)
        if (!op.claim.runs[i].damage)
            commit(s, a, &op.claim.runs[i].info, RUN_FAILED);
    apply(s, a, (store_op){OP_PURGE_FAMILY, .family = {"ended", NOW_MS + 1}});
    for (size_t i = 0; i < COUNT_OF(RUNS); i++) {
        submit(s, a, (store_command){COMMAND_CANCEL, RUNS[i]});
        apply(s, a, (store_op){OP_DISCARD, .discard = {RUNS[i]}});
        apply(s, a, (store_op){OP_PURGE, .purge = RUNS[i]});
    }
}

/* Damage that a read meets, verifying finds. */
void fuzz_store(arena *a, slice input)
{
    problem p;
    kv *tables = kv_open_memory(&p);
    store *s = runs_open(tables, &p);
    REQUIRE(s);
    fill(s, a);
    size_t edits = 0, found = 0;
    for (; input.len > 0 && edits < MOST_EDITS; edits++)
        edit_value(tables, &input);
    store_result verified = store_verify(s, &(store_check){count_damage, &found}, &p);
    size_t met = read_all(s, a);
    REQUIRE(met == 0 || found > 0 || verified != STORE_OK);
    REQUIRE(edits > 0 || (found == 0 && verified == STORE_OK));
    write_all(s, a);
    store_close(s);
}
