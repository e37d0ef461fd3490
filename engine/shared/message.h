/* What is sent to runs and kept about them, in the forms that both the engine and its clients use.
 * Results live in the arena, whose `failed` tells if memory ran out. */
#pragma once

#include "engine/base/id.h"
#include "engine/base/spend.h"
#include "journal/store.h"

/* notify/RUN holds a copy of a run's setting "notify", so that it can tell of damage to its records. */
#define TARGET_ROWS "notify/"

/* `family` is NULL for a root. */
store_command message_start(arena *a, int64_t now_ms, const char *run, const char *workflow, val input,
                            val settings, val family);
store_command message_cancel(arena *a, const char *run, const char *reason);
store_command message_signal(arena *a, const char *run, const char *name, val value);
/* Becomes a note on one of the run's calls, if that is still open. */
store_command message_note(arena *a, const char *run, uint64_t call, const char *tag, val value);
/* Makes all of the run's scopes look again at what they wait for. */
store_command message_wake(const char *run);

/* The fields of a COMMAND_MESSAGE. A signal has no call. */
enum { MESSAGE_CALL, MESSAGE_NAME, MESSAGE_VALUE, MESSAGE_FIELDS };

/* A run's `detail`: what lists show without reading its records. */
typedef struct {
    spend spent;
    val waiting;                      /* a list, or NULL; it holds at most DETAIL_WAITS */
    val error;                        /* why it diverged or is quarantined, or NULL */
    int64_t mark;                     /* see trial.h */
    int64_t shortages, rest_until_ms; /* see shortage.h */
} run_detail;

enum { DETAIL_WAITS = 32 };

slice detail_pack(arena *a, const run_detail *detail);
run_detail detail_unpack(arena *a, slice packed);
