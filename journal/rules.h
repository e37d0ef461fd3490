/* The store's rules: what each operation does to a run or a shared row, wherever they are kept. A back end
 * loads, asks here, and saves. Nothing here reads or writes. */
#pragma once

#include "journal/store.h"

#define RUN_STATE_MEMBERS \
    slice id, workflow, name, parent, root; /* parent is empty for a root */ \
    uint64_t number; \
    run_status status; \
    bool cancel_requested; \
    uint32_t crashes; \
    uint64_t owner; /* 0 unless it is running */ \
    uint64_t epoch, position, replay_from; \
    uint64_t inbox_read, inbox_written; \
    int64_t created_ms, updated_ms, wake_ms; \
    digest chain;

/* It borrows its names. */
typedef struct {
    RUN_STATE_MEMBERS
} run_state;

/* Begins a back end's head, which then has these members both as its own and as `state`. */
#define RUN_STATE \
    union { \
        run_state state; \
        struct { \
            RUN_STATE_MEMBERS \
        }; \
    }

static inline bool state_has_ended(const run_state *s)
{
    return (RUN_BIT(s->status) & RUN_ENDED) != 0;
}

static inline bool state_has_mail(const run_state *s)
{
    return s->inbox_written > s->inbox_read;
}

/* These two give a run that has no records yet. `nobody` is an owner that has never lived. */
run_state state_of_start(const store_command *command, slice root, uint64_t number, int64_t now_ms);
run_state state_of_copy(const run_info *info, uint64_t nobody);

/* `owner` counts only if the run is to be running, and `wake_ms` only if it is to be parked. */
void state_set_status(run_state *s, run_status status, uint64_t owner, int64_t wake_ms, int64_t now_ms);
/* For a run that is not running. One that is, is due once its owner has died. */
bool state_is_due(const run_state *s, const store_claim *claim, int64_t now_ms);
void state_claim(run_state *s, uint64_t owner, int64_t now_ms);

/* STORE_OK, STORE_FENCED, or STORE_FAILED with the problem. */
store_result state_check_commit(const run_state *s, const store_commit *commit, uint64_t owner, problem *p);
bool state_is_changed_by(const run_state *s, const store_commit *commit);
/* Once the commit's records are appended and its commands consumed. */
void state_commit(run_state *s, const store_commit *commit, int64_t now_ms);

/* Whether a run takes a command that is not a start: STORE_OK, STORE_ENDED or STORE_CANCELLED. */
store_result command_verdict(const store_command *command, bool has_ended, bool cancel_requested);
/* Once the command is in its inbox. */
void state_receive(run_state *s, const store_command *command, int64_t now_ms);

/* All but `owned`, the detail and damage. False if out of memory, and then some names are "". */
bool state_describe(const run_state *s, arena *a, run_info *info);

typedef struct {
    store_result result; /* STORE_OK or STORE_CONFLICT */
    bool changes;        /* if so, the row gets these, and the back end sees to its body and pin */
    uint64_t version;
    int64_t count;
} row_outcome;

/* `exists` goes with a version of 0 only for a damaged row. */
row_outcome row_outcome_of(const row_change *change, bool exists, uint64_t version, int64_t count);
