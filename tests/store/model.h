/* The rules of store.h once more, as plainly as they can be written, for a small world of named things.
 * It shares no code with the store but the two hash functions. */
#pragma once

#include "journal/store.h"

enum { RUNS = 12, WORKFLOWS = 3, OWNERS = 3, ROWS = 5, BLOBS = 10, MOST_MAIL = 64, NONE = -1 };

/* Runs, workflows and rows are named by one letter from 'a' on. Bodies are borrowed. */
typedef struct {
    bool exists, cancelled;
    int workflow, parent, root;
    int owner;      /* NONE if it is not running, or its owner is dead */
    uint64_t order; /* of its start */
    run_status status;
    uint32_t crashes;
    uint64_t epoch, position, replay_from, inbox_read;
    int64_t wake_ms;
    digest chain;
    slice detail;
    slice unread[MOST_MAIL];
    size_t unread_count;
    unsigned blobs; /* a bit for each that it keeps */
} model_run;

typedef struct {
    uint64_t version;
    int64_t count;
    slice body;
    int pin, purge_with; /* if it exists */
} model_row;

typedef struct {
    model_run runs[RUNS];
    model_row rows[ROWS];
    uint64_t starts;
    const store_blob *blobs; /* all that there can be; each comes after its parent */
} model;

const char *name_of(int index);
int index_of(const char *name); /* NONE for NULL */
bool has_ended(const model_run *run);
unsigned live_blobs(const model *m);

store_result model_submit(model *m, const store_submission *submission);
store_result model_commit(model *m, int owner, const store_commit *commit);
store_result model_purge(model *m, int run);
bool model_matches(const model *m, int run, const store_claim *claim);
bool model_is_due(const model *m, int run, const store_claim *claim, int64_t now_ms);
void model_take(model *m, int run, int owner);
