/* Finds the runs that a claim may take, without writing. Its cost follows the claim's limit and filters,
 * and not the number of runs that have ended, are parked, or belong to other workflows and families. */
#pragma once

#include "journal/name_set.h"
#include "journal/runs/tables/head.h"

typedef struct {
    uint64_t number;
    slice found_by; /* its key in TABLE_DUE, if it was found there */
} candidate;

typedef struct {
    txn *txn;
    const store_claim *claim;
    name_set workflows, roots;
    buf candidates;
} due_search;

due_search due_begin(txn *t, const store_claim *claim);
void due_end(due_search *s);

/* Candidates, oldest first; the search owns them. There may be more than the limit. */
const candidate *due_find(due_search *s, size_t *count);
bool due_matches(due_search *s, slice workflow, slice root);
bool due_now(const due_search *s, const run_head *head);
/* As store_claim's next_wake_ms, counting only times from `from_ms` on. */
int64_t due_next_wake(due_search *s, int64_t from_ms);
