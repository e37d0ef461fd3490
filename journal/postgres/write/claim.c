/* The claim: takes the oldest due runs among the stage's heads, and sets aside those that cannot be read. */
#include "journal/name_set.h"
#include "journal/postgres/write/batch.h"

#include <stdlib.h>

static bool is_due(const pg_batch *b, const store_claim *claim, const pg_head *head)
{
    if (head->status == RUN_RUNNING)
        return !pg_is_alive(b, head->owner);
    return state_is_due(&head->state, claim, b->now_ms);
}

static int by_number(const void *a, const void *b)
{
    uint64_t left = (*(pg_head *const *)a)->number;
    uint64_t right = (*(pg_head *const *)b)->number;
    return (left > right) - (left < right);
}

static void wake_by(store_claim *claim, int64_t wake_ms)
{
    if (wake_ms > 0 && (claim->next_wake_ms == 0 || wake_ms < claim->next_wake_ms))
        claim->next_wake_ms = wake_ms;
}

/* Returns how many of `chosen` to take. */
static size_t choose(pg_batch *b, store_claim *claim, pg_head **chosen)
{
    name_set workflows = {claim->workflows, claim->workflow_count};
    name_set roots = {claim->roots, claim->root_count};
    const pg_head *named = claim->run ? pg_named_head(b, claim->run) : NULL;
    size_t count = 0;
    pg_head *head = NULL;
    for (size_t cursor = 0; (head = map_next(&b->stage.heads, &cursor));) {
        if (!head->exists || (named && head != named) || head->is_set_aside)
            continue;
        bool due = head->is_damaged || is_due(b, claim, head);
        if ((!due && !head->wake_ms) || !name_set_has(&workflows, head->workflow) ||
            !name_set_has(&roots, head->root))
            continue;
        if (due)
            chosen[count++] = head;
        else
            wake_by(claim, head->wake_ms);
    }
    pg_need(b->link, workflows.failed || roots.failed ? NULL : b);
    name_set_free(&workflows);
    name_set_free(&roots);
    qsort((void *)chosen, count, sizeof *chosen, by_number);
    for (; count > claim->limit; count--)
        wake_by(claim, chosen[count - 1]->wake_ms);
    if (!named) /* a claim with room to spare has taken every timer of its own that has come */
        wake_by(claim, (int64_t)pg_get_int(b->stage.wakes, 0, count < claim->limit));
    return count;
}

static store_result take(pg_batch *b, pg_head *head, pg_stream *log, pg_stream *inbox, claimed_run *run)
{
    store_reader *r = &b->reader;
    store_record *records = NULL;
    pg_span replayed = pg_records_from(head, head->replay_from);
    const inbox_entry *unread = NULL;
    store_result results[] = {pg_take_records(log, head, replayed, r, &records),
                              pg_take_commands(inbox, head, pg_unread_commands(head), r, &unread),
                              pg_head_check(head, true, &r->problem)};
    bool is_whole = !results[0] && !results[1] && !results[2];
    pg_change_head(b, head);
    if (head->status == RUN_RUNNING)
        head->taken_from = head->owner;
    state_claim(&head->state, b->owner, b->now_ms);
    if (!is_whole)
        state_set_status(&head->state, RUN_QUARANTINED, 0, 0, b->now_ms);
    b->sends_hint |= !is_whole;
    run_info info = pg_head_describe(head, true, is_whole ? NULL : r->problem.message, r->arena);
    *run = is_whole ? (claimed_run){info, records, (size_t)(replayed.last - replayed.after), unread,
                                    (size_t)(head->inbox_written - head->inbox_read)}
                    : (claimed_run){info, .damage = info.damage};
    return pg_copied(r);
}

static store_result take_all(pg_batch *b, store_claim *claim, pg_head **chosen, size_t count)
{
    pg_span *spans = pg_need(b->link, arena_array(&b->stage.arena, 2 * count, sizeof *spans));
    claim->runs = arena_array(b->reader.arena, count, sizeof *claim->runs);
    if (!spans || !claim->runs)
        return pg_copied(&b->reader);
    for (size_t i = 0; i < count; i++) {
        spans[i] = pg_records_from(chosen[i], chosen[i]->replay_from);
        spans[count + i] = pg_unread_commands(chosen[i]);
    }
    pg_save_log(b);
    pg_stream log = pg_ask_records(b->link, spans, count);
    pg_stream inbox = pg_ask_commands(b->link, spans + count, count);
    store_result result = pg_sync(b->link) ? STORE_OK : STORE_FAILED;
    for (; claim->run_count < count && result == STORE_OK; claim->run_count++)
        result = take(b, chosen[claim->run_count], &log, &inbox, &claim->runs[claim->run_count]);
    return result;
}

store_result pg_apply_claim(pg_batch *b, store_op *op)
{
    store_claim *claim = &op->claim;
    if (!pg_is_alive(b, b->owner)) {
        pg_lease_lost(b->store, b->owner);
        pg_fail(b->link, FAULT_LASTING, "this worker's lease has expired");
        return STORE_FAILED;
    }
    if (claim->run && pg_head_check(pg_named_head(b, claim->run), false, &b->reader.problem) != STORE_OK)
        return STORE_DAMAGED;
    pg_head **chosen = pg_need(b->link, arena_array(&b->stage.arena, b->stage.heads.count, sizeof *chosen));
    size_t count = chosen ? choose(b, claim, chosen) : 0;
    /* Other workers have skipped the runs that this one locked and had no room for. */
    b->sends_hint |= !claim->run && count > 0 && count == claim->limit;
    return count > 0 ? take_all(b, claim, chosen, count) : STORE_OK;
}
