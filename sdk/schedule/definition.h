/* What a schedule is to do, as a value:
 *
 *   {"cron", "zone"? | "every_ms", "catch_up"?, "overlap"?, "workflow", "input"?, "settings"?}
 *
 * Functions that return a val for a check give NULL, or an "invalid" failure whose data is [the key]. */
#pragma once

#include "sdk/schedule/cron.h"

#include <pawl/schedule.h>

enum { POLICY_COUNT = 3 };
/* By pawl_catch_up and pawl_overlap. The first of each is the default. */
extern const char *const CATCH_UP_WORDS[POLICY_COUNT], *const OVERLAP_WORDS[POLICY_COUNT];

typedef struct {
    int64_t every_ms; /* 0 for `cron` */
    cron cron;
    zone zone;
    pawl_catch_up catch_up;
    pawl_overlap overlap;
} timing;

val definition_of(arena *a, const pawl_schedule_opts *opts);
val definition_check_name(arena *a, const char *name);
/* Checks its times and policies, and fills in `t`, which lives in `a`. */
val definition_timing(arena *a, val definition, timing *t);
bool definition_same_times(val one, val other);

int64_t timing_next(const timing *t, int64_t after_ms);
/* The last of its times up to `now_ms`, given that `first_ms` is one and has come. */
int64_t timing_latest(const timing *t, int64_t first_ms, int64_t now_ms);
