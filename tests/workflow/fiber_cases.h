/* The tests of fibers, which are built once for each way to switch. */
#pragma once

#include "engine/base/fiber.h"
#include "journal/base/limits.h"
#include "tests/unit/unit.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

typedef struct {
    fiber *self;
    long start;
    char said[64];
} counter;

static void count_up(void *data)
{
    counter *c = data;
    double half = (double)c->start / 2;
    for (long n = c->start;; n++) {
        snprintf(c->said, sizeof c->said, "%ld %.1f", n, half); /* this needs an aligned stack */
        fiber_yield(c->self);
        half += 0.5;
    }
}

static void fibers_take_turns_and_keep_their_locals(void **state)
{
    (void)state;
    fiber_pool pool = {0};
    counter counters[3];
    for (long i = 0; i < 3; i++)
        counters[i] = (counter){fiber_new(&pool, count_up, &counters[i]), i * 100};
    for (int turn = 0; turn < 3 * 6; turn++)
        fiber_resume(counters[turn % 3].self);
    assert_string_equal(counters[0].said, "5 2.5");
    assert_string_equal(counters[2].said, "205 102.5");
    for (size_t i = 0; i < 3; i++)
        fiber_free(&pool, counters[i].self);
    assert_int_equal(pool.live_count, 0);
    fiber_pool_free(&pool);
}

/* Has more whole and real numbers alive across each call of `pause` than any processor keeps in registers. */
static uint64_t churn(uint64_t seed, void (*volatile pause)(fiber *f), fiber *f)
{
#define EACH(DO) DO(0) DO(1) DO(2) DO(3) DO(4) DO(5) DO(6) DO(7) DO(8) DO(9) DO(10) DO(11)
#define BEGIN(i) \
    uint64_t whole##i = seed + (i); \
    double real##i = (double)whole##i;
#define STIR(i) \
    real##i += (double)(seed % 1000); \
    seed = whole##i = whole##i * 31 + seed + (uint64_t)real##i;
    EACH(BEGIN)
    for (int round = 0; round < 4; round++) {
        pause(f);
        EACH(STIR)
    }
    return seed;
}

static void stay(fiber *f)
{
    (void)f;
}

static void churn_inside(void *data)
{
    counter *c = data;
    c->start = churn(7, fiber_yield, c->self) == churn(7, stay, NULL);
    fiber_yield(c->self);
}

static void both_sides_of_a_switch_keep_their_registers(void **state)
{
    (void)state;
    fiber_pool pool = {0};
    counter c = {fiber_new(&pool, churn_inside, &c)};
    assert_int_equal(churn(5000, fiber_resume, c.self), churn(5000, stay, NULL));
    fiber_resume(c.self);
    assert_true(c.start);
    fiber_free(&pool, c.self);
    fiber_pool_free(&pool);
}

static void fill_the_stack(void *data)
{
    volatile char most[LIMIT_STACK_BYTES - 32 * 1024];
    for (size_t i = 0; i < sizeof most; i++)
        most[i] = 1;
    count_up(data);
}

static void an_abandoned_stack_is_used_again_and_has_its_whole_size(void **state)
{
    (void)state;
    fiber_pool pool = {0};
    for (long i = 0; i < 4; i++) {
        counter c = {.start = i};
        c.self = fiber_new(&pool, i % 2 ? fill_the_stack : count_up, &c);
        fiber_resume(c.self);
        assert_int_equal(strtol(c.said, NULL, 10), i);
        fiber_free(&pool, c.self);
        assert_int_equal(pool.spare_count, 1);
    }
    fiber_pool_free(&pool);
}

/* Runs `entry` on a fiber in another process, and returns its wait status and what it wrote as errors. */
static int dies_of(void (*entry)(void *data), char *errors, int size)
{
    FILE *file = tmpfile();
    assert_non_null(file);
    pid_t child = fork();
    if (child == 0) {
        dup2(fileno(file), STDERR_FILENO);
        setrlimit(RLIMIT_CORE, &(struct rlimit){0});
        signal(SIGSEGV, SIG_DFL);
        fiber_pool pool = {0};
        counter c = {.start = 8};
        c.self = fiber_new(&pool, entry, &c);
        fiber_resume(c.self);
        fiber_resume(c.self);
        _exit(0);
    }
    int status = 0;
    assert_int_equal(waitpid(child, &status, 0), child);
    rewind(file);
    errors[fread(errors, 1, (size_t)size - 1, file)] = '\0';
    fclose(file);
    return status;
}

static void reach_past_the_stack(void *data)
{
    volatile char beyond[LIMIT_STACK_BYTES + 4096];
    beyond[0] = 1;
    ((counter *)data)->start = beyond[0] == 1;
    count_up(data);
}

static void a_stack_that_runs_out_faults_and_overwrites_nothing(void **state)
{
    (void)state;
    char errors[1024];
    int status = dies_of(reach_past_the_stack, errors, sizeof errors);
    assert_true(WIFSIGNALED(status));
    assert_int_equal(WTERMSIG(status), SIGSEGV);
}

#ifndef PAWL_UCONTEXT
static void overrun_an_array_after_a_switch(void *data)
{
    counter *c = data;
    char small[8];
    char *volatile unknown = small; /* or the compiler's own checks would get there first */
    fiber_yield(c->self);
    unknown[c->start] = 1;
    count_up(data);
}

static void the_address_sanitizer_sees_an_overflow_on_a_fiber(void **state)
{
    (void)state;
    const char *sanitizers = getenv("PAWL_SANITIZE");
    if (!sanitizers || !strstr(sanitizers, "address"))
        skip();
    char errors[1024];
    assert_int_not_equal(dies_of(overrun_an_array_after_a_switch, errors, sizeof errors), 0);
    assert_non_null(strstr(errors, "stack-buffer-overflow"));
}
#endif

int main(void) // NOLINT(misc-definitions-in-headers)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(fibers_take_turns_and_keep_their_locals),
        cmocka_unit_test(both_sides_of_a_switch_keep_their_registers),
        cmocka_unit_test(an_abandoned_stack_is_used_again_and_has_its_whole_size),
        cmocka_unit_test(a_stack_that_runs_out_faults_and_overwrites_nothing),
#ifndef PAWL_UCONTEXT
        cmocka_unit_test(the_address_sanitizer_sees_an_overflow_on_a_fiber),
#endif
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
