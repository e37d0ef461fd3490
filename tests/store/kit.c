#include "tests/store/kit.h"

#include "journal/kv/lmdb/environment.h"
#include "tests/store/cluster.h"

#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MOST_HANDLES = 16, SKIPPED = 77, PATIENCE_MS = 120000 };

typedef struct {
    const char *name;
    const char *(*new_location)(void);
    const char *(*why_missing)(void); /* may be NULL */
} backend;

fixture fx;
static const backend *current;
static store *handles[MOST_HANDLES];
static int from_child[2];

static const char *in_memory(void)
{
    return "memory:";
}

static const char *in_folder(void)
{
    fx.on_disk = true;
    return path_in(&fx.arena, fx.scratch, "store");
}

static const char *in_postgres(void)
{
    fx.schema = strrchr(fx.location = cluster_new_store(&fx.arena), '=') + 1;
    return fx.location;
}

static const char *why_no_postgres(void)
{
#ifdef PAWL_POSTGRES
    return cluster_url() ? NULL : "PostgreSQL is not installed";
#else
    return "this build is without PostgreSQL";
#endif
}

static const backend BACKENDS[] = {
    {"LMDB", in_folder}, {"memory", in_memory}, {"PostgreSQL", in_postgres, why_no_postgres}};

static int run_on(const backend *one, const struct CMUnitTest *tests, size_t count)
{
    current = one;
    const char *why_missing = one->why_missing ? one->why_missing() : NULL;
    print_message("Back end: %s%s%s\n", one->name, why_missing ? " is skipped: " : "",
                  why_missing ? why_missing : "");
    return !why_missing && _cmocka_run_group_tests(one->name, tests, count, NULL, NULL) != 0;
}

int run_on_every_backend(const struct CMUnitTest *tests, size_t count)
{
    int failed = 0;
    for (size_t i = 0; i < COUNT_OF(BACKENDS); i++)
        failed |= run_on(&BACKENDS[i], tests, count);
    return failed;
}

int run_on_tables(const struct CMUnitTest *tests, size_t count)
{
    return run_on(&BACKENDS[0], tests, count) | run_on(&BACKENDS[1], tests, count);
}

int run_on_disk(const struct CMUnitTest *tests, size_t count)
{
    return run_on(&BACKENDS[0], tests, count);
}

int run_on_postgres(const struct CMUnitTest *tests, size_t count)
{
    int failed = run_on(&BACKENDS[2], tests, count);
    return why_no_postgres() ? SKIPPED : failed;
}

const char *sql(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    const char *statements = arena_vprintf(&fx.arena, format, args);
    va_end(args);
    return cluster_order(&fx.arena, "sql SET search_path = %s; %s", fx.schema, statements);
}

int kit_begin(void **state)
{
    (void)state;
    fx = (fixture){.now_ms = 1000, .reader.arena = &fx.arena};
    fx.scratch = make_scratch_folder(&fx.arena);
    fx.location = current->new_location();
    fx.store = open_store(fx.location, &(store_options){.create = true});
    return pipe(from_child);
}

int kit_end(void **state)
{
    (void)state;
    for (size_t i = 0; i < MOST_HANDLES; i++)
        close_store(handles[i]);
    close(from_child[0]);
    close(from_child[1]);
    remove_tree(fx.scratch);
    arena_free(&fx.arena);
    return 0;
}

static store *track(store *s, const problem *p)
{
    if (!s)
        fail_msg("%s", p->message);
    size_t i = 0;
    while (handles[i])
        INVARIANT(++i < MOST_HANDLES);
    return handles[i] = s;
}

store *open_store(const char *location, const store_options *options)
{
    problem p;
    return track(store_open(location, options, &p), &p);
}

store *another_owner(void)
{
    problem p;
    return track(store_open_again(fx.store, &p), &p);
}

void close_store(store *s)
{
    for (size_t i = 0; i < MOST_HANDLES; i++)
        if (handles[i] == s)
            handles[i] = NULL;
    if (fx.store == s)
        fx.store = NULL;
    store_close(s);
}

store *become(store *s)
{
    store *before = fx.store;
    fx.store = s;
    return before;
}

void reopen(void)
{
    close_store(fx.store);
    fx.store = open_store(fx.location, NULL);
}

const char *store_file(const char *name)
{
    return path_in(&fx.arena, fx.location, name);
}

void assert_nothing_is_stored(void)
{
    assert_string_equal(list_ids((run_filter){0}), "");
    if (fx.schema)
        assert_string_equal(
            sql("SELECT 1 FROM runs UNION SELECT 2 FROM entries UNION SELECT 3 FROM inbox UNION "
                "SELECT 4 FROM shared_rows UNION SELECT 5 FROM blobs UNION SELECT 6 FROM keeps"),
            "");
    if (!fx.on_disk)
        return;
    MDB_txn *txn = NULL;
    environment *e = environment_open(fx.location, &(store_options){0}, NULL);
    assert_int_equal(mdb_txn_begin(e->lmdb, NULL, MDB_RDONLY, &txn), 0);
    for (int table = 0; table < TABLE_COUNT; table++) {
        MDB_stat sizes;
        assert_int_equal(mdb_stat(txn, e->tables[table], &sizes), 0);
        /* The names of the other tables, the identity and the counters stay. */
        assert_int_equal(sizes.ms_entries, table == TABLE_HOT ? TABLE_COUNT + 1 : 0);
    }
    mdb_txn_abort(txn);
    environment_release(e);
}

static void *keep(const void *data, size_t len)
{
    void *copy = arena_copy(&fx.arena, data, len);
    INVARIANT(copy);
    return copy;
}

const char *text(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    const char *made = arena_vprintf(&fx.arena, format, args);
    va_end(args);
    INVARIANT(made);
    return made;
}

slice body(const char *string)
{
    return body_of_string(&fx.arena, slice_of(string));
}

slice long_body(uint64_t seed, size_t len)
{
    return random_body(&fx.arena, seed, len);
}

store_record *record(slice bytes)
{
    return keep(&(store_record){7, fx.now_ms, bytes}, sizeof(store_record));
}

store_blob blob(const store_blob *parent, slice bytes)
{
    store_blob made = {.body = bytes};
    if (parent)
        made.parent = parent->id;
    made.id = store_blob_id(&made.parent, bytes);
    return made;
}

static store_op *keep_op(store_op op)
{
    op.arena = &fx.arena;
    return keep(&op, sizeof op);
}

store_op *submit_op(const store_command *commands, size_t count)
{
    return keep_op((store_op){OP_SUBMIT, .submit = {keep(commands, count * sizeof *commands), count}});
}

store_op *start_op(const char *id, const char *workflow, const char *parent)
{
    return submit_op(&(store_command){COMMAND_START, id, .workflow = workflow, .parent = parent}, 1);
}

store_op *rows_op(const row_change *changes, size_t count)
{
    return keep_op((store_op){OP_SUBMIT, .submit = {NULL, 0, keep(changes, count * sizeof *changes), count}});
}

store_op *claim_op(store_claim claim)
{
    return keep_op((store_op){OP_CLAIM, .claim = claim});
}

store_op *commit_op(const char *id, run_status status)
{
    run_info run = info(id);
    store_commit commit = {id, run.epoch, run.position, .inbox_read = run.inbox_read, .status = status};
    return keep_op((store_op){OP_COMMIT, .commit = commit});
}

store_op *append_op(const char *id, slice bytes)
{
    store_op *op = commit_op(id, RUN_RUNNING);
    op->commit.records = record(bytes);
    op->commit.record_count = 1;
    return op;
}

store_op *purge_op(const char *id)
{
    return keep_op((store_op){OP_PURGE, .purge = id});
}

store_result apply(store_op *op)
{
    fx.last = op;
    store_write(fx.store, &op, 1, fx.now_ms);
    return op->result;
}

const char *outcome_of(store_op *op)
{
    return apply(op) == STORE_OK ? "ok" : text("result %d: %s", op->result, op->why ? op->why : "");
}

const char *part_of_line(const char *message, const char *part)
{
    if (!message)
        return "(no message)";
    return strstr(message, part) && !strchr(message, '\n') ? part : message;
}

void start(const char *id)
{
    assert_applied(start_op(id, "flow", NULL));
}

claimed_run *take(const char *id)
{
    assert_applied(claim_op((store_claim){.run = id, .limit = 1}));
    assert_int_equal(fx.last->claim.run_count, 1);
    return fx.last->claim.runs;
}

void start_and_take(const char *id)
{
    start(id);
    take(id);
}

void append(const char *id, slice bytes)
{
    assert_applied(append_op(id, bytes));
}

void leave(const char *id, run_status status, int64_t wake_ms)
{
    store_op *op = commit_op(id, status);
    op->commit.wake_ms = wake_ms;
    assert_applied(op);
}

void make_run(const char *id, const char *workflow, const char *parent, run_status status, int64_t wake_ms)
{
    assert_applied(start_op(id, workflow, parent));
    if (status == RUN_QUEUED)
        return;
    take(id);
    leave(id, status, wake_ms);
}

store_result send_message(const char *id, slice bytes)
{
    return apply(submit_op(&(store_command){COMMAND_MESSAGE, id, bytes}, 1));
}

store_result send_cancel(const char *id)
{
    return apply(submit_op(&(store_command){COMMAND_CANCEL, id, body("enough")}, 1));
}

store_result change(row_change one)
{
    return apply(rows_op(&one, 1));
}

static const char *join(const char *names, const char *next)
{
    return *names ? text("%s %s", names, next) : next;
}

const char *claim_ids(store_claim claim)
{
    const char *ids = "";
    assert_applied(claim_op(claim));
    for (size_t i = 0; i < fx.last->claim.run_count; i++)
        ids = join(ids, fx.last->claim.runs[i].info.id);
    return ids;
}

run_info info(const char *id)
{
    run_info run;
    assert_ok(store_get_run(fx.store, &fx.reader, id, &run));
    return run;
}

store_result find_run(const char *id)
{
    run_info run;
    return store_get_run(fx.store, &fx.reader, id, &run);
}

store_record *read_all(const char *id, size_t expected_count)
{
    store_record *records = NULL;
    size_t count = 0;
    assert_ok(store_read(fx.store, &fx.reader, id, 1, 0, &records, &count));
    assert_int_equal(count, expected_count);
    return records;
}

store_result try_read(const char *id)
{
    store_record *records = NULL;
    size_t count = 0;
    store_result result = store_read(fx.store, &fx.reader, id, 1, 0, &records, &count);
    assert_true(result == STORE_OK || count == 0);
    return result;
}

const char *list_ids(run_filter filter)
{
    run_info *runs = NULL;
    size_t count = 0;
    const char *ids = "";
    assert_ok(store_list_runs(fx.store, &fx.reader, &filter, &runs, &count));
    for (size_t i = 0; i < count; i++)
        ids = join(ids, runs[i].id);
    return ids;
}

const char *ids_with_mail(void)
{
    const char **runs = NULL;
    size_t count = 0;
    const char *ids = "";
    assert_ok(store_renew(fx.store, &fx.reader, &runs, &count));
    for (size_t i = 0; i < count; i++)
        ids = join(ids, runs[i]);
    return ids;
}

store_row row(const char *key)
{
    store_row found;
    store_result result = store_get_row(fx.store, &fx.reader, key, &found);
    assert_int_equal(result, found.version ? STORE_OK : STORE_NOT_FOUND);
    return found;
}

store_result try_blobs(const store_blob *head)
{
    store_blob *chain = NULL;
    size_t count = 0;
    store_result result = store_read_blobs(fx.store, &fx.reader, &head->id, &chain, &count);
    assert_true(result == STORE_OK ? count > 0 && slice_equal(chain[count - 1].body, head->body)
                                   : count == 0);
    return result;
}

static void note_damage(const store_place *place, const char *why, void *data)
{
    const char **places = data;
    const char *named = text("%s:%s", place->kind, place->name);
    assert_true(*why);
    if (!strstr(*places, named))
        *places = text("%s%s%s", *places, **places ? " " : "", named);
}

const char *verify(store_check *check)
{
    const char *places = "";
    check->found = note_damage;
    check->data = (void *)&places;
    assert_ok(store_verify(fx.store, check, &fx.reader.problem));
    check->data = NULL;
    return places;
}

bool hint_is_pending(store *s)
{
    return poll(&(struct pollfd){store_hint_fd(s), POLLIN}, 1, 0) == 1;
}

bool hint_comes(store *s)
{
    return poll(&(struct pollfd){store_hint_fd(s), POLLIN}, 1, fx.schema ? PATIENCE_MS : 0) == 1;
}

pid_t spawn(void (*function)(void))
{
    pid_t child = fork();
    assert_true(child >= 0);
    if (child > 0)
        return child;
    const int faults[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL}; /* cmocka would go on to the next test */
    for (size_t i = 0; i < COUNT_OF(faults); i++)
        (void)signal(faults[i], SIG_DFL);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    setenv("CMOCKA_TEST_ABORT", "1", 1);
    fx.store = NULL;
    function();
    _exit(0);
}

int wait_for(pid_t child)
{
    int status = 0;
    assert_int_equal(waitpid(child, &status, 0), child);
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

void kill_child(pid_t child)
{
    kill(child, SIGKILL);
    assert_int_equal(wait_for(child), 128 + SIGKILL);
}

void tell_parent(uint64_t number)
{
    assert_int_equal(write(from_child[1], &number, sizeof number), sizeof number);
}

uint64_t hear_child(void)
{
    uint64_t number = 0;
    assert_int_equal(poll(&(struct pollfd){from_child[0], POLLIN}, 1, PATIENCE_MS), 1);
    assert_int_equal(read(from_child[0], &number, sizeof number), sizeof number);
    return number;
}
