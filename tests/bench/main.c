/* Prints Pawl's step rate beside raw LMDB's, with full sync. docs/performance.md gives the method. */
#include "bench.h"

#include <errno.h>
#include <ftw.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>

#define USAGE "usage: bench [--quick] [--one-round] [--only WORKLOAD] [--store URL] [FOLDER]"

enum { ROUNDS = 5, QUICK_DIVISOR = 20 };
enum { FLUSHES_IN_A_COMMIT = 2 }; /* LMDB flushes its data, then writes its header synchronously */

typedef struct {
    const char *name;
    const char *shape;
    meter (*measure)(const char *folder, workload work);
    workload work; /* a raw workload comes before those that are compared with it */
} row;

static const row ROWS[] = {
    {"raw-1", "LMDB, 1 record a commit", measure_lmdb, {.groups = 4000, .per_group = 1}},
    {"chain", "one run", measure_pawl, {.groups = 1, .per_group = 4000}},
    {"chain-once", "one run of `once` steps", measure_pawl, {.groups = 1, .per_group = 4000, .once = true}},
    {"raw-256", "LMDB, 256 records a commit", measure_lmdb, {.groups = 1000, .per_group = 256}},
    {"swarm", "runs of 10 steps, 256 at once", measure_pawl, {.groups = 10000, .per_group = 10}},
    {"swarm-long", "runs of 1,000 steps, 256 at once", measure_pawl, {.groups = 256, .per_group = 1000}},
};
#define ROW_COUNT (sizeof ROWS / sizeof ROWS[0])

/* All but the rate are for one step, or one raw record. */
typedef struct {
    double rate, commits, cpu_us, disk_bytes;
} figures;

static double seconds_on(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

void meter_start(meter *m)
{
    *m = (meter){seconds_on(CLOCK_MONOTONIC), seconds_on(CLOCK_PROCESS_CPUTIME_ID), flushes_so_far()};
}

void meter_stop(meter *m)
{
    meter now;
    meter_start(&now);
    *m = (meter){now.seconds - m->seconds, now.cpu_seconds - m->cpu_seconds, now.flushes - m->flushes};
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    (void)status, (void)kind, (void)place;
    return remove(path);
}

static figures measure_row(const row *r, const char *parent, const char *url, bool quick)
{
    workload work = r->work;
    if (quick)
        *(work.groups > work.per_group ? &work.groups : &work.per_group) /= QUICK_DIVISOR;
    double steps = (double)(work.groups * work.per_group);
    if (url && r->measure == measure_pawl) {
        meter m = measure_pawl(url, work); /* the flushes and the bytes are then the server's */
        return (figures){steps / m.seconds, .cpu_us = m.cpu_seconds * 1e6 / steps};
    }
    char folder[PATH_MAX], file[PATH_MAX + sizeof "/data.mdb"];
    if (snprintf(folder, sizeof folder, "%s/pawl-bench-XXXXXX", parent) >= PATH_MAX || !mkdtemp(folder))
        die("cannot make a folder in %s: %s", parent, strerror(errno));

    meter m = r->measure(folder, work);

    struct stat data;
    snprintf(file, sizeof file, "%s/data.mdb", folder);
    if (stat(file, &data) != 0 || nftw(folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS) != 0)
        die("cannot measure and remove %s: %s", folder, strerror(errno));
    return (figures){steps / m.seconds, (double)m.flushes / FLUSHES_IN_A_COMMIT / steps,
                     m.cpu_seconds * 1e6 / steps, (double)data.st_size / steps};
}

static int by_rate(const void *a, const void *b)
{
    double left = ((const figures *)a)->rate, right = ((const figures *)b)->rate;
    return (left > right) - (left < right);
}

static void print_table(figures results[ROW_COUNT][ROUNDS], size_t rounds)
{
    printf("%-11s %9s %9s %9s %7s %8s %7s %6s\n", "workload", "steps/s", "slowest", "fastest", "of raw",
           "commits", "CPU us", "bytes");
    double raw_rate = 0;
    for (size_t i = 0; i < ROW_COUNT; i++) {
        qsort(results[i], rounds, sizeof(figures), by_rate);
        figures median = results[i][rounds / 2];
        if (ROWS[i].measure == measure_lmdb)
            raw_rate = median.rate;
        if (median.rate == 0)
            continue;
        char share[16] = "-";
        if (raw_rate > 0)
            snprintf(share, sizeof share, "%.0f%%", 100 * median.rate / raw_rate);
        printf("%-11s %9.0f %9.0f %9.0f %7s %8.4f %7.1f %6.0f  %s\n", ROWS[i].name, median.rate,
               results[i][0].rate, results[i][rounds - 1].rate, share, median.commits, median.cpu_us,
               median.disk_bytes, ROWS[i].shape);
    }
    printf("Pawl %s, full sync, %d-byte results, median of %zu. Commits, CPU and bytes on disk are for a "
           "step.\n",
           pawl_version(), PAYLOAD_BYTES, rounds);
}

static const row *find_row(const char *name)
{
    for (size_t i = 0; i < ROW_COUNT; i++)
        if (strcmp(ROWS[i].name, name) == 0)
            return &ROWS[i];
    die("there is no workload \"%s\"; `bench --quick` shows them all", name);
}

int main(int argc, char **argv)
{
    const char *parent = NULL, *url = NULL;
    const row *only = NULL;
    bool quick = false, one_round = false;
    for (int i = 1; i < argc; i++) {
        if (strcmp(argv[i], "--quick") == 0)
            quick = one_round = true;
        else if (strcmp(argv[i], "--one-round") == 0)
            one_round = true;
        else if (strcmp(argv[i], "--store") == 0 && i + 1 < argc)
            url = argv[++i];
        else if (strcmp(argv[i], "--only") == 0 && i + 1 < argc)
            only = find_row(argv[++i]);
        else if (argv[i][0] != '-' && !parent)
            parent = argv[i];
        else
            die("unexpected \"%s\"; " USAGE, argv[i]);
    }

    /* Workloads take turns, so that a slow spell of the disk falls on all of them. */
    figures results[ROW_COUNT][ROUNDS] = {0};
    size_t rounds = one_round ? 1 : ROUNDS;
    for (size_t round = 0; round < rounds; round++)
        for (size_t i = 0; i < ROW_COUNT; i++)
            if (!only || only == &ROWS[i])
                results[i][round] = measure_row(&ROWS[i], parent ? parent : ".", url, quick);
    print_table(results, rounds);
    return 0;
}
