/* The back end's entry points: each is one transaction. */
#include "journal/runs/runs.h"

#include "journal/backend.h"
#include "journal/kv/owners.h"
#include "journal/runs/copying.h"
#include "journal/runs/counters.h"
#include "journal/runs/held.h"
#include "journal/runs/inbox.h"
#include "journal/runs/lists.h"
#include "journal/runs/load.h"
#include "journal/runs/log.h"
#include "journal/runs/operations.h"
#include "journal/runs/rows.h"
#include "journal/runs/verify.h"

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

static store_result apply(txn *t, store_op *op, const char *seal)
{
    if (op->type == OP_RESTORE)
        return *seal ? apply_restore(t, op) : STORE_CONFLICT;
    if (*seal) {
        txn_fail(t, "%s", seal);
        return STORE_FAILED;
    }
    switch (op->type) {
    case OP_SUBMIT:
        return apply_submit(t, op);
    case OP_CLAIM:
        t->kv.handle->methods->enlist(t->kv.handle);
        return apply_claim(t, op);
    case OP_COMMIT:
        return apply_commit(t, op);
    case OP_PURGE_FAMILY:
        return apply_family_purge(t, op);
    case OP_DISCARD:
        return apply_discard(t, op);
    default:
        return apply_purge(t, op);
    }
}

/* False if the operation met an error that has spoilt the transaction. */
static bool apply_or_refuse(txn *t, store_op *op, const char *seal)
{
    size_t writes_before = t->writes;
    t->results = op->arena;
    op_clear_results(op);
    op->result = apply(t, op, seal);
    arena_clear(&t->scratch);
    if (txn_ok(t))
        return true;
    op_refuse(op, t->error, t->problem.message);
    held_free(t->held); /* it may hold a head that was never written */
    if (t->broken || t->writes != writes_before)
        return false;
    t->error = STORE_OK;
    return true;
}

/* False if one operation spoilt the transaction, so that the batch must be tried again without it. That
 * takes damage or a lack of memory, and is rare enough not to be worth a nested transaction for each. */
static bool try_batch(runs_store *s, store_op *const *ops, size_t count, int64_t now_ms)
{
    txn t;
    if (txn_begin_writing(&t, s->tables, load_of(ops, count))) {
        held_begin(&s->held, &t);
        t.now_ms = now_ms;
        char seal[STORE_SEAL_BYTES + 1];
        seal_read(&t, seal);
        bool spoilt = false;
        for (size_t i = 0; i < count && !spoilt && txn_ok(&t); i++)
            if (ops[i]->result != STORE_FAILED && ops[i]->result != STORE_DAMAGED)
                spoilt = !apply_or_refuse(&t, ops[i], seal);
        counters_save(&t);
        txn_end(&t, true);
        held_end(&s->held, &t);
        if (txn_ok(&t))
            return true;
        if (spoilt && !(t.broken && t.error == STORE_FAILED))
            return false;
    }
    for (size_t i = 0; i < count; i++)
        if (ops[i]->result != STORE_FAILED)
            op_refuse(ops[i], STORE_FAILED, t.problem.message);
    return true;
}

static void runs_write(store *s, store_op *const *ops, size_t count, int64_t now_ms)
{
    runs_store *self = (runs_store *)s;
    pthread_mutex_lock(&self->writing);
    while (!try_batch(self, ops, count, now_ms))
        continue;
    pthread_mutex_unlock(&self->writing);
}

static bool begin_read(txn *t, store *s, store_reader *r)
{
    bool begun = txn_begin(t, tables_of(s), false);
    t->results = r->arena;
    if (!begun)
        r->problem = t->problem;
    return begun;
}

/* `missing` is the kind of thing that was not found, or NULL. */
static store_result end_read(txn *t, store_reader *r, const char *missing, const char *name)
{
    if (txn_end(t, false) != STORE_OK) {
        r->problem = t->problem;
        return t->error;
    }
    if (missing)
        problem_set(&r->problem, "there is no %s %s", missing, name);
    return missing ? STORE_NOT_FOUND : STORE_OK;
}

static store_result runs_get_run(store *s, store_reader *r, const char *id, run_info *info)
{
    txn t;
    run_head head;
    if (!begin_read(&t, s, r))
        return t.error;
    bool found = head_find(&t, slice_of(id), &head);
    if (found)
        head_describe(&t, &head, info);
    return end_read(&t, r, found ? NULL : "run", id);
}

static store_result runs_list_runs(store *s, store_reader *r, const run_filter *filter, run_info **runs,
                                   size_t *count)
{
    txn t;
    if (!begin_read(&t, s, r))
        return t.error;
    lists_runs(&t, filter, runs, count);
    return end_read(&t, r, NULL, NULL);
}

static store_result runs_read(store *s, store_reader *r, const char *id, uint64_t from, size_t limit,
                              store_record **records, size_t *count)
{
    txn t;
    run_head head;
    if (!begin_read(&t, s, r))
        return t.error;
    bool found = head_find(&t, slice_of(id), &head);
    if (found)
        log_read(&t, &head, from, limit, records, count);
    return end_read(&t, r, found ? NULL : "run", id);
}

static store_result runs_list_rows(store *s, store_reader *r, const char *prefix, size_t limit,
                                   store_row **rows, size_t *count)
{
    txn t;
    if (!begin_read(&t, s, r))
        return t.error;
    rows_list(&t, prefix, limit, rows, count);
    return end_read(&t, r, NULL, NULL);
}

static store_result runs_get_row(store *s, store_reader *r, const char *name, store_row *row)
{
    txn t;
    if (!begin_read(&t, s, r))
        return t.error;
    rows_get(&t, name, row);
    return end_read(&t, r, row->version ? NULL : "row", name);
}

static store_result runs_read_blobs(store *s, store_reader *r, const digest *head, store_blob **blobs,
                                    size_t *count)
{
    txn t;
    if (!begin_read(&t, s, r))
        return t.error;
    char name[21];
    digest_text(head, name, sizeof name - 1);
    bool found = blobs_read(&t, head, blobs, count) == STORE_OK;
    txn_blame(&t, "blob", slice_of(name));
    return end_read(&t, r, found ? NULL : "blob", name);
}

static store_result runs_read_kept(store *s, store_reader *r, const char *id, store_blob **blobs,
                                   size_t *count)
{
    txn t;
    run_head head;
    if (!begin_read(&t, s, r))
        return t.error;
    bool found = head_find(&t, slice_of(id), &head);
    if (found)
        log_read_kept(&t, &head, blobs, count);
    return end_read(&t, r, found ? NULL : "run", id);
}

static store_result runs_read_inbox(store *s, store_reader *r, const char *id, const inbox_entry **inbox,
                                    size_t *count)
{
    txn t;
    run_head head;
    if (!begin_read(&t, s, r))
        return t.error;
    bool found = head_find(&t, slice_of(id), &head);
    if (found)
        inbox_list(&t, &head, head.inbox_read, inbox, count);
    return end_read(&t, r, found ? NULL : "run", id);
}

static store_result runs_dump_rows(store *s, store_reader *r, const char *after, size_t limit,
                                   row_change **rows, size_t *count)
{
    txn t;
    if (!begin_read(&t, s, r))
        return t.error;
    dump_rows(&t, after, limit, rows, count);
    return end_read(&t, r, NULL, NULL);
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
    txn t;
    char seal[STORE_SEAL_BYTES + 1];
    if (!begin_read(&t, s, r))
        return t.error;
    seal_read(&t, seal);
    if (*seal)
        *text = txn_copy(&t, r->arena, slice_of(seal)).data;
    return end_read(&t, r, NULL, NULL);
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
    txn t;
    tables_of(s)->methods->tidy(tables_of(s));
    if (!begin_read(&t, s, r))
        return t.error;
    lists_owned_with_mail(&t, runs, count);
    return end_read(&t, r, NULL, NULL);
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
