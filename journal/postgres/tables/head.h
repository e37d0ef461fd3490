/* A run's head is its row in `runs`. What statements search by has a column; the rest is packed in `state`,
 * whose checksum covers the columns too. A head's bytes are those of the result that it came from. */
#pragma once

#include "journal/postgres/link/columns.h"
#include "journal/postgres/tables/codec.h"
#include "journal/rules.h"

#define HEAD_COLUMNS \
    "number, owner, taken_from, due_ms, status, mail, id, workflow, name, parent, root, state, detail, ctid"
enum { HEAD_COLUMN_COUNT = 14 };
/* A run is found by its number through the index of statuses. */
#define ALL_STATUSES "'{0,1,2,3,4,5,6,7,8}'"
_Static_assert(RUN_STATUS_COUNT == 9, "ALL_STATUSES lists them");

typedef struct {
    RUN_STATE;
    uint64_t taken_from; /* the dead owner that its last crash was counted for, until it makes progress */
    slice detail;

    bool is_damaged;         /* then only its names and number are given, and may be wrong */
    bool is_set_aside;       /* damaged, and a claim has said so */
    bool has_damaged_detail; /* which is then empty */
    slice place;             /* its ctid; empty if it is not stored */
    bool exists, changed, has_new_detail;
} pg_head;

pg_head pg_head_of(const pg_rows *rows, int row);
/* STORE_OK, or STORE_DAMAGED with the problem. */
store_result pg_head_check(const pg_head *head, bool with_detail, problem *p);
/* With `damage`, it shows as quarantined. */
run_info pg_head_describe(const pg_head *head, bool owned, const char *damage, arena *a);

pg_table pg_new_heads(pg_link *link);
pg_table pg_changed_heads(pg_link *link);
void pg_head_insert(pg_table *new_heads, const pg_head *head);
void pg_head_update(pg_table *changed_heads, const pg_head *head);
/* Takes a damaged head out of the way of claims, and leaves it damaged. */
void pg_head_set_aside(pg_link *link, const pg_head *head);
