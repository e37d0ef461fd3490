/* A queued run, or one with a timer, is in two lanes of TABLE_DUE: its workflow's and its root's. With few
 * roots in the filter, their lanes are read. With many, the workflows' lanes are cheaper, as they are
 * mostly empty; if those turn out to be crowded with other families, the search goes back to the roots. */
#include "journal/runs/tables/due.h"

#include "journal/base/limits.h"
#include "journal/runs/tables/lists.h"
#include "journal/runs/txn/keys.h"

#include <stdlib.h>
#include <string.h>

enum { FEW_ROOTS = 32 };

typedef struct {
    int64_t from_ms, until_ms;
    size_t limit;       /* of candidates from each lane */
    size_t misses_left; /* runs that do not match, before the walk gives up */
    bool any_root;
    bool only_times; /* collects no candidates */
    bool gave_up;
    int64_t earliest_ms; /* of the runs that matched; 0 for none */
} lane_walk;

static bool contains(txn *t, name_set *set, slice name)
{
    bool found = name_set_has(set, name);
    return set->failed ? txn_need(t, NULL) != NULL : found;
}

due_search due_begin(txn *t, const store_claim *claim)
{
    return (due_search){
        t, claim, {claim->workflows, claim->workflow_count}, {claim->roots, claim->root_count}};
}

void due_end(due_search *s)
{
    name_set_free(&s->workflows);
    name_set_free(&s->roots);
    buf_free(&s->candidates);
}

bool due_matches(due_search *s, slice workflow, slice root)
{
    return contains(s->txn, &s->workflows, workflow) && contains(s->txn, &s->roots, root);
}

bool due_now(const due_search *s, const run_head *head)
{
    if (head->status == RUN_RUNNING)
        return !txn_owner_is_alive(s->txn, head->owner);
    return state_is_due(&head->state, s->claim, s->txn->now_ms);
}

static void add_candidate(due_search *s, uint64_t number, slice found_by)
{
    candidate found = {number, found_by.len ? txn_copy(s->txn, &s->txn->scratch, found_by) : found_by};
    if (!buf_add(&s->candidates, &found, sizeof found))
        txn_need(s->txn, NULL);
}

static bool entry_matches(due_search *s, const scan *at, bool any_root)
{
    txn *t = s->txn;
    slice value;
    run_head head;
    if (scan_value(t, at, &value)) {
        lane_value_split(value, &head.workflow, &head.root);
    } else if (!txn_forgive(t) || !head_load(t, key_number(at->at.key, 0), &head)) {
        txn_forgive(t);
        return true; /* so that the claim reports it, and takes it out of the lane */
    }
    return contains(t, &s->workflows, head.workflow) && (any_root || contains(t, &s->roots, head.root));
}

static void walk_lane(due_search *s, const key *lane, lane_walk *walk)
{
    key from;
    key_add_number(key_add(key_begin(&from, 0), key_slice(lane)), (uint64_t)walk->from_ms);
    scan entries = {.table = TABLE_DUE, .prefix = key_slice(lane), .from = key_slice(&from)};
    for (size_t found = 0; found < walk->limit && !walk->gave_up && scan_next(s->txn, &entries);) {
        int64_t time_ms = (int64_t)key_number(entries.at.key, 1);
        if (time_ms > walk->until_ms)
            return;
        if (!entry_matches(s, &entries, walk->any_root)) {
            walk->gave_up = walk->misses_left-- == 0;
            continue;
        }
        found++;
        if (walk->earliest_ms == 0 || time_ms < walk->earliest_ms)
            walk->earliest_ms = time_ms;
        if (!walk->only_times)
            add_candidate(s, key_number(entries.at.key, 0), entries.at.key);
    }
}

static void walk_workflow_lanes(due_search *s, char kind, lane_walk *walk)
{
    key lane;
    for (key_begin(&lane, kind); !walk->gave_up && lane_next(s->txn, &lane);) {
        slice workflow = {lane.bytes + 1, strnlen(lane.bytes + 1, lane.len - 1)};
        if (contains(s->txn, &s->workflows, workflow))
            walk_lane(s, &lane, walk);
    }
}

static void walk_root_lanes(due_search *s, char kind, lane_walk *walk)
{
    key lane;
    if (!lane_next(s->txn, key_begin(&lane, kind)))
        return;
    walk->any_root = true;
    walk->gave_up = false;
    walk->misses_left = SIZE_MAX;
    for (size_t i = 0; i < s->roots.count; i++) {
        slice root = slice_of(s->roots.names[i]);
        if (root.len <= LIMIT_ID_BYTES)
            walk_lane(s, key_add_name(key_begin(&lane, kind), root), walk);
    }
}

static bool has_few_roots(const due_search *s)
{
    return s->roots.names && s->roots.count <= FEW_ROOTS;
}

static size_t misses_allowed(const due_search *s)
{
    return s->roots.names ? s->roots.count : SIZE_MAX;
}

static void find_in_lanes(due_search *s, char by_workflow, char by_root, int64_t until_ms)
{
    lane_walk walk = {.until_ms = until_ms, .limit = s->claim->limit, .misses_left = misses_allowed(s)};
    if (!has_few_roots(s))
        walk_workflow_lanes(s, by_workflow, &walk);
    if (has_few_roots(s) || walk.gave_up)
        walk_root_lanes(s, by_root, &walk);
}

static void find_abandoned(due_search *s)
{
    key lane;
    lane_walk walk = {.limit = s->claim->limit, .misses_left = SIZE_MAX};
    for (key_begin(&lane, KEY_OWNED); lane_next(s->txn, &lane);)
        if (!txn_owner_is_alive(s->txn, key_number(key_slice(&lane), 0)))
            walk_lane(s, &lane, &walk);
}

static bool add_if_status_matches(due_search *s, uint64_t number)
{
    run_head head;
    bool matches = head_load(s->txn, number, &head) && (RUN_BIT(head.status) & s->claim->also_statuses) &&
                   due_matches(s, head.workflow, head.root);
    txn_forgive(s->txn);
    if (matches)
        add_candidate(s, number, (slice){0});
    return matches;
}

/* False if it gave up. */
static bool find_with_status(due_search *s, run_status status)
{
    key prefix;
    scan runs = {.table = TABLE_LISTS, .prefix = key_slice(status_prefix(&prefix, status))};
    size_t misses_left = misses_allowed(s);
    for (size_t found = 0; found < s->claim->limit && scan_next(s->txn, &runs);) {
        if (add_if_status_matches(s, key_number(runs.at.key, 0)))
            found++;
        else if (misses_left-- == 0)
            return false;
    }
    return true;
}

static void find_other_statuses(due_search *s)
{
    bool complete = true;
    for (int status = 0; status < RUN_STATUS_COUNT && complete; status++)
        if (s->claim->also_statuses & RUN_BIT(status))
            complete = find_with_status(s, (run_status)status);
    if (complete)
        return;
    buf numbers = {0};
    for (size_t i = 0; i < s->roots.count; i++)
        lists_add_family(s->txn, &(run_filter){.root = s->roots.names[i]}, &numbers);
    for (size_t i = 0; i < BUF_COUNT(&numbers, uint64_t); i++)
        add_if_status_matches(s, BUF_ITEMS(&numbers, uint64_t)[i]);
    buf_free(&numbers);
}

static int by_number(const void *a, const void *b)
{
    uint64_t left = ((const candidate *)a)->number;
    uint64_t right = ((const candidate *)b)->number;
    return (left > right) - (left < right);
}

const candidate *due_find(due_search *s, size_t *count)
{
    find_abandoned(s);
    find_in_lanes(s, KEY_QUEUED_BY_WORKFLOW, KEY_QUEUED_BY_ROOT, 0);
    find_in_lanes(s, KEY_TIMER_BY_WORKFLOW, KEY_TIMER_BY_ROOT, s->txn->now_ms);
    find_other_statuses(s);
    *count = BUF_COUNT(&s->candidates, candidate);
    if (*count > 1)
        qsort(s->candidates.data, *count, sizeof(candidate), by_number);
    return BUF_ITEMS(&s->candidates, candidate);
}

/* With many roots the answer may be another family's timer: to wake early is cheaper than to be exact. */
int64_t due_next_wake(due_search *s, int64_t from_ms)
{
    lane_walk walk = {from_ms, INT64_MAX, 1, SIZE_MAX, .any_root = true, .only_times = true};
    if (has_few_roots(s))
        walk_root_lanes(s, KEY_TIMER_BY_ROOT, &walk);
    else
        walk_workflow_lanes(s, KEY_TIMER_BY_WORKFLOW, &walk);
    return walk.earliest_ms;
}
