/* Plays seeds. PAWL_SEEDS says how many and PAWL_FIRST_SEED where to start; PAWL_SEED plays just that one,
 * and prints all that happens. PAWL_SECONDS ends a long run early. */
#include "tests/sim/sim.h"
#include "tests/unit/unit.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#ifndef __has_feature
#define __has_feature(feature) 0
#endif
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__) || __has_feature(address_sanitizer) || \
    __has_feature(thread_sanitizer)
enum { USUAL_SEEDS = 1000 };
#else
enum { USUAL_SEEDS = 10000 };
#endif

enum { MOST_SHOWN = 20, REPEATED_SEEDS = 50, SEEDS_A_LINE = 20000 };

static char last_words[64];

static uint64_t setting(const char *name, uint64_t otherwise)
{
    const char *text = getenv(name);
    char *end = NULL;
    uint64_t number = text ? strtoull(text, &end, 10) : otherwise;
    if (text && (end == text || *end))
        fail_msg("%s must be a whole number, not \"%s\"", name, text);
    return number;
}

static void name_the_seed(int number)
{
    (void)number;
    if (write(STDERR_FILENO, last_words, strlen(last_words)) < 0)
        _exit(1);
}

static const char *play(uint64_t seed, bool tracing)
{
    snprintf(last_words, sizeof last_words, "it aborted in seed %" PRIu64 "\n", seed);
    return sim_play(seed, tracing);
}

static void every_seed_keeps_the_promises_and_every_fault_and_feature_occurs(void **state)
{
    (void)state;
    uint64_t first = setting("PAWL_FIRST_SEED", 1);
    uint64_t seeds = setting("PAWL_SEEDS", USUAL_SEEDS);
    uint64_t seconds = setting("PAWL_SECONDS", UINT64_MAX);
    time_t began = time(NULL);
    uint64_t played = 0;
    uint64_t failed = 0;
    for (; played < seeds && (uint64_t)(time(NULL) - began) < seconds; played++) {
        const char *violation = play(first + played, false);
        if (violation && failed++ < MOST_SHOWN)
            print_error("PAWL_SEED=%" PRIu64 "  %s\n", first + played, violation);
        if ((played + 1) % SEEDS_A_LINE == 0)
            printf("%" PRIu64 " played, %" PRIu64 " failed\n", played + 1, failed);
    }
    size_t missing = tally_print();
    printf("%" PRIu64 " seeds from %" PRIu64 ", %" PRIu64 " failed, %.0f s of processor time\n", played,
           first, failed, (double)clock() / CLOCKS_PER_SEC);
    assert_int_equal(failed, 0);
    assert_int_equal(missing, 0);
}

static void a_seed_plays_the_same_whatever_came_before_it(void **state)
{
    (void)state;
    uint64_t digests[REPEATED_SEEDS];
    for (uint64_t i = 0; i < REPEATED_SEEDS; i++) {
        play(i, false);
        digests[i] = sim.digest;
    }
    for (uint64_t i = REPEATED_SEEDS; i-- > 0;) {
        play(i, false);
        assert_int_equal(sim.digest, digests[i]);
    }
    assert_int_not_equal(digests[0], digests[1]);
}

/* Its timer fires while another suspect is tried, and then the clock goes back. */
static void a_suspect_whose_timer_fired_too_early_still_wakes(void **state)
{
    (void)state;
    const char *violation = play(634168, false);
    assert_string_equal(violation ? violation : "", "");
}

static void the_chosen_seed_keeps_the_promises(void **state)
{
    (void)state;
    const char *violation = play(setting("PAWL_SEED", 0), true);
    assert_string_equal(violation ? violation : "", "");
}

int main(void)
{
    const struct CMUnitTest all[] = {
        cmocka_unit_test(every_seed_keeps_the_promises_and_every_fault_and_feature_occurs),
        cmocka_unit_test(a_seed_plays_the_same_whatever_came_before_it),
        cmocka_unit_test(a_suspect_whose_timer_fired_too_early_still_wakes),
    };
    const struct CMUnitTest one[] = {cmocka_unit_test(the_chosen_seed_keeps_the_promises)};
    setvbuf(stdout, NULL, _IOLBF, 0);
    signal(SIGABRT, name_the_seed);
    pawl_frame *values = pawl_frame_open();
    owners_open();
    int failed = getenv("PAWL_SEED") ? cmocka_run_group_tests(one, NULL, NULL)
                                     : cmocka_run_group_tests(all, NULL, NULL);
    owners_close();
    pawl_frame_close(values);
    return failed;
}
