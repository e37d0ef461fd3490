/* A batch is one transaction, done in stages, of which there is usually one. A stage locks and loads all that
 * its operations name in one round trip, applies them in memory, and queues a few statements that write the
 * difference. Those go out with the next stage's load, or with COMMIT.
 *
 * Locks are taken in one order (runs, rows, blobs, each by key), and a claim skips what is locked, so only
 * batches with several stages, or that create the same things, can deadlock. They are tried again. */
#pragma once

#include "journal/postgres/handle/handle.h"
#include "journal/postgres/tables/log.h"
#include "journal/postgres/tables/row.h"

typedef struct {
    digest id;
    bool is_stored, exists;
    bool is_kept;            /* by a run, so that no change to a row can free it */
    const store_blob *given; /* with its body */
} pg_blob;

typedef struct {
    uint64_t run;
    digest blob;
} pg_keep;

typedef struct {
    store_op *op;
    const pg_head *head;
} pg_mail_wish;

/* What a stage has yet to write or to read. */
typedef enum {
    TO_APPEND,  /* pg_span */
    TO_POST,    /* pg_span */
    TO_CONSUME, /* pg_span */
    TO_KEEP,    /* pg_keep */
    TO_RELEASE, /* digest */
    TO_LIST,    /* pg_span: the inbox for a commit's results */
    TO_TELL,    /* pg_mail_wish: that commit */
    TO_UNDO,
    QUEUE_COUNT
} pg_queue;

typedef struct {
    arena arena;
    map heads, rows, blobs; /* of pg_head, pg_row and pg_blob, for all that the operations name */
    buf queues[QUEUE_COUNT];
    size_t appended, posted; /* spans that have been sent */
    const pg_rows *numbers;  /* for new runs */
    int numbers_used;
    const pg_rows *living; /* owners; NULL unless an operation needs them */
    const pg_rows *wakes;  /* for the claim: the first timer, and the first that is yet to come */
} pg_stage;

typedef struct {
    pg_store *store;
    pg_link *link;
    uint64_t owner;
    int64_t now_ms;
    const pg_rows *facts;    /* the store's format and seal, and the database's time */
    uint64_t highest_number; /* that a run may have; only for restoring */
    store_reader reader;     /* of the operation in hand */
    bool failed_on_row;      /* likewise */
    bool changed, sends_hint;
    bool is_spoilt; /* an operation failed after it had taken effect, so the rest must be done without it */
    pg_stage stage;
} pg_batch;

enum { FACT_FORMAT, FACT_SEAL, FACT_TIME_S };

/* batch.c */
void pg_batch_begin(pg_batch *b, bool is_alone); /* if so, it waits out all other batches */
/* Sets the results of all but those that are STORE_FAILED or STORE_DAMAGED already. */
void pg_batch_apply(pg_batch *b, store_op *const *ops, size_t count);
bool pg_is_left_out(const store_op *op);
slice pg_seal_of(const pg_batch *b);

/* stage.c: what a stage holds, and taking changes back. */
typedef struct {
    size_t lengths[QUEUE_COUNT];
    bool changed, sends_hint;
} pg_mark;

pg_mark pg_mark_now(const pg_batch *b);
void pg_undo(pg_batch *b, const pg_mark *mark);
void pg_will_change(pg_batch *b, void *item, size_t size);
void pg_enqueue(pg_batch *b, pg_queue queue, const void *item, size_t size);
void pg_change_head(pg_batch *b, pg_head *head);
bool pg_is_alive(const pg_batch *b, uint64_t owner);
pg_head *pg_named_head(pg_batch *b, const char *id);
void pg_stage_free(pg_batch *b);

/* load.c */
bool pg_load(pg_batch *b, store_op *const *ops, size_t count);
void pg_adopt_heads(pg_batch *b, const pg_rows *rows);
/* Whether the operation counts on a blob that this stage may have freed. */
bool pg_needs_fresh_blobs(pg_batch *b, const store_op *op);

/* save.c */
void pg_save_log(pg_batch *b); /* so that records and commands can be read back */
void pg_save(pg_batch *b);

/* changes.c: the parts of operations. */
store_result pg_add_blobs(pg_batch *b, const pg_head *keeper, const store_blob *blobs, size_t count);
void pg_append(pg_batch *b, pg_head *head, const store_record *records, size_t count,
               const digest *chain); /* which may be NULL */
void pg_post(pg_batch *b, pg_head *head, inbox_entry command);
store_result pg_deliver(pg_batch *b, const store_command *command);
store_result pg_deliver_what_is_taken(pg_batch *b, const store_command *commands, size_t count);
store_result pg_change_rows(pg_batch *b, const row_change *changes, size_t count);

/* Operations. Whatever one that is not STORE_OK has changed is undone by its caller. */
store_result pg_apply_submit(pg_batch *b, store_op *op);
store_result pg_apply_commit(pg_batch *b, store_op *op);
store_result pg_apply_claim(pg_batch *b, store_op *op);
store_result pg_apply_purge(pg_batch *b, store_op *op);
store_result pg_apply_family_purge(pg_batch *b, store_op *op);
store_result pg_apply_discard(pg_batch *b, store_op *op);
store_result pg_apply_restore(pg_batch *b, store_op *op);
store_result pg_tell_conflict(pg_batch *b, store_op *op); /* after the undoing */
void pg_tell_inboxes(pg_batch *b);
store_submission pg_submission_of(const store_op *op); /* its commands and changes, whatever its type */
bool pg_number_is_taken(pg_batch *b, uint64_t number, slice unless_by);

/* due.c */
enum { PG_DUE_QUERIES = 3 };
void pg_ask_due(pg_batch *b, const store_claim *claim, const pg_rows *found[PG_DUE_QUERIES]);

/* pardon.c: a stage of its own. */
void pg_pardon(pg_batch *b, const uint64_t formers[PG_MOST_FORMERS]);
