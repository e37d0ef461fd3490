/* The check goes through runs, rows and blobs a page at a time, each page in a snapshot of its own, so that
 * it holds up no vacuum. `next[0]` is the stage. */
#include "journal/postgres/read/verify.h"

#include "journal/postgres/handle/call.h"
#include "journal/postgres/tables/blobs.h"
#include "journal/postgres/tables/log.h"
#include "journal/postgres/tables/row.h"

#include <stdio.h>

enum { PAGE = 256, RECORDS_AT_ONCE = 4096 };

#define PAGE_OF(table, key) " FROM " table " t WHERE " key " > $1 ORDER BY " key " LIMIT $2"
#define IS_MISSING(blob) "(SELECT true FROM blobs b WHERE b.id = " blob ") IS NULL"

static const char RUNS[] =
    "SELECT " HEAD_COLUMNS
    ", (SELECT true FROM keeps WHERE run = number AND " IS_MISSING("blob") " LIMIT 1)" PAGE_OF("runs", "id");
static const char ROWS[] =
    "SELECT " ROW_COLUMNS ", pin <> '' AND " IS_MISSING("pin") PAGE_OF("shared_rows", "key");
static const char BLOBS[] =
    "SELECT id, parent, body, parent <> '' AND " IS_MISSING("t.parent") PAGE_OF("blobs", "id");
static const char HOLDERS[] =
    "WITH RECURSIVE bad(id) AS (SELECT $1 UNION SELECT c.id FROM bad,"
    " LATERAL (SELECT id FROM blobs WHERE parent = bad.id AND parent <> '' OFFSET 0) c)"
    " SELECT true, r.id FROM bad, LATERAL (SELECT run FROM keeps WHERE blob = bad.id OFFSET 0) k,"
    " LATERAL (SELECT id FROM runs WHERE status = ANY(" ALL_STATUSES ") AND number = run OFFSET 0) r"
    " UNION SELECT false, key FROM bad,"
    " LATERAL (SELECT key FROM shared_rows WHERE pin = bad.id AND pin <> '' OFFSET 0) s";

typedef struct {
    pg_link *link;
    store_check *check;
    buf cursor; /* the key of the last thing that was checked */
} checker;

static void report(checker *c, const char *kind, slice name, const problem *why)
{
    store_place place = {0};
    (void)snprintf(place.kind, sizeof place.kind, "%s", kind);
    (void)snprintf(place.name, sizeof place.name, "%.*s", (int)name.len, name.data);
    c->check->found(&place, why->message, c->check->data);
}

static void pass(checker *c, slice key)
{
    buf_truncate(&c->cursor, 0);
    pg_push(c->link, &c->cursor, key.data, key.len);
    c->check->work++;
}

static store_result check_contents(const pg_head *head, pg_stream *log, pg_stream *inbox, problem *p)
{
    arena a = {0};
    store_reader r = {&a};
    store_record *records = NULL;
    const inbox_entry *commands = NULL;
    store_result results[] = {pg_take_records(log, head, pg_records_from(head, 1), &r, &records),
                              pg_take_commands(inbox, head, pg_unread_commands(head), &r, &commands),
                              pg_head_check(head, true, &r.problem)};
    store_result result = a.failed                                 ? pg_copied(&r)
                          : results[0] || results[1] || results[2] ? STORE_DAMAGED
                                                                   : STORE_OK;
    *p = r.problem;
    arena_free(&a);
    return result;
}

store_result pg_check_run(pg_link *link, const pg_head *head, problem *p)
{
    pg_span spans[] = {pg_records_from(head, 1), pg_unread_commands(head)};
    pg_stream log = pg_ask_records(link, &spans[0], 1);
    pg_stream inbox = pg_ask_commands(link, &spans[1], 1);
    const pg_rows *kept = pg_ask_kept_blobs(link, head->id);
    store_result result = pg_sync(link) ? check_contents(head, &log, &inbox, p) : STORE_FAILED;
    if (result != STORE_OK)
        return result;
    arena a = {0};
    store_reader r = {&a};
    result = pg_take_kept_blobs(kept, head->id, &r, &(store_blob *){NULL}, &(size_t){0});
    *p = r.problem;
    arena_free(&a);
    return result;
}

/* It ends the page early once it has enough records. */
static void check_runs(checker *c, const pg_rows *page)
{
    pg_span spans[2][PAGE] = {0};
    int count = 0;
    for (uint64_t records = 0; count < page->count; count++) {
        pg_head head = pg_head_of(page, count);
        if ((records += head.position) > RECORDS_AT_ONCE && count > 0)
            break;
        spans[0][count] = pg_records_from(&head, 1);
        spans[1][count] = pg_unread_commands(&head);
    }
    pg_stream log = pg_ask_records(c->link, spans[0], (size_t)count);
    pg_stream inbox = pg_ask_commands(c->link, spans[1], (size_t)count);
    pg_rollback(c->link);
    for (int i = 0; i < count && pg_sync(c->link); i++) {
        problem why;
        pg_head head = pg_head_of(page, i);
        store_result result = check_contents(&head, &log, &inbox, &why);
        if (result == STORE_OK && pg_get_int(page, i, HEAD_COLUMN_COUNT))
            result = pg_damaged(&why, "run", head.id, "a blob is missing");
        if (result == STORE_FAILED)
            pg_need(c->link, NULL);
        else if (result == STORE_DAMAGED)
            report(c, "run", head.id, &why);
        c->check->runs++;
        c->check->records += head.position;
        pass(c, head.id);
    }
}

static void check_rows(checker *c, const pg_rows *page)
{
    pg_rollback(c->link);
    for (int i = 0; i < page->count && pg_sync(c->link); i++) {
        problem why;
        pg_row row = pg_row_of(page, i);
        if (row.is_damaged || pg_get_int(page, i, ROW_COLUMN_COUNT)) {
            pg_damaged(&why, "row", row.key,
                       row.is_damaged ? "stored bytes fail their checksum" : "a blob is missing");
            report(c, "row", row.key, &why);
        }
        c->check->rows++;
        pass(c, row.key);
    }
}

/* A damaged blob is reported with the runs and rows that hold it. If none does, it harms nothing. */
static void check_blobs(checker *c, const pg_rows *page)
{
    pg_rollback(c->link);
    for (int i = 0; i < page->count && pg_sync(c->link); i++) {
        store_blob blob;
        if (!pg_blob_of(page, i, &blob) || pg_get_int(page, i, 3)) {
            const pg_rows *holders = PG_SEND(c->link, HOLDERS, pg_bytes(pg_get_bytes(page, i, 0)));
            if (!pg_sync(c->link))
                return;
            for (int h = 0; h < holders->count; h++) {
                problem why;
                const char *kind = pg_get_int(holders, h, 0) ? "run" : "row";
                pg_damaged(&why, kind, pg_get_bytes(holders, h, 1), "a blob is damaged or missing");
                report(c, kind, pg_get_bytes(holders, h, 1), &why);
            }
        }
        pass(c, pg_get_bytes(page, i, 0));
    }
}

static const struct {
    const char *part, *sql;
    size_t page;
    void (*check)(checker *c, const pg_rows *page); /* ends the snapshot */
} STAGES[] = {{"table runs", RUNS, PAGE, check_runs},
              {"table shared_rows", ROWS, PAGE, check_rows},
              {"table blobs", BLOBS, PAGE / 4, check_blobs}};

static store_result check_stage(pg_store *s, checker *c, size_t stage, problem *p)
{
    store_result result = STORE_OK;
    for (bool more = true; more && result == STORE_OK;) {
        pg_call call = pg_call_begin(s, CALL_READ);
        while (pg_attempt(&call)) {
            c->link = call.link;
            pg_begin_snapshot(c->link);
            const pg_rows *page = PG_SEND(c->link, STAGES[stage].sql, pg_bytes(buf_slice(&c->cursor)),
                                          pg_limit(STAGES[stage].page));
            if (!pg_sync(c->link))
                continue;
            STAGES[stage].check(c, page);
            pg_sync(c->link);
            more = page->count > 0;
        }
        result = pg_call_result(&call, STORE_OK, p);
    }
    return result;
}

store_result pg_verify(store *s, store_check *check, problem *p)
{
    store_result result = STORE_OK;
    while (check->next[0] < COUNT_OF(STAGES) && result != STORE_FAILED) {
        size_t stage = (size_t)check->next[0]++;
        checker c = {.check = check};
        check->at = (store_place){"store"};
        (void)snprintf(check->at.name, sizeof check->at.name, "%s", STAGES[stage].part);
        result = check_stage((pg_store *)s, &c, stage, p);
        if (result == STORE_DAMAGED)
            check->found(&check->at, p->message, check->data);
        buf_free(&c.cursor);
    }
    return result == STORE_FAILED ? STORE_FAILED : STORE_OK;
}
