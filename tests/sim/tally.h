/* How often each fault struck and each feature was used, over all seeds. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

typedef enum {
    FAULT_CRASH,
    FAULT_POWER_LOSS,
    FAULT_WRITE_FAILS,
    FAULT_WRITE_UNKNOWN,
    FAULT_STALL,
    FAULT_EVICTION,
    FAULT_CANCEL,
    FAULT_CLOCK_FORWARD,
    FAULT_CLOCK_BACK,
    FAULT_CHANGED_BUILD,
    FAULT_KINDS,
    SAW_COMMIT_VANISH = FAULT_KINDS,
    SAW_COMMIT_UNACKNOWLEDGED,
    SAW_FENCED,
    SAW_CONFLICT,
    SAW_TAKEOVER,
    SAW_STEP_FAIL,
    SAW_STEP_UNSURE,
    SAW_STEP_TIMEOUT,
    SAW_STEP_REPEAT,
    SAW_MODEL_FAIL,
    SAW_FORK,
    SAW_RACE,
    SAW_LOOP,
    SAW_CHECKPOINT,
    SAW_BUDGET,
    SAW_BUDGET_ASK,
    SAW_CHILD,
    SAW_HEARING,
    SAW_SIGNAL,
    SAW_SLEEP,
    SAW_TOOL,
    SAW_UNDO,
    SAW_APPROVED,
    SAW_REJECTED,
    SAW_EXPIRED,
    SAW_ONCE,
    SAW_PROBE,
    SAW_RESOLVED,
    SAW_TURN,
    SAW_ANSWER_BLOCKED,
    SAW_PLACE_AT_ONCE,
    SAW_PLACE_FROM_LINE,
    SAW_LINE_OF_SEVERAL,
    SAW_LINE_LEFT,
    SAW_SUMMARY,
    SAW_PARKED,
    SAW_DIVERGED,
    SAW_QUARANTINED,
    SAW_COMPLETED,
    SAW_FAILED,
    SAW_CANCELLED,
    TALLY_COUNT
} event_tally;

void tally(event_tally what);
/* Returns how many things never happened. */
size_t tally_print(void);
