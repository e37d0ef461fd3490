/* A long pawl_loop on a real store: its memory stays flat, and it resumes as a short one does.
 * PAWL_LOOP_STEPS sets its length, and the figures are printed. */
#include "sdk/host/host.h"
#include "tests/workflow/scratch.h"

#include <malloc.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <time.h>

enum {
    USUAL_STEPS = 4000,
    SHORT_STEPS = 10,
    RESUMES = 41,
    MOST_GROWTH_BYTES = 128 * 1024,
    MOST_RECORDS = 1000
};

/* Defined only under a sanitizer, whose allocator mallinfo2 does not see. */
size_t __sanitizer_get_current_allocated_bytes(void) __attribute__((weak));

static size_t heap_bytes(void)
{
    if (__sanitizer_get_current_allocated_bytes)
        return __sanitizer_get_current_allocated_bytes();
    struct mallinfo2 heap = mallinfo2();
    return heap.uordblks + heap.hblkhd;
}

static struct {
    int64_t steps, made;
    size_t early_bytes, late_bytes; /* the most in the first quarter, and after it */
} seen;

static pawl_val add_one(pawl_io *io, pawl_val n)
{
    (void)io;
    size_t *most = seen.made++ < seen.steps / 4 ? &seen.early_bytes : &seen.late_bytes;
    size_t bytes = heap_bytes();
    *most = bytes > *most ? bytes : *most;
    return pawl_int(pawl_as_int(n) + 1);
}

/* After its steps it waits for signals, inside the loop, until one says true. */
static pawl_val iterate(pawl_ctx *c, pawl_val n)
{
    static const pawl_step_def add = {.name = "add", .fn = add_one};
    if (pawl_as_int(n) < pawl_as_int(pawl_local(c, "steps")))
        return pawl_step(c, &add, n);
    return pawl_as_bool(pawl_receive_signal(c, "stop", NULL)) ? pawl_halt(c, n) : n;
}

static pawl_val count(pawl_ctx *c, pawl_val steps)
{
    pawl_set_local(c, "steps", steps);
    return pawl_loop(c, "count", iterate, pawl_int(0));
}

static double clock_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

static pawl_host *open_store(const char *folder)
{
    pawl_host *host = pawl_open(setup_for(count), &(pawl_open_opts){folder, .on_demand = true});
    assert_ok(pawl_error());
    return host;
}

static void run_steps(const char *folder, int64_t steps)
{
    seen.steps = steps;
    seen.made = 0;
    seen.early_bytes = seen.late_bytes = 0;
    pawl_host *host = open_store(folder);
    assert_ok(pawl_start(host, "main", pawl_int(steps), &(pawl_start_opts){.id = "r"}));
    assert_status(pawl_wait(host, "r", NULL), "waiting");
    pawl_close(host);
}

static uint64_t records_to_replay(const char *folder)
{
    pawl_host *host = open_store(folder);
    arena a = {0};
    run_info info;
    assert_null(host_find_run(host, &a, "r", &info));
    arena_free(&a);
    pawl_close(host);
    return info.position + 1 - (info.replay_from ? info.replay_from : 1);
}

/* From opening the store until the run has taken a signal, and waits again or has ended. */
static double resume_ms(const char *folder, bool stop, int64_t steps)
{
    double start_ms = clock_ms();
    pawl_host *host = open_store(folder);
    assert_ok(pawl_signal(host, "r", "stop", pawl_bool(stop)));
    pawl_val report = pawl_wait(host, "r", NULL);
    double taken_ms = clock_ms() - start_ms;
    pawl_close(host);
    assert_status(report, stop ? "completed" : "waiting");
    assert_true(!stop || pawl_get_int(report, "output") == steps);
    return taken_ms;
}

static int by_size(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static void a_long_loop_has_flat_memory_and_resumes_from_its_last_iterations(void **state)
{
    (void)state;
    const char *asked = getenv("PAWL_LOOP_STEPS");
    int64_t steps = asked ? strtoll(asked, NULL, 10) : USUAL_STEPS;
    run_steps("short", SHORT_STEPS);
    double start_ms = clock_ms();
    run_steps("long", steps);
    double run_ms = clock_ms() - start_ms;
    uint64_t records = records_to_replay("long");
    double short_ms[RESUMES], long_ms[RESUMES];
    for (size_t i = 0; i < RESUMES; i++) {
        short_ms[i] = resume_ms("short", i == RESUMES - 1, SHORT_STEPS);
        long_ms[i] = resume_ms("long", i == RESUMES - 1, steps);
    }
    qsort(short_ms, RESUMES, sizeof(double), by_size);
    qsort(long_ms, RESUMES, sizeof(double), by_size);
    struct stat file;
    assert_int_equal(stat("long/data.mdb", &file), 0);
    print_message("%" PRId64
                  " steps in %.1f s, %lld bytes on disk; heap at most %zu bytes in the first quarter, %zu "
                  "after it\na resume reads %" PRIu64 " records and takes %.2f ms; after %d steps, %.2f ms\n",
                  steps, run_ms / 1e3, (long long)file.st_size, seen.early_bytes, seen.late_bytes, records,
                  long_ms[RESUMES / 2], SHORT_STEPS, short_ms[RESUMES / 2]);
    assert_int_equal(seen.made, steps);
    assert_in_range(seen.late_bytes, 1, seen.early_bytes + MOST_GROWTH_BYTES);
    assert_in_range(records, 1, MOST_RECORDS);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(a_long_loop_has_flat_memory_and_resumes_from_its_last_iterations),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
