/* The store keeps runs. This is all that the rest of Pawl knows of it; each back end implements it and
 * passes tests/store. A store may be used from any thread, and many processes may share one.
 *
 *  1. A write that is reported done is synced, and an operation takes effect whole or not at all.
 *  2. A run has one owner. Every claim raises its epoch, and a commit with an older epoch is refused.
 *  3. Records are numbered from 1 without gaps, never change, and are chained by hash within their run.
 *  4. No command is lost: a run that has unread commands is `queued` or `running`, or has ended.
 *  5. A batch in which nothing takes effect writes nothing to disk.
 *  6. Bytes that fail their checksum are reported as damage and never returned.
 *  7. An owner can know that it has lost its runs before another can claim them: see store_standing.
 *
 * Every `body` and `detail` is empty or one flat msgpack array (no arrays or maps inside it). A back end
 * may keep a long string in it once, by hash, however many bodies hold it; it reads back byte for byte.
 *
 * Inputs are borrowed for the call. Results are allocated in the arena that the caller passes.
 * Times are milliseconds since 1970, UTC. */
#pragma once

#include "journal/base/arena.h"
#include "journal/base/hash.h"
#include "journal/base/problem.h"

typedef struct store store;

/* These numbers are stored. */
typedef enum {
    RUN_QUEUED = 0,
    RUN_RUNNING = 1,
    RUN_WAITING = 2,
    RUN_IN_DOUBT = 3,
    RUN_DIVERGED = 4,
    RUN_QUARANTINED = 5,
    RUN_COMPLETED = 6,
    RUN_FAILED = 7,
    RUN_CANCELLED = 8,
    RUN_STATUS_COUNT
} run_status;

#define RUN_BIT(status) (1U << (status))
#define RUN_ENDED (RUN_BIT(RUN_COMPLETED) | RUN_BIT(RUN_FAILED) | RUN_BIT(RUN_CANCELLED))

typedef enum {
    STORE_OK,
    STORE_NOT_FOUND,
    STORE_EXISTS,    /* a run with that id was started before */
    STORE_ENDED,     /* the run has ended and takes no commands */
    STORE_CANCELLED, /* a cancel of the run was accepted before */
    STORE_CONFLICT,  /* a condition did not hold */
    STORE_FENCED,    /* the run has another owner or position */
    STORE_DAMAGED,
    STORE_FAILED /* the disk, memory or a bad argument; the problem says which */
} store_result;

typedef struct {
    uint8_t type; /* the engine's business */
    int64_t time_ms;
    slice body;
} store_record;

typedef struct {
    const char *id;
    const char *workflow;
    const char *name;   /* what lists show; the workflow unless the start gave another */
    const char *parent; /* NULL for a root */
    const char *root;   /* the top of its family; its own id for a root */
    uint64_t number;    /* rises with each start; the cursor of store_list_runs */
    run_status status;
    bool owned;            /* running, and its owner is alive */
    bool cancel_requested; /* a cancel was accepted */
    uint32_t crashes;      /* times taken from a dead owner since a commit last said `progress` */
    uint64_t epoch;
    uint64_t position;    /* of the last record */
    uint64_t replay_from; /* the first record that a claim returns */
    uint64_t inbox_read;  /* commands consumed so far */
    int64_t created_ms, updated_ms;
    int64_t wake_ms; /* when a parked run becomes claimable by itself; 0 for never */
    digest chain;    /* over all records; see store_chain */
    slice detail;    /* the engine's summary for lists */
    /* Only in lists and claims: if not NULL, why the run could not be described. It then shows as
     * quarantined, and its strings may be empty. */
    const char *damage;
    uint64_t owner; /* of a running run, as in store_owner; else 0 */
} run_info;

/* An immutable body, named by store_blob_id. It lives while a run that wrote it, a row that pins it or a
 * blob whose parent it is lives. A conversation is a chain of blobs, which a session's row pins. */
typedef struct {
    digest id;
    digest parent; /* zero for none; else stored already, or earlier in the same operation */
    slice body;    /* with data NULL: the blob is stored already, and this run keeps it too */
} store_blob;

/* These numbers are stored. */
typedef enum {
    COMMAND_START = 0,  /* creates the run, queued */
    COMMAND_CANCEL = 1, /* into the inbox; only the first is accepted */
    COMMAND_MESSAGE = 2 /* into the inbox */
} command_type;

/* What a run that comes from another store brings besides its records. */
typedef struct {
    run_status status; /* one that has ended */
    int64_t created_ms, updated_ms;
    uint64_t replay_from;
    slice detail;
} store_past;

/* A command that reaches a run with no owner makes it `queued`, unless it is quarantined. */
typedef struct { // NOLINT(clang-analyzer-optin.performance.Padding): fields are in reading order
    command_type type;
    const char *run;
    slice body;            /* CANCEL, MESSAGE */
    bool unless_cancelled; /* MESSAGE: refuse with STORE_CANCELLED after an accepted cancel */
    /* START only. A parent must exist, and gives the run its root. */
    const char *workflow, *name, *parent;
    const store_record *records;
    size_t record_count;
    const store_blob *blobs;
    size_t blob_count;
    const store_past *past; /* if not NULL, the run is created as it ended */
} store_command;

/* A row is shared between runs: a request, a budget, a session's head, a queue's count. */
typedef struct {
    const char *key;  /* "space/name"; at most 480 bytes */
    uint64_t version; /* 0 if there is no such row; 1 when created, and one more with each change */
    int64_t count;
    slice body;
    digest pin; /* a blob that the row keeps alive; zero for none */
} store_row;

typedef enum {
    ROW_PUT,    /* set count, body and pin */
    ROW_CREATE, /* as PUT if there is no row; else nothing */
    ROW_DELETE, /* nothing if there is no row */
    ROW_ADD,    /* add to count, saturating; nothing if there is no row */
    ROW_TAKE    /* subtract from count. Condition: the row exists, and its count is > 0 and >= the amount */
} row_action;

typedef enum {
    ROW_ALWAYS,
    ROW_REQUIRE_VERSION,    /* condition: the row is at `row.version` */
    ROW_SKIP_UNLESS_VERSION /* at any other version this change alone is left out */
} row_guard;

/* Changes apply in order, and each sees the ones before it. */
typedef struct {
    row_action action;
    row_guard guard;
    store_row row;
    const char *purge_with; /* when the row is created: a run whose purge deletes it; may be NULL */
} row_change;

typedef struct {
    command_type type;
    int64_t time_ms;
    slice body;
} inbox_entry;

/* A command that is refused, or a condition that fails, refuses the whole submission with its reason. */
typedef struct {
    const store_command *commands;
    size_t command_count;
    const row_change *changes;
    size_t change_count;
} store_submission;

typedef struct {
    run_info info;
    const store_record *records; /* from info.replay_from to info.position */
    size_t record_count;
    const inbox_entry *inbox; /* all that is unread; the first is number info.inbox_read + 1 */
    size_t inbox_count;
    const char *damage; /* if not NULL the records could not be read, and the run is now quarantined */
} claimed_run;

/* Makes this store handle the owner of runs that are due, oldest first, and marks them `running`.
 * Due are: queued runs, parked runs whose wake_ms has come, and running ones whose owner is dead. */
typedef struct {
    const char *const *workflows; /* only runs of these; NULL for any */
    size_t workflow_count;
    const char *const *roots; /* only members of these families; NULL for any */
    size_t root_count;
    const char *run;        /* only this run; may be NULL */
    unsigned also_statuses; /* RUN_BITs that count as due as well. Never RUN_RUNNING. */
    size_t limit;           /* 0 claims nothing */
    /* Results */
    claimed_run *runs;
    size_t run_count;
    int64_t next_wake_ms; /* no run that matches falls due by time before this; 0 if none will */
} store_claim;

/* The owner's one way to change a run. Any status but `running` gives the run up; if it has not ended
 * and has unread commands, it becomes `queued` instead (a quarantined one stays so). Commands to other
 * runs that would be refused are left out, so that sending is idempotent. */
typedef struct {
    const char *run;
    uint64_t epoch;
    uint64_t position; /* of the last record before these */
    const store_record *records;
    size_t record_count;
    const store_blob *blobs;
    size_t blob_count;
    const store_command *commands;
    size_t command_count;
    const row_change *changes;
    size_t change_count;
    uint64_t inbox_read;
    bool require_empty_inbox; /* condition: nothing is unread beyond inbox_read */
    bool progress;            /* resets `crashes` */
    run_status status;
    int64_t wake_ms;
    uint64_t replay_from; /* 0 keeps it */
    slice detail;         /* data NULL keeps it */
    const digest *chain;  /* may be NULL: the chain after these records, which spares the writer the work */
    /* Results, for STORE_OK and STORE_CONFLICT */
    run_status stored_status;
    const inbox_entry *inbox; /* all beyond `inbox_read` */
    size_t inbox_count;
} store_commit;

/* Purges all the runs of a family, or none: STORE_CONFLICT if one has not ended, or has changed since
 * `unchanged_since_ms`. The root itself may be gone already. */
typedef struct {
    const char *root;
    int64_t unchanged_since_ms;
    size_t run_count; /* result */
} store_family_purge;

/* Deletes a run that cannot be read, whatever its status, with its rows. What only its damaged parts lead
 * to stays behind. STORE_CONFLICT if it is whole, or if its owner is alive. */
typedef struct {
    const char *run;
    store_submission with; /* takes effect with it; commands that would be refused are left out */
} store_discard;

/* Copies a part of another store into this one, which must be sealed: else STORE_CONFLICT. */
typedef struct {
    /* May be NULL. A run that is missing is created just as this says, except that its position and chain
     * follow from its records, and a running one has a dead owner. A parent need not exist. Runs that start
     * later get higher numbers. STORE_EXISTS if only one of its id and number is taken. */
    const run_info *run;
    uint64_t position; /* of the last record before these; STORE_FENCED if the run is at another */
    const store_record *records;
    size_t record_count;
    const inbox_entry *inbox; /* all that is unread; only with the run's last part */
    size_t inbox_count;
    const store_blob *blobs; /* the run keeps them. With no run, only what the rows pin keeps them. */
    size_t blob_count;
    const row_change *rows; /* each a ROW_CREATE that keeps `row.version` */
    size_t row_count;
} store_restore;

typedef enum {
    OP_SUBMIT,
    OP_CLAIM,
    OP_COMMIT,
    OP_PURGE,
    OP_PURGE_FAMILY,
    OP_DISCARD,
    OP_RESTORE
} store_op_type;

typedef struct { // NOLINT(clang-analyzer-optin.performance.Padding): fields are in reading order
    store_op_type type;
    union {
        store_submission submit;
        store_claim claim;
        store_commit commit;
        /* Deletes an ended run with its records, its rows and the blobs that only it keeps.
         * STORE_CONFLICT if it has not ended. */
        const char *purge;
        store_family_purge family;
        store_discard discard;
        store_restore restore;
    };
    arena *arena; /* for its results */
    /* Results */
    store_result result;
    const char *why; /* one line for DAMAGED and FAILED; NULL if even that could not be allocated */
    store_row *rows; /* for STORE_CONFLICT: the row of each change, as it is stored */
} store_op;

/* Applies the operations in order, each seeing the ones before it, and syncs once. One that is refused
 * leaves no trace and does not affect the others. If the batch cannot be written, all are STORE_FAILED. */
void store_write(store *s, store_op *const *ops, size_t count, int64_t now_ms);

typedef struct {
    unsigned statuses;     /* RUN_BITs; 0 for any */
    const char *id_prefix; /* may be NULL. With it, the order is unspecified and `after` is ignored. */
    const char *root;      /* only this family, the root included; may be NULL */
    bool newest_first;
    uint64_t after; /* continue past the run with this number; 0 to begin */
    size_t limit;   /* 0 for all */
} run_filter;

typedef struct {
    arena *arena; /* for the result */
    problem problem;
} store_reader;

/* Each read sees one consistent state. */
store_result store_get_run(store *s, store_reader *r, const char *id, run_info *info);
store_result store_list_runs(store *s, store_reader *r, const run_filter *filter, run_info **runs,
                             size_t *count);
/* Up to `limit` records (0 for all) from position `from` on. A read of all of them checks the chain. */
store_result store_read(store *s, store_reader *r, const char *id, uint64_t from, size_t limit,
                        store_record **records, size_t *count);
/* The rows whose key starts with `prefix`, in key order; `limit` 0 for all. With STORE_DAMAGED, the rows
 * that are whole are still returned. */
store_result store_list_rows(store *s, store_reader *r, const char *prefix, size_t limit, store_row **rows,
                             size_t *count);
store_result store_get_row(store *s, store_reader *r, const char *key, store_row *row);
/* The blob `head` and all its ancestors, oldest first. */
store_result store_read_blobs(store *s, store_reader *r, const digest *head, store_blob **blobs,
                              size_t *count);
/* Every blob that the run keeps, and their ancestors: each once, and after its parent. */
store_result store_read_kept(store *s, store_reader *r, const char *id, store_blob **blobs, size_t *count);
/* The run's unread commands. */
store_result store_read_inbox(store *s, store_reader *r, const char *id, const inbox_entry **inbox,
                              size_t *count);
/* Up to `limit` rows whose key is past `after`, in key order, as store_restore takes them. */
store_result store_dump_rows(store *s, store_reader *r, const char *after, size_t limit, row_change **rows,
                             size_t *count);

/* A sealed store can be read, but every operation other than OP_RESTORE is STORE_FAILED, with the seal's text
 * as its `why`. This changes that text from `from` to `to`, where "" is no seal, and is STORE_CONFLICT if it
 * was not `from`. Once it has returned, no write that began earlier can still take effect. */
enum { STORE_SEAL_BYTES = 400 };
store_result store_set_seal(store *s, const char *from, const char *to, problem *p);
store_result store_get_seal(store *s, store_reader *r, const char **text);

typedef struct {
    char kind[8];   /* "run", "row" or "store" */
    char name[512]; /* a run's id, a row's key, or a part of the store */
} store_place;

/* A check of all that is stored. Zero it to begin. Damage may crash the process that looks at it; if this
 * is in shared memory, another process can then blame `at`, and go on past it by calling again. */
typedef struct {
    void (*found)(const store_place *place, const char *why, void *data); /* may name a place twice */
    void *data;
    uint64_t next[2]; /* the back end's business */
    store_place at;
    uint64_t work; /* rises while the check gets on; 0 in a long part that cannot loop */
    uint64_t runs, records, rows;
} store_check;

/* STORE_OK once it has looked at everything, whatever it found. It writes nothing, and stops no writer. */
store_result store_verify(store *s, store_check *check, problem *p);
/* Makes a folder that is missing or empty a synced copy of one state of the store, while others write. The
 * copy is a store. A back end that has its own tools for this may refuse. */
bool store_backup(store *s, const char *folder, problem *p);
/* Gives free space back to the system. It may refuse while the store is open, in this process too. */
bool store_compact(const char *location, uint64_t *bytes_before, uint64_t *bytes_after, problem *p);

/* Tells the store that this owner is alive, does its housekeeping, and returns the ids of the runs that it
 * owns and that have unread commands. An owner calls it after each hint, and about once a second. */
store_result store_renew(store *s, store_reader *r, const char ***runs, size_t *count);

/* In a store on another machine, an owner is alive while it has a lease. The back end renews it on a thread
 * of its own, so only a process that is frozen or cut off loses it. The handle then goes on by itself as a
 * new owner, and since it did not crash, its former runs are not counted as having crashed. No call blocks
 * past the end of the lease, and while the store is away calls are soon STORE_FAILED. */
typedef struct {
    /* Rises, by this machine's own clock and before anyone can take them over, whenever the handle may have
     * lost all its runs. No run that was claimed in an earlier term can be committed to. */
    uint64_t term;
    bool away;      /* the store could not be reached when it was last tried, so a failure may pass */
    uint64_t owner; /* what this handle is in this term, as in store_owner; 0 with no lease */
} store_standing;

store_standing store_stand(store *s); /* never blocks, and is cheap */

typedef struct {
    uint64_t id;
    const char *host;
    int64_t pid;
    int64_t since_ms, seen_ms; /* with no lease, it is seen now */
} store_owner;

/* The living owners that have made a claim, even one that found nothing, oldest first. */
store_result store_list_owners(store *s, store_reader *r, store_owner **owners, size_t *count);

/* A descriptor that becomes readable when another handle has delivered a command, given up a run or died,
 * or -1. It is a hint: it may fire for nothing or not at all. It does fire when the handle's standing
 * changes. The store owns it. */
int store_hint_fd(store *s);
void store_clear_hint(store *s);

typedef struct {
    bool create; /* make the store if the location is missing or an empty folder */
    /* Once a folder holds more than this, submissions and commits fail until runs are purged or rows
     * deleted. 0 for as much as the back end can hold. */
    uint64_t quota_bytes;
    /* The handle will only read, so a folder that cannot be written will do. Such a folder must not be in
     * use, and whoever opens it meanwhile waits until this handle is closed. */
    bool only_reads;
    bool *damaged; /* may be NULL; set if the store fails to open because it is damaged */
    bool *away;    /* likewise, because it cannot be reached, so that the same may work later */
} store_options;

/* `location` is a folder, a postgres:// URL, or "memory:" for a store that ends with its last handle. Each
 * handle is an owner of its own, which is dead once it is closed or its process is gone. */
store *store_open(const char *location, const store_options *options, problem *p);
/* Another handle, and so another owner, on the same store. */
store *store_open_again(store *s, problem *p);
void store_close(store *s);

bool store_is_folder(const char *location);
/* The location without any password, for people to see. NULL if out of memory. */
const char *store_printable(arena *a, const char *location);

digest store_blob_id(const digest *parent, slice body);
/* The chain after one more record. Before the first, it is the digest of the run's id. */
digest store_chain(const digest *before, const store_record *record);
