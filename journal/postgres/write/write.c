/* Each transaction writes a new number into its writer's row. If the answer to COMMIT is lost, that row
 * says, once the old session has ended, whether the transaction took effect. */
#include "journal/postgres/write/write.h"

#include "journal/postgres/handle/call.h"
#include "journal/postgres/handle/keeper.h"
#include "journal/postgres/handle/schema.h"
#include "journal/postgres/write/batch.h"

#include <time.h>

enum { TRUSTED_S = 24 * 3600 }; /* how long a writer's row is sure to last */

static const char STAMP[] = "INSERT INTO writers VALUES ($1, $2, now())"
                            " ON CONFLICT (writer) DO UPDATE SET batch = $2, seen = now()";
/* It writes, so that its own commit waits until a synchronous standby has the batch too. */
static const char READ_STAMP[] =
    "INSERT INTO writers VALUES ($1, 0, now()) ON CONFLICT (writer)"
    " DO UPDATE SET seen = now() RETURNING batch, date_part('epoch', now())::int8";

typedef enum { OUTCOME_NONE, OUTCOME_DONE, OUTCOME_UNKNOWN } outcome;

static outcome settle(pg_store *s, const pg_call *cut, uint64_t began_s)
{
    outcome found = OUTCOME_UNKNOWN;
    pg_call call = pg_call_begin(s, CALL_SETTLE);
    call.term = cut->term;
    call.cutoff_ms = cut->cutoff_ms;
    while (pg_attempt(&call)) {
        pg_begin(call.link);
        pg_send_eviction(call.link, s->writer);
        PG_SEND(call.link, "SELECT pg_advisory_xact_lock($1)", pg_int(s->writer));
        const pg_rows *stamp = PG_SEND(call.link, READ_STAMP, pg_int(s->writer));
        pg_commit(call.link);
        if (!pg_sync(call.link))
            continue;
        if (pg_get_int(stamp, 0, 0) == s->batch)
            found = OUTCOME_DONE;
        else if (pg_get_int(stamp, 0, 1) < began_s + TRUSTED_S)
            found = OUTCOME_NONE;
        if (found == OUTCOME_DONE) {
            pg_send_hint(s, call.link);
            pg_sync(call.link);
        }
    }
    return found;
}

/* NOTIFY holds a lock of the whole server until its commit is synced, so it gets a transaction of its own,
 * which has nothing to sync. */
static void finish(pg_batch *b)
{
    if (b->changed && !b->is_spoilt) {
        b->store->batch++;
        PG_SEND(b->link, STAMP, pg_int(b->store->writer), pg_int(b->store->batch));
        pg_commit(b->link);
        if (b->sends_hint)
            pg_send_hint(b->store, b->link);
    } else {
        pg_rollback(b->link);
    }
    pg_sync(b->link);
}

typedef struct {
    void (*fill)(pg_batch *b, void *data); /* for each attempt */
    void *data;
    pg_standing standing;
    int64_t now_ms;
    bool is_alone;
} transaction;

/* Call it with `writing` held. */
static bool transact(pg_store *s, pg_call_kind kind, const transaction *t, problem *p)
{
    pg_call call = pg_call_begin(s, kind);
    call.term = t->standing.term;
    while (pg_attempt(&call)) {
        pg_batch b;
        do {
            b = (pg_batch){s, call.link, t->standing.owner, t->now_ms};
            pg_batch_begin(&b, t->is_alone);
            t->fill(&b, t->data);
            finish(&b);
        } while (b.is_spoilt && !call.link->fault);
        s->may_linger = call.link->fault != FAULT_NONE;
        if (!call.link->in_doubt)
            continue;
        uint64_t began_s = pg_get_int(b.facts, 0, FACT_TIME_S);
        pg_end_attempt(&call);
        outcome found = settle(s, &call, began_s);
        if (found == OUTCOME_DONE)
            return true;
        if (found == OUTCOME_UNKNOWN) {
            pg_lease_lost(s, t->standing.owner); /* so that a commit which is repeated is fenced */
            return problem_set(p, "the write may or may not have taken effect: %s", call.problem.message);
        }
    }
    return pg_call_result(&call, STORE_OK, p) == STORE_OK;
}

static void fill_pardons(pg_batch *b, void *formers)
{
    pg_pardon(b, formers);
}

static bool write_pardons(pg_store *s, pg_call_kind kind, int64_t now_ms, problem *p)
{
    transaction t = {fill_pardons, t.standing.formers, pg_stand(s), now_ms};
    uint64_t any = 0;
    for (size_t i = 0; i < PG_MOST_FORMERS; i++)
        any |= t.standing.formers[i];
    if (any && !transact(s, kind, &t, p))
        return false;
    pg_pardoned(s, t.standing.formers);
    return true;
}

void pg_write_pardons(pg_store *s)
{
    if (!pg_stand(s).away_since_ms)
        write_pardons(s, CALL_ONCE, (int64_t)time(NULL) * 1000, NULL);
}

typedef struct {
    store_op *const *ops;
    size_t count;
} operations;

static void fill_operations(pg_batch *b, void *data)
{
    const operations *all = data;
    pg_batch_apply(b, all->ops, all->count);
}

void pg_write(store *base, store_op *const *ops, size_t count, int64_t now_ms)
{
    pg_store *s = (pg_store *)base;
    bool claims = false;
    problem p;
    for (size_t i = 0; i < count; i++)
        claims |= ops[i]->type == OP_CLAIM && !pg_is_left_out(ops[i]);
    pthread_mutex_lock(&s->writing);
    bool ok = !claims || (write_pardons(s, CALL_WRITE, now_ms, &p) && pg_take_lease(s, &p));
    transaction t = {fill_operations, &(operations){ops, count}, pg_stand(s), now_ms};
    ok = ok && transact(s, CALL_WRITE, &t, &p);
    pthread_mutex_unlock(&s->writing);
    bool is_same_term = pg_stand(s).term == t.standing.term;
    for (size_t i = 0; i < count; i++) {
        if (ops[i]->result == STORE_FAILED)
            continue;
        if (!ok)
            op_refuse(ops[i], STORE_FAILED, p.message);
        else if (ops[i]->type == OP_CLAIM && !is_same_term)
            op_refuse(ops[i], STORE_FAILED, "this worker's lease has expired");
    }
}

typedef struct {
    const char *from, *to;
    bool matched;
} resealing;

static void fill_seal(pg_batch *b, void *data)
{
    resealing *seal = data;
    const pg_rows *changed = PG_SEND(b->link, "UPDATE pawl_store SET seal = $2 WHERE seal = $1 RETURNING 1",
                                     pg_bytes(slice_of(seal->from)), pg_bytes(slice_of(seal->to)));
    if (pg_sync(b->link))
        pg_check_format(b->link, pg_get_int(b->facts, 0, FACT_FORMAT));
    b->changed = b->sends_hint = seal->matched = changed->count > 0;
}

store_result pg_set_seal(store *base, const char *from, const char *to, problem *p)
{
    pg_store *s = (pg_store *)base;
    resealing seal = {from, to};
    pthread_mutex_lock(&s->writing);
    bool ok = transact(s, CALL_WRITE, &(transaction){fill_seal, &seal, pg_stand(s), .is_alone = true}, p);
    pthread_mutex_unlock(&s->writing);
    if (ok && !seal.matched)
        problem_set(p, "the store's seal has changed meanwhile");
    return !ok ? STORE_FAILED : seal.matched ? STORE_OK : STORE_CONFLICT;
}
