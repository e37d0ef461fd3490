/* A run's head is all that changes about it, in one small row. The indexes are a function of the heads,
 * and only head_save and head_remove change them. A head's bytes last until the end of the operation. */
#pragma once

#include "journal/rules.h"
#include "journal/runs/content/body.h"

typedef struct {
    RUN_STATE;
    uint64_t last_entry, last_milestone; /* in the log; 0 for none */
    stored_body detail;
} run_head;

/* These are false if there is no such run, and on error. */
bool head_find(txn *t, slice id, run_head *head);
bool head_find_number(txn *t, slice id, uint64_t *number);
bool head_load(txn *t, uint64_t number, run_head *head);

/* `before` is the head as it is stored, or NULL for a new run. */
void head_save(txn *t, const run_head *before, const run_head *head);
void head_remove(txn *t, const run_head *head);
/* For a head that cannot be read. It searches the indexes, so it is slow. */
void head_remove_damaged(txn *t, slice id, uint64_t number);
/* For a run whose id does not lead to it: finds its head among all, and removes the id if that is spelt
 * otherwise. Slow too. */
bool head_search(txn *t, slice id, run_head *head);
void head_remove_damaged_id(txn *t, uint64_t number);
/* Damages the transaction unless the run's id and every index that should lead to it do. */
void head_check_indexes(txn *t, const run_head *head);

void head_describe(txn *t, const run_head *head, run_info *info);
/* After txn_forgive: what can still be said of a run whose head, or else whose detail, is damaged. */
void head_describe_damage(txn *t, uint64_t number, const run_head *head_if_whole, run_info *info);

/* A key of TABLE_DUE is a lane, a time and a run's number. Its value lets a claim apply its filters
 * without loading the head; in a lane of KEY_OWNED_WITH_MAIL it is the run's id. */
enum { LANE_SUFFIX_BYTES = 2 * sizeof(uint64_t) };
void lane_value_split(slice value, slice *workflow, slice *root);
/* Moves `lane` on to the next lane of its kind that has runs, or had of late. Begin with a key of the kind
 * alone. */
bool lane_next(txn *t, key *lane);
/* Of the keys in TABLE_LISTS. Queued and running runs have none. */
key *status_prefix(key *k, run_status status);
