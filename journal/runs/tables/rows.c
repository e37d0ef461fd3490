#include "journal/runs/tables/rows.h"

#include "journal/backend.h"
#include "journal/runs/tables/head.h"
#include "journal/runs/txn/keys.h"

typedef struct {
    uint64_t version;
    int64_t count;
    uint64_t purge_with; /* a run's number, or 0 */
    digest pin;
    stored_body body;
} stored_row;

typedef struct {
    slice name;
    stored_row before, after;
    bool changed;
    const row_change *creator; /* the last change that created it, if any did */
    const row_change *filler;  /* the last that set its body and pin */
} planned_row;

static const key *row_key(key *k, slice name)
{
    return key_add(key_begin(k, 0), name);
}

static key *rows_of_run(key *k, uint64_t run_number)
{
    return key_add_number(key_begin(k, KEY_ROW_OF_RUN), run_number);
}

static stored_row take_row(fields *f)
{
    stored_row row;
    row.version = take_number(f);
    row.count = take_signed(f);
    row.purge_with = take_number(f);
    row.pin = take_digest(f);
    row.body = take_body(f);
    return row;
}

static stored_row get_row(txn *t, slice name)
{
    key k;
    slice value;
    fields f;
    stored_row row = {0};
    if (name.len == 0 || name.len > STORE_ROW_KEY_BYTES || !txn_ok(t))
        return row;
    if (txn_get_for_sure(t, TABLE_ROWS, row_key(&k, name), &value) && unpack(t, value, &f))
        row = take_row(&f);
    txn_blame(t, "row", name);
    return row;
}

static void put_row(txn *t, slice name, const stored_row *row)
{
    key k;
    pack_begin(t, 4 + BODY_FIELDS);
    pack_number(t, row->version);
    pack_signed(t, row->count);
    pack_number(t, row->purge_with);
    pack_digest(t, &row->pin);
    pack_body(t, row->body);
    pack_put(t, TABLE_ROWS, row_key(&k, name));
}

static planned_row *find_planned(txn *t, row_plan *plan, const row_change *change)
{
    slice name = slice_of(change->row.key);
    planned_row *row = map_get(&plan->rows, name);
    if (row)
        return row;
    row = txn_need(t, ARENA_NEW(&t->scratch, planned_row));
    if (!row || !map_put(&plan->rows, name, row))
        return txn_need(t, NULL);
    row->name = name;
    row->before = row->after = get_row(t, name);
    /* Else nothing could clear a damaged row away. What it keeps stays, which costs only space. */
    if (change->action == ROW_DELETE && change->guard == ROW_ALWAYS && txn_forgive(t))
        row->before = row->after = (stored_row){.version = 1};
    return txn_ok(t) ? row : NULL;
}

static store_result plan_change(txn *t, planned_row *row, const blob_plan *blobs, const row_change *change)
{
    stored_row *after = &row->after;
    bool exists = after->version > 0;
    row_outcome outcome = row_outcome_of(change, exists, after->version, after->count);
    if (!outcome.changes)
        return outcome.result;
    row->changed = true;
    after->version = outcome.version;
    after->count = outcome.count;
    if (change->action == ROW_PUT || change->action == ROW_CREATE) {
        row->filler = change;
        row->creator = exists ? row->creator : change;
        return blob_will_exist(t, blobs, &change->row.pin) ? STORE_OK : STORE_NOT_FOUND;
    }
    if (change->action == ROW_DELETE) {
        *after = (stored_row){0};
        row->creator = row->filler = NULL;
    }
    return STORE_OK;
}

store_result rows_plan(txn *t, row_plan *plan, const blob_plan *blobs, const row_change *changes,
                       size_t count)
{
    store_result result = STORE_OK;
    for (size_t i = 0; i < count && result == STORE_OK && txn_ok(t); i++) {
        planned_row *row = find_planned(t, plan, &changes[i]);
        result = row ? plan_change(t, row, blobs, &changes[i]) : t->error;
    }
    return result;
}

void rows_keep_versions(const row_plan *plan)
{
    planned_row *row = NULL;
    for (size_t cursor = 0; (row = map_next(&plan->rows, &cursor));)
        if (row->creator)
            row->after.version = row->creator->row.version;
}

static void write_row(txn *t, planned_row *row)
{
    key k;
    stored_row *after = &row->after;
    if (row->filler) {
        after->body = body_store(t, row->filler->row.body);
        after->pin = row->filler->row.pin;
        blob_keep(t, &after->pin);
    }
    if (row->creator && row->creator->purge_with)
        head_find_number(t, slice_of(row->creator->purge_with), &after->purge_with);
    if (after->purge_with != row->before.purge_with) {
        if (row->before.purge_with)
            txn_remove(t, TABLE_LISTS, key_add(rows_of_run(&k, row->before.purge_with), row->name));
        if (after->purge_with)
            txn_put(t, TABLE_LISTS, key_add(rows_of_run(&k, after->purge_with), row->name), slice_of(""));
    }
    if (after->version > 0)
        put_row(t, row->name, after);
    else
        txn_remove(t, TABLE_ROWS, row_key(&k, row->name));
}

static void release_contents(txn *t, const stored_row *row)
{
    body_release(t, row->body);
    blob_release(t, row->pin);
}

void rows_write(txn *t, const row_plan *plan)
{
    planned_row *row = NULL;
    for (size_t cursor = 0; (row = map_next(&plan->rows, &cursor));)
        if (row->changed)
            write_row(t, row);
    /* Only now, since a blob that one row lets go of may be what another has just pinned. */
    for (size_t cursor = 0; (row = map_next(&plan->rows, &cursor));)
        if (row->filler || row->after.version == 0)
            release_contents(t, &row->before);
}

void rows_purge(txn *t, uint64_t run_number)
{
    key prefix;
    rows_of_run(&prefix, run_number);
    for (;;) {
        scan s = {.table = TABLE_LISTS, .prefix = key_slice(&prefix)};
        if (!scan_next(t, &s))
            return;
        key k;
        key listed;
        key_add(key_begin(&listed, 0), s.at.key);
        slice name = {listed.bytes + prefix.len, listed.len - prefix.len};
        stored_row row = get_row(t, name);
        if (txn_forgive(t) || row.purge_with == run_number) {
            txn_remove(t, TABLE_ROWS, row_key(&k, name));
            release_contents(t, &row);
        }
        if (!txn_remove(t, TABLE_LISTS, &listed))
            txn_damaged(t, "the list of a run's rows is out of order");
    }
}

static store_row describe(txn *t, slice name, const stored_row *row)
{
    store_row described = {txn_copy(t, t->results, name).data, row->version, row->count,
                           body_load(t, row->body), row->pin};
    txn_blame(t, "row", name);
    return described;
}

void rows_get(txn *t, const char *name, store_row *row)
{
    stored_row stored = get_row(t, slice_of(name));
    store_row described = describe(t, slice_of(name), &stored);
    if (txn_ok(t))
        *row = described;
}

void rows_decode(txn *t, slice name, slice value, store_row *row)
{
    fields f;
    stored_row stored = unpack(t, value, &f) ? take_row(&f) : (stored_row){0};
    *row = describe(t, name, &stored);
}

uint64_t rows_purged_with(txn *t, slice value)
{
    fields f;
    return unpack(t, value, &f) ? take_row(&f).purge_with : 0;
}

store_row *rows_of_changes(txn *t, const row_change *changes, size_t count)
{
    store_row *rows = txn_need(t, arena_array(t->results, count, sizeof *rows));
    for (size_t i = 0; rows && i < count && txn_ok(t); i++)
        rows_get(t, changes[i].row.key, &rows[i]);
    return rows;
}

void rows_list(txn *t, const char *prefix, size_t limit, store_row **rows, size_t *count)
{
    scan s = {.table = TABLE_ROWS, .prefix = slice_of(prefix)};
    buf found = {0};
    bool damaged = false;
    while (s.prefix.len <= STORE_ROW_KEY_BYTES && (limit == 0 || BUF_COUNT(&found, store_row) < limit) &&
           scan_next(t, &s)) {
        slice value;
        store_row row = {0};
        if (scan_value(t, &s, &value))
            rows_decode(t, s.at.key, value, &row);
        txn_blame(t, "row", s.at.key);
        if (txn_forgive(t))
            damaged = true;
        else
            buf_add(&found, &row, sizeof row);
    }
    size_t found_count = BUF_COUNT(&found, store_row);
    store_row *listed = txn_hand_over(t, &found);
    if (!txn_ok(t))
        return;
    *rows = listed;
    *count = found_count;
    if (damaged)
        t->error = STORE_DAMAGED; /* the problem still names the last such row */
}
