/* The claim: takes the runs that due.c finds, and sets aside those that cannot be read. */
#include "journal/runs/tables/due.h"
#include "journal/runs/tables/inbox.h"
#include "journal/runs/tables/log.h"
#include "journal/runs/write/operations.h"

static void take_run(txn *t, const run_head *before, claimed_run *run)
{
    run_head head = *before;
    state_claim(&head.state, t->kv.handle->owner, t->now_ms);
    store_record *records = NULL;
    head_describe(t, &head, &run->info);
    log_read(t, &head, head.replay_from, 0, &records, &run->record_count);
    run->records = records;
    inbox_list(t, &head, head.inbox_read, &run->inbox, &run->inbox_count);
    if (txn_forgive(t)) {
        *run = (claimed_run){0};
        state_set_status(&head.state, RUN_QUARANTINED, 0, 0, t->now_ms);
        head_describe_damage(t, head.number, &head, &run->info);
        run->damage = run->info.damage;
        t->sends_hint = true;
    }
    head_save(t, before, &head);
}

static void claim_named_run(due_search *s, store_claim *claim)
{
    txn *t = s->txn;
    run_head head;
    if (!head_find(t, slice_of(claim->run), &head) || !due_matches(s, head.workflow, head.root))
        return;
    if (claim->limit == 0 || !due_now(s, &head)) {
        claim->next_wake_ms = head.wake_ms;
        return;
    }
    claim->runs = txn_need(t, ARENA_NEW(t->results, claimed_run));
    if (claim->runs)
        take_run(t, &head, &claim->runs[claim->run_count++]);
}

/* True if there is something to report in `run`. */
static bool claim_candidate(due_search *s, const candidate *found, claimed_run *run)
{
    txn *t = s->txn;
    run_head head;
    bool exists = head_load(t, found->number, &head);
    if (exists && due_now(s, &head)) {
        bool matches = due_matches(s, head.workflow, head.root);
        if (matches)
            take_run(t, &head, run);
        return matches;
    }
    /* The key or the head is damaged. Left in its lane, the key would hold up the runs behind it. */
    key k;
    bool damaged = txn_forgive(t);
    if (damaged) {
        txn_put(t, TABLE_LISTS, key_add_number(status_prefix(&k, RUN_QUARANTINED), found->number),
                slice_of(""));
        head_describe_damage(t, found->number, NULL, &run->info);
        run->damage = run->info.damage;
    }
    if (found->found_by.len > 0)
        txn_remove(t, TABLE_DUE, key_add(key_begin(&k, 0), found->found_by));
    return damaged;
}

static void claim_due_runs(due_search *s, store_claim *claim)
{
    txn *t = s->txn;
    size_t count = 0;
    const candidate *found = claim->limit > 0 ? due_find(s, &count) : NULL;
    size_t most = count < claim->limit ? count : claim->limit;
    if (most > 0 && !(claim->runs = txn_need(t, arena_array(t->results, most, sizeof *claim->runs))))
        return;
    for (size_t i = 0; i < count && claim->run_count < most && txn_ok(t); i++)
        if (i == 0 || found[i].number != found[i - 1].number)
            claim->run_count += claim_candidate(s, &found[i], &claim->runs[claim->run_count]);
    /* A claim with room to spare has taken every timer of its own that has come. */
    bool took_all = claim->run_count < claim->limit && t->now_ms >= 0 && t->now_ms < INT64_MAX;
    claim->next_wake_ms = due_next_wake(s, took_all ? t->now_ms + 1 : 0);
}

store_result apply_claim(txn *t, store_op *op)
{
    due_search s = due_begin(t, &op->claim);
    if (op->claim.run)
        claim_named_run(&s, &op->claim);
    else
        claim_due_runs(&s, &op->claim);
    due_end(&s);
    return STORE_OK;
}
