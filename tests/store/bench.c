/* Measures the store alone, with full sync and every index, beside raw LMDB on the same disk.
 *
 *     store_bench [FINISHED_RUNS]
 *
 * A step is two records, as the engine writes them: one commit holds result N and intent N+1. Rates are the
 * median of ROUNDS rounds, which take turns so that a busy spell of the machine touches all alike. */
#include "journal/store.h"
#include "tests/store/files.h"

#include <endian.h>
#include <inttypes.h>
#include <lmdb.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { ROUNDS = 5, AT_ONCE = 256, INTENT_BYTES = 40, RESULT_BYTES = 100, RAW_RECORD_BYTES = 192 };

typedef struct {
    const char *name;
    size_t runs, steps, at_once, result_bytes;
    bool random_ids;
    bool in_waves; /* else starts are spread out, so that every batch also starts and ends some runs */
} workload;

typedef struct {
    char id[24];
    uint64_t epoch, position;
    size_t steps_done;
} live_run;

static arena paths;
static uint64_t runs_started, seed;

static double seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static store *open_in(const char *folder)
{
    problem p;
    store *s = store_open(folder, &(store_options){.create = true}, &p);
    INVARIANT(s);
    return s;
}

static void *need(arena *a, size_t count, size_t size)
{
    void *memory = arena_array(a, count, size);
    INVARIANT(memory);
    return memory;
}

static void write_batch(store *s, arena *a, store_op *ops, size_t count)
{
    store_op **batch = need(a, count, sizeof *batch);
    for (size_t i = 0; i < count; i++) {
        ops[i].arena = a;
        batch[i] = &ops[i];
    }
    store_write(s, batch, count, 1790000000000);
    for (size_t i = 0; i < count; i++)
        INVARIANT(ops[i].result == STORE_OK);
}

static store_op start_of_run(arena *a, const workload *w)
{
    store_command *start = need(a, 1, sizeof *start);
    store_record *input = need(a, 1, sizeof *input);
    uint64_t name = w->random_ids ? next_random(&seed) : ++runs_started;
    *input = (store_record){1, 1790000000000, random_body(a, seed++, INTENT_BYTES)};
    *start = (store_command){COMMAND_START, arena_printf(a, "run-%016" PRIx64, name), .workflow = "bench",
                             .records = input, .record_count = 1};
    return (store_op){OP_SUBMIT, .submit = {start, 1}};
}

/* The first commit has only an intent; the last has the run's end in place of one. */
static store_op next_commit(arena *a, const workload *w, live_run *run, run_status end)
{
    store_record *records = need(a, 2, sizeof *records);
    size_t count = 0;
    if (run->position > 1) {
        records[count++] = (store_record){3, 1790000000000, random_body(a, seed++, w->result_bytes)};
        run->steps_done++;
    }
    records[count++] = (store_record){2, 1790000000000, random_body(a, seed++, INTENT_BYTES)};
    store_commit commit = {run->id,
                           run->epoch,
                           run->position,
                           records,
                           count,
                           .progress = true,
                           .status = run->steps_done == w->steps ? end : RUN_RUNNING};
    run->position += count;
    return (store_op){OP_COMMIT, .commit = commit};
}

/* Returns steps a second. */
static double drive(store *s, const workload *w, run_status end)
{
    live_run live[AT_ONCE];
    size_t live_count = 0;
    double began = seconds();
    for (size_t started = 0; started < w->runs || live_count > 0;) {
        arena a = {0};
        store_op *ops = need(&a, 2 * w->at_once + 1, sizeof *ops);
        size_t count = 0;
        size_t staying = 0;
        size_t starts = 0;
        for (size_t i = 0; i < live_count; i++) {
            ops[count++] = next_commit(&a, w, &live[i], end);
            staying += live[i].steps_done < w->steps;
        }
        size_t most_starts = w->in_waves ? w->at_once : w->at_once / (w->steps < 10 ? w->steps + 1 : 10) + 1;
        for (; starts < most_starts && staying + starts < w->at_once && started < w->runs;
             starts++, started++)
            ops[count++] = start_of_run(&a, w);
        ops[count] = (store_op){OP_CLAIM, .claim = {(const char *[]){"bench"}, 1, .limit = starts}};
        write_batch(s, &a, ops, count + 1);
        INVARIANT(ops[count].claim.run_count == starts);
        staying = 0;
        for (size_t i = 0; i < live_count; i++)
            if (live[i].steps_done < w->steps)
                live[staying++] = live[i];
        for (live_count = staying; live_count < staying + starts; live_count++) {
            const run_info *run = &ops[count].claim.runs[live_count - staying].info;
            live[live_count] = (live_run){.epoch = run->epoch, .position = run->position};
            (void)snprintf(live[live_count].id, sizeof live->id, "%s", run->id);
        }
        arena_free(&a);
    }
    return (double)(w->runs * w->steps) / (seconds() - began);
}

/* Returns records a second. */
static double drive_raw(const char *folder, const workload *w)
{
    MDB_env *lmdb = NULL;
    char bytes[RAW_RECORD_BYTES] = {0};
    INVARIANT(mdb_env_create(&lmdb) == 0 && mdb_env_set_mapsize(lmdb, (size_t)1 << 30) == 0 &&
              mdb_env_open(lmdb, folder, 0, 0600) == 0);
    double began = seconds();
    for (uint64_t number = 0; number < w->steps * w->at_once;) {
        MDB_txn *txn = NULL;
        MDB_dbi table = 0;
        INVARIANT(mdb_txn_begin(lmdb, NULL, 0, &txn) == 0 && mdb_dbi_open(txn, NULL, 0, &table) == 0);
        for (size_t i = 0; i < w->at_once; i++) {
            uint64_t key = htobe64(number++);
            INVARIANT(mdb_put(txn, table, &(MDB_val){sizeof key, &key}, &(MDB_val){sizeof bytes, bytes},
                              MDB_APPEND) == 0);
        }
        INVARIANT(mdb_txn_commit(txn) == 0);
    }
    double rate = (double)(w->steps * w->at_once) / (seconds() - began);
    mdb_env_close(lmdb);
    return rate;
}

static double drive_fresh(const workload *w)
{
    const char *folder = make_scratch_folder(&paths);
    store *s = w->runs ? open_in(folder) : NULL;
    double rate = s ? drive(s, w, RUN_COMPLETED) : drive_raw(folder, w);
    store_close(s);
    remove_tree(folder);
    return rate;
}

static int rising(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static double median(double rates[ROUNDS])
{
    qsort(rates, ROUNDS, sizeof *rates, rising);
    return rates[ROUNDS / 2];
}

static void print_rates(store *full)
{
    static const workload WORKLOADS[] = {
        {"raw LMDB, 1 record a commit", 0, 1000, 1},
        {"one run", 1, 1000, 1, RESULT_BYTES},
        {"raw LMDB, 256 records a commit", 0, 400, AT_ONCE},
        {"10-step runs, 256 at once", 5000, 10, AT_ONCE, RESULT_BYTES},
        {"  started in waves", 20 * AT_ONCE, 10, AT_ONCE, RESULT_BYTES, .in_waves = true},
        {"  with random ids", 5000, 10, AT_ONCE, RESULT_BYTES, true},
        {"  with 1 KB results", 1000, 10, AT_ONCE, 1000},
        {"1,000-step runs, 256 at once", AT_ONCE, 1000, AT_ONCE, RESULT_BYTES},
    };
    printf("%-34s %12s %12s\n", "steps (raw: records) a second", "new store", "full store");
    for (const workload *w = WORKLOADS; w < WORKLOADS + COUNT_OF(WORKLOADS); w++) {
        double in_new[ROUNDS];
        double in_full[ROUNDS];
        for (int round = 0; round < ROUNDS; round++) {
            in_new[round] = drive_fresh(w);
            in_full[round] = w->runs ? drive(full, w, RUN_COMPLETED) : 0;
        }
        printf(w->runs ? "%-34s %12.0f %12.0f\n" : "%-34s %12.0f\n", w->name, median(in_new),
               median(in_full));
    }
}

static void print_time(const char *what, double began)
{
    printf("%-34s %9.3f ms\n", what, (seconds() - began) * 1000);
}

static void print_latencies(const char *folder)
{
    arena a = {0};
    store_reader r = {&a};
    run_info *runs = NULL;
    size_t count = 0;
    double began = seconds();
    store *s = open_in(folder);
    print_time("open", began);

    began = seconds();
    run_filter newest = {.newest_first = true, .limit = 20};
    INVARIANT(store_list_runs(s, &r, &newest, &runs, &count) == STORE_OK && count == newest.limit);
    print_time("list the newest 20 runs", began);

    drive(s, &(workload){"", 1, 1000, 1, RESULT_BYTES}, RUN_QUEUED);
    store_op claim = {OP_CLAIM, .claim = {.limit = AT_ONCE}};
    began = seconds();
    write_batch(s, &a, &claim, 1);
    print_time("claim a run of 1,000 steps", began);
    INVARIANT(claim.claim.run_count == 1 && claim.claim.runs->record_count > 2000);

    drive(s, &(workload){"", 100000, 1, AT_ONCE, RESULT_BYTES}, RUN_WAITING);
    began = seconds();
    write_batch(s, &a, &claim, 1);
    print_time("idle claim, 100,000 runs waiting", began);
    INVARIANT(claim.claim.run_count == 0);
    store_close(s);
    arena_free(&a);
}

static void print_size_and_purge_rate(void)
{
    const workload w = {"", 20000, 10, AT_ONCE, RESULT_BYTES};
    const char *folder = make_scratch_folder(&paths);
    store *s = open_in(folder);
    drive(s, &w, RUN_COMPLETED);
    size_t bytes = file_bytes(path_in(&paths, folder, "data.mdb"));
    printf("%-34s %9zu bytes\n", "disk for a 10-step run", bytes / w.runs);
    double began = seconds();
    for (size_t purged = 0, count = 0; purged < w.runs; purged += count) {
        arena a = {0};
        run_info *runs = NULL;
        run_filter oldest = {RUN_ENDED, .limit = AT_ONCE};
        INVARIANT(store_list_runs(s, &(store_reader){&a}, &oldest, &runs, &count) == STORE_OK && count > 0);
        store_op *ops = need(&a, count, sizeof *ops);
        for (size_t i = 0; i < count; i++)
            ops[i] = (store_op){OP_PURGE, .purge = runs[i].id};
        write_batch(s, &a, ops, count);
        arena_free(&a);
    }
    printf("%-34s %9.0f runs a second\n", "purge, 256 a batch", (double)w.runs / (seconds() - began));
    printf("%-34s %9.0f steps a second\n", "10-step runs in the purged room", drive(s, &w, RUN_COMPLETED));
    store_close(s);
    remove_tree(folder);
}

int main(int argc, char **argv)
{
    char *end = "";
    size_t finished = argc > 1 ? strtoul(argv[1], &end, 10) : 1000000;
    if (argc > 2 || *end) {
        (void)fprintf(stderr, "usage: store_bench [FINISHED_RUNS]\n");
        return 2;
    }
    (void)setvbuf(stdout, NULL, _IOLBF, 0);
    printf("The full store begins with %zu finished runs of one step.\n", finished);
    const char *folder = make_scratch_folder(&paths);
    store *full = open_in(folder);
    drive(full, &(workload){"", finished, 1, AT_ONCE, RESULT_BYTES}, RUN_COMPLETED);
    print_rates(full);
    store_close(full);
    print_latencies(folder);
    remove_tree(folder);
    print_size_and_purge_rate();
    arena_free(&paths);
    return 0;
}
