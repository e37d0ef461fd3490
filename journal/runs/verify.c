/* The check goes in stages: each run, each table, then the file. `next` is a stage and a run's number, and is
 * moved past a place before that place is looked at, so a check that is called again always gets further. */
#include "journal/runs/verify.h"

#include "journal/runs/tables/log.h"
#include "journal/runs/tables/rows.h"
#include "journal/runs/txn/keys.h"

#include <inttypes.h>
#include <stdio.h>

enum { STAGE_RUNS, STAGE_TABLES, STAGE_FILE = STAGE_TABLES + TABLE_COUNT, STAGE_DONE };

static const char *const TABLE_NAMES[TABLE_COUNT] = {"hot", "log",   "runs", "ids",   "lists",
                                                     "due", "inbox", "rows", "shared"};

typedef struct {
    txn txn;
    store_check *check;
    arena results;
    blob_set whole_blobs;
} checker;

static store_place place(const char *kind, slice name)
{
    store_place made = {0};
    (void)snprintf(made.kind, sizeof made.kind, "%s", kind);
    (void)snprintf(made.name, sizeof made.name, "%.*s", (int)name.len, name.data);
    return made;
}

static void enter(store_check *check, uint64_t next_stage, uint64_t next_run, const char *part)
{
    check->next[0] = next_stage;
    check->next[1] = next_run;
    check->at = place("store", slice_of(part));
    check->work++;
}

/* Reports the damage that was met since the last call, if there was any. */
static void settle(checker *c, const char *kind, slice name)
{
    if (txn_forgive(&c->txn)) {
        store_place where = place(kind, name);
        c->check->found(&where, c->txn.problem.message, c->check->data);
    }
    arena_free(&c->txn.scratch);
    arena_free(&c->results);
    c->check->work++;
}

static void check_run(checker *c, uint64_t number)
{
    txn *t = &c->txn;
    store_check *check = c->check;
    char name[48];
    (void)snprintf(name, sizeof name, "run number %" PRIu64, number);
    enter(check, STAGE_RUNS, number + 1, name);
    check->runs++;
    run_head head;
    if (head_load(t, number, &head)) {
        check->at = place("run", head.id);
        check->records += head.position;
        log_check(t, &head, &c->whole_blobs);
        head_check_indexes(t, &head);
    } else {
        run_info info = {0};
        txn_damaged(t, "its head is missing");
        if (txn_forgive(t))
            head_describe_damage(t, number, NULL, &info);
        if (info.id && *info.id)
            check->at = place("run", slice_of(info.id));
        if (info.damage)
            check->found(&check->at, info.damage, check->data);
    }
    settle(c, check->at.kind, slice_of(check->at.name));
}

static void check_runs(checker *c, uint64_t number)
{
    for (;; number++) {
        key from;
        scan s = {TABLE_RUNS, slice_of(""), key_slice(key_add_number(key_begin(&from, 0), number))};
        enter(c->check, STAGE_TABLES, 0, "table runs");
        if (!scan_next(&c->txn, &s) || key_number(s.at.key, 0) < number ||
            key_number(s.at.key, 0) == UINT64_MAX)
            return;
        number = key_number(s.at.key, 0);
        check_run(c, number);
        if (!txn_ok(&c->txn))
            return;
    }
}

static void check_id(checker *c, const scan *s)
{
    run_head head;
    slice value;
    if (scan_value(&c->txn, s, &value) && !head_load(&c->txn, key_number(value, 0), &head))
        txn_damaged(&c->txn, "its head is missing");
    settle(c, "run", s->at.key);
}

static void check_row(checker *c, scan *s)
{
    txn *t = &c->txn;
    slice value;
    store_row row = {0};
    c->check->rows++;
    if (scan_value(t, s, &value))
        rows_decode(t, s->at.key, value, &row);
    blobs_visit(t, row.pin, &c->whole_blobs, NULL);
    settle(c, "row", s->at.key);
}

/* Damage to these was reported with the run or row that holds them. If none does, it is what a discarded run
 * left behind, and harms nothing. LMDB's own keys, in TABLE_HOT, have no checksum. */
static bool is_read_through_its_holder(kv_table table, const key *k)
{
    return table == TABLE_LOG || table == TABLE_SHARED || table == TABLE_INBOX || table == TABLE_RUNS ||
           (table == TABLE_HOT && k->bytes[0] != KEY_COUNTERS);
}

static void check_table(checker *c, kv_table table)
{
    txn *t = &c->txn;
    key last = {0};
    slice value;
    scan s = {.table = table, .prefix = slice_of("")};
    while (scan_next(t, &s)) {
        if (last.len > 0 && !slice_is_below(key_slice(&last), s.at.key)) {
            txn_damaged(t, "its keys are out of order");
            settle(c, "store", slice_of(c->check->at.name));
            return; /* they may lead in a circle */
        }
        key_add(key_begin(&last, 0), s.at.key);
        if (table == TABLE_IDS)
            check_id(c, &s);
        else if (table == TABLE_ROWS)
            check_row(c, &s);
        else if (!scan_value(t, &s, &value) && is_read_through_its_holder(table, &last))
            txn_forgive(t);
        settle(c, "store", slice_of(c->check->at.name));
    }
    if (s.at.key.len > KV_KEY_BYTES) /* it ended the scan, and would end any other */
        txn_damaged(t, "one of its keys is too long");
}

static store_result check_stage(checker *c, kv *tables, uint64_t stage, problem *p)
{
    txn *t = &c->txn;
    uint64_t first_run = c->check->next[1];
    char name[32] = "the file's pages";
    if (stage < STAGE_FILE)
        (void)snprintf(name, sizeof name, "table %s",
                       TABLE_NAMES[stage == STAGE_RUNS ? TABLE_RUNS : stage - STAGE_TABLES]);
    enter(c->check, stage + 1, 0, name);
    if (stage == STAGE_FILE) {
        c->check->work = 0;
        return tables->methods->check_file ? tables->methods->check_file(tables, p) : STORE_OK;
    }
    if (txn_begin(t, tables, false)) {
        t->results = &c->results;
        if (stage == STAGE_RUNS)
            check_runs(c, first_run);
        else
            check_table(c, (kv_table)(stage - STAGE_TABLES));
        txn_end(t, false);
    }
    *p = t->problem;
    return t->error;
}

store_result verify_tables(kv *tables, store_check *check, problem *p)
{
    checker c = {.check = check};
    store_result result = STORE_OK;
    while (check->next[0] < STAGE_DONE && result != STORE_FAILED) {
        result = check_stage(&c, tables, check->next[0], p);
        if (result == STORE_DAMAGED)
            check->found(&check->at, p->message, check->data);
    }
    arena_free(&c.results);
    blob_set_free(&c.whole_blobs);
    return result == STORE_FAILED ? STORE_FAILED : STORE_OK;
}
