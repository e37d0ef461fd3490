/* How a schedule is kept. It is two rows, which always change together:
 *
 *   schedule/NAME          its definition, and how far it has got
 *   tick/TIME/STAMP/NAME   empty; it puts the schedules in the order of their next times
 *
 * STAMP is a digest of the definition. A row that is removed and made again has its old version, so without
 * it a writer that had read the first could overwrite the second. Results live in the arena, whose `failed`
 * tells if memory ran out. */
#pragma once

#include "journal/store.h"
#include "sdk/schedule/definition.h"

#define SCHEDULE_ROWS "schedule/"
#define TICK_ROWS "tick/"

typedef struct {
    const char *name;
    uint64_t version; /* 0 if there is no such schedule */
    slice packed;     /* the definition, as one string, which the store keeps once */
    val definition;
    val source; /* "agent:NAME" or "workflow:NAME" if a setup added it, or "run:ID" */
    int64_t next_ms;
    val last_run, last_ms; /* null before its first run */
} schedule;

typedef struct {
    row_change items[3];
    size_t count;
} schedule_changes;

const char *schedule_key(arena *a, const char *name);
const char *schedule_tick_key(arena *a, const schedule *s);
schedule schedule_of_row(arena *a, const char *name, const store_row *row);
/* STORE_OK also if there is none. */
store_result schedule_read(store *from, store_reader *r, const char *name, schedule *s);

/* `old` with another definition, whose timing is `t`. Its times go on as they were if they are the same, and
 * else start after `now_ms`. */
schedule schedule_define(arena *a, const schedule *old, val definition, const timing *t, val source,
                         int64_t now_ms);
/* The changes that turn `old` into `next`, or remove it for NULL. They are refused if `old` is out of date.
 */
schedule_changes schedule_change(arena *a, const schedule *old, const schedule *next);
/* As pawl_schedules gives it. */
val schedule_view(arena *a, const schedule *s);
