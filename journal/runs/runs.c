/* The back end's entry points: each is one transaction. */
#include "journal/runs/runs.h"

#include "journal/backend.h"
#include "journal/kv/owners.h"
#include "journal/runs/tables/inbox.h"
#include "journal/runs/tables/lists.h"
#include "journal/runs/tables/log.h"
#include "journal/runs/tables/rows.h"
#include "journal/runs/verify.h"
#include "journal/runs/write/batch.h"
#include "journal/runs/write/copying.h"

#include <pthread.h>
#include <stdlib.h>

typedef struct {
    store base;
    kv *tables;
    pthread_mutex_t writing; /* guards `held` */
    held_heads held;
} runs_store;

static kv *tables_of(store *s)
{
    return ((runs_store *)s)->tables;
}

static void runs_write(store *s, store_op *const *ops, size_t count, int64_t now_ms)
{
    runs_store *self = (runs_store *)s;
    pthread_mutex_lock(&self->writing);
    batch_write(self->tables, &self->held, ops, count, now_ms);
    pthread_mutex_unlock(&self->writing);
}

typedef struct {
    txn txn;
    store_reader *reader;
    bool begun;
    const char *missing, *name; /* the kind of thing that was not found, if any, and its name */
    run_head head;
} reading;

/* Whatever this returns, end_read follows. */
static bool begin_read(reading *rd, store *s, store_reader *r)
{
    rd->reader = r;
    rd->missing = NULL;
    rd->begun = txn_begin(&rd->txn, tables_of(s), false);
    rd->txn.results = r->arena;
    return rd->begun;
}

static bool expect(reading *rd, bool found, const char *kind, const char *name)
{
    rd->missing = found ? NULL : kind;
    rd->name = name;
    return found;
}

static bool begin_run_read(reading *rd, store *s, store_reader *r, const char *id)
{
    return begin_read(rd, s, r) && expect(rd, head_find(&rd->txn, slice_of(id), &rd->head), "run", id);
}

static store_result end_read(reading *rd)
{
    if (!rd->begun || txn_end(&rd->txn, false) != STORE_OK) {
        rd->reader->problem = rd->txn.problem;
        return rd->txn.error;
    }
    if (rd->missing)
        problem_set(&rd->reader->problem, "there is no %s %s", rd->missing, rd->name);
    return rd->missing ? STORE_NOT_FOUND : STORE_OK;
}

static store_result runs_get_run(store *s, store_reader *r, const char *id, run_info *info)
{
    reading rd;
    if (begin_run_read(&rd, s, r, id))
        head_describe(&rd.txn, &rd.head, info);
    return end_read(&rd);
}

static store_result runs_list_runs(store *s, store_reader *r, const run_filter *filter, run_info **runs,
                                   size_t *count)
{
    reading rd;
    if (begin_read(&rd, s, r))
        lists_runs(&rd.txn, filter, runs, count);
    return end_read(&rd);
}

static store_result runs_read(store *s, store_reader *r, const char *id, uint64_t from, size_t limit,
                              store_record **records, size_t *count)
{
    reading rd;
    if (begin_run_read(&rd, s, r, id))
        log_read(&rd.txn, &rd.head, from, limit, records, count);
    return end_read(&rd);
}

static store_result runs_list_rows(store *s, store_reader *r, const char *prefix, size_t limit,
                                   store_row **rows, size_t *count)
{
    reading rd;
    if (begin_read(&rd, s, r))
        rows_list(&rd.txn, prefix, limit, rows, count);
    return end_read(&rd);
}

static store_result runs_get_row(store *s, store_reader *r, const char *name, store_row *row)
{
    reading rd;
    if (begin_read(&rd, s, r)) {
        rows_get(&rd.txn, name, row);
        expect(&rd, row->version > 0, "row", name);
    }
    return end_read(&rd);
}

static store_result runs_read_blobs(store *s, store_reader *r, const digest *head, store_blob **blobs,
                                    size_t *count)
{
    reading rd;
    char name[21];
    if (begin_read(&rd, s, r)) {
        digest_text(head, name, sizeof name - 1);
        expect(&rd, blobs_read(&rd.txn, head, blobs, count) == STORE_OK, "blob", name);
        txn_blame(&rd.txn, "blob", slice_of(name));
    }
    return end_read(&rd);
}

static store_result runs_read_kept(store *s, store_reader *r, const char *id, store_blob **blobs,
                                   size_t *count)
{
    reading rd;
    if (begin_run_read(&rd, s, r, id))
        log_read_kept(&rd.txn, &rd.head, blobs, count);
    return end_read(&rd);
}

static store_result runs_read_inbox(store *s, store_reader *r, const char *id, const inbox_entry **inbox,
                                    size_t *count)
{
    reading rd;
    if (begin_run_read(&rd, s, r, id))
        inbox_list(&rd.txn, &rd.head, rd.head.inbox_read, inbox, count);
    return end_read(&rd);
}

static store_result runs_dump_rows(store *s, store_reader *r, const char *after, size_t limit,
                                   row_change **rows, size_t *count)
{
    reading rd;
    if (begin_read(&rd, s, r))
        dump_rows(&rd.txn, after, limit, rows, count);
    return end_read(&rd);
}

static store_result runs_set_seal(store *s, const char *from, const char *to, problem *p)
{
    txn t;
    bool changed = false;
    if (txn_begin(&t, tables_of(s), true)) {
        changed = seal_change(&t, from, to);
        txn_end(&t, true);
    }
    if (!txn_ok(&t))
        problem_set(p, "%s", t.problem.message);
    else if (!changed)
        problem_set(p, "the store's seal has changed meanwhile");
    return txn_ok(&t) && !changed ? STORE_CONFLICT : t.error;
}

static store_result runs_get_seal(store *s, store_reader *r, const char **text)
{
    reading rd;
    char seal[STORE_SEAL_BYTES + 1] = "";
    if (begin_read(&rd, s, r))
        seal_read(&rd.txn, seal);
    if (*seal)
        *text = txn_copy(&rd.txn, r->arena, slice_of(seal)).data;
    return end_read(&rd);
}

static store_result runs_list_owners(store *s, store_reader *r, store_owner **owners, size_t *count)
{
    buf found = {0};
    bool listed = (tables_of(s)->methods->list_owners(tables_of(s), &found) ||
                   problem_set(&r->problem, "cannot list the store's owners: %m")) &&
                  (owners_describe(r->arena, &found, owners, count) ||
                   problem_set(&r->problem, "the store is out of memory"));
    buf_free(&found);
    return listed ? STORE_OK : STORE_FAILED;
}

static store_standing runs_stand(store *s)
{
    return (store_standing){.owner = tables_of(s)->owner};
}

static store_result runs_renew(store *s, store_reader *r, const char ***runs, size_t *count)
{
    reading rd;
    tables_of(s)->methods->tidy(tables_of(s));
    if (begin_read(&rd, s, r))
        lists_owned_with_mail(&rd.txn, runs, count);
    return end_read(&rd);
}

static store_result runs_verify(store *s, store_check *check, problem *p)
{
    return verify_tables(tables_of(s), check, p);
}

static bool runs_backup(store *s, const char *folder, problem *p)
{
    kv *tables = tables_of(s);
    return tables->methods->backup ? tables->methods->backup(tables, folder, p)
                                   : problem_set(p, "a store in memory cannot be backed up; use a folder");
}

static int runs_hint_fd(store *s)
{
    return tables_of(s)->methods->hint_fd(tables_of(s));
}

static void runs_clear_hint(store *s)
{
    tables_of(s)->methods->clear_hint(tables_of(s));
}

static store *runs_open_again(store *s, problem *p)
{
    return runs_open(tables_of(s)->methods->open_again(tables_of(s), p), p);
}

static void runs_close(store *s)
{
    tables_of(s)->methods->close(tables_of(s));
    held_free(&((runs_store *)s)->held);
    free(s);
}

store *runs_open(kv *handle, problem *p)
{
    static const store_backend backend = {
        .write = runs_write,
        .get_run = runs_get_run,
        .list_runs = runs_list_runs,
        .read = runs_read,
        .list_rows = runs_list_rows,
        .get_row = runs_get_row,
        .read_blobs = runs_read_blobs,
        .read_kept = runs_read_kept,
        .read_inbox = runs_read_inbox,
        .dump_rows = runs_dump_rows,
        .set_seal = runs_set_seal,
        .get_seal = runs_get_seal,
        .list_owners = runs_list_owners,
        .stand = runs_stand,
        .renew = runs_renew,
        .verify = runs_verify,
        .backup = runs_backup,
        .hint_fd = runs_hint_fd,
        .clear_hint = runs_clear_hint,
        .open_again = runs_open_again,
        .close = runs_close,
    };
    if (!handle)
        return NULL;
    runs_store *s = malloc(sizeof *s);
    if (!s) {
        problem_set(p, "cannot open the store: out of memory");
        handle->methods->close(handle);
        return NULL;
    }
    *s = (runs_store){{&backend}, handle, PTHREAD_MUTEX_INITIALIZER};
    return &s->base;
}
