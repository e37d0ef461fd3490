/* Plays the host for one test: a loop, effects and their outcomes. JSON is written with ' for ", and what
 * these functions return lasts until the test ends. */
#pragma once

#include "engine/base/effect.h"
#include "tests/unit/unit.h"
#include "workers/model/models.h"

typedef struct {
    effect effect;
    buf streamed;
    int finishes;
    bool stop_when_streamed;
    list_link link;
} trial;

extern uv_loop_t test_loop;
extern arena test_arena;
extern models *test_models;

/* If positive, counts Pawl's allocations down; the one that brings it to 0 fails. */
extern long allocations_left;
extern bool allocations_spared; /* while the test's own callbacks run */

/* The second fails the test if an effect has not finished exactly once, or a handle is left open. */
int harness_setup(void **state);
int harness_teardown(void **state);
#define TEST(name) cmocka_unit_test_setup_teardown(name, harness_setup, harness_teardown)

const char *text(const char *format, ...) PRINTF_LIKE(1, 2);
const char *quoted(const char *json);
val json(const char *format, ...) PRINTF_LIKE(1, 2);
const char *shown(val v);
/* By keys and indexes, as in "message.calls.0.id". */
val member(val v, const char *path);

trial *trial_new(effect_kind kind, val input);
trial *trial_wait(trial *t);

/* Runs the loop once. It fails the test if that has been going on for too long. */
void turn_loop(void);
#define RUN_UNTIL(condition) \
    while (!(condition)) \
    turn_loop()

void check_json(val found, const char *expected, const char *file, int line);
void check_contains(const char *found, const char *part, const char *file, int line);
void check_failure(const trial *t, const char *code, effect_verdict verdict, const char *part,
                   const char *file, int line);
#define assert_json(found, expected) check_json(found, expected, __FILE__, __LINE__)
#define assert_contains(found, part) check_contains(found, part, __FILE__, __LINE__)
#define assert_failure(t, code, verdict, part) check_failure(t, code, verdict, part, __FILE__, __LINE__)
