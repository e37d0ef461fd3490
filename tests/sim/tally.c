#include "tests/sim/sim.h"

#include <stdio.h>

static const char *const NAMES[TALLY_COUNT] = {
    [FAULT_CRASH] = "crash",
    [FAULT_POWER_LOSS] = "power loss",
    [FAULT_WRITE_FAILS] = "write failed",
    [FAULT_WRITE_UNKNOWN] = "write applied, reported failed",
    [FAULT_STALL] = "owner taken for dead",
    [FAULT_EVICTION] = "eviction",
    [FAULT_CANCEL] = "cancel",
    [FAULT_CLOCK_FORWARD] = "clock jumped forward",
    [FAULT_CLOCK_BACK] = "clock jumped back",
    [FAULT_CHANGED_BUILD] = "changed build",
    [SAW_COMMIT_VANISH] = "commit vanished",
    [SAW_COMMIT_UNACKNOWLEDGED] = "commit kept, owner never told",
    [SAW_FENCED] = "former owner's commit refused",
    [SAW_CONFLICT] = "commit's condition failed",
    [SAW_TAKEOVER] = "run taken from a dead owner",
    [SAW_STEP_FAIL] = "step failed",
    [SAW_STEP_UNSURE] = "step unsure",
    [SAW_STEP_TIMEOUT] = "step past its timeout",
    [SAW_STEP_REPEAT] = "step repeated under its key",
    [SAW_MODEL_FAIL] = "model failed",
    [SAW_FORK] = "fork",
    [SAW_RACE] = "race",
    [SAW_LOOP] = "loop",
    [SAW_CHECKPOINT] = "checkpoint",
    [SAW_BUDGET] = "budget",
    [SAW_BUDGET_ASK] = "budget reached",
    [SAW_CHILD] = "child run",
    [SAW_HEARING] = "child heard by its parent",
    [SAW_SIGNAL] = "signal",
    [SAW_SLEEP] = "sleep",
    [SAW_TOOL] = "tool call",
    [SAW_UNDO] = "undo",
    [SAW_APPROVED] = "approval given",
    [SAW_REJECTED] = "approval rejected",
    [SAW_EXPIRED] = "approval expired",
    [SAW_ONCE] = "once step",
    [SAW_PROBE] = "probe",
    [SAW_RESOLVED] = "doubt resolved by a person",
    [SAW_TURN] = "turn in a session",
    [SAW_ANSWER_BLOCKED] = "answer blocked",
    [SAW_PLACE_AT_ONCE] = "place in a queue taken at once",
    [SAW_PLACE_FROM_LINE] = "place in a queue waited for",
    [SAW_LINE_OF_SEVERAL] = "several runs in a queue's line",
    [SAW_LINE_LEFT] = "queue's line left on a cancel",
    [SAW_SUMMARY] = "summary",
    [SAW_PARKED] = "run parked",
    [SAW_DIVERGED] = "run diverged",
    [SAW_QUARANTINED] = "run quarantined, and retried",
    [SAW_COMPLETED] = "run completed",
    [SAW_FAILED] = "run failed",
    [SAW_CANCELLED] = "run cancelled",
};

static unsigned long long counts[TALLY_COUNT];

void tally(event_tally what)
{
    counts[what]++;
    sim_trace("%s", NAMES[what]);
}

size_t tally_print(void)
{
    size_t missing = 0;
    for (size_t i = 0; i < TALLY_COUNT; i++) {
        printf("%12llu  %s%s\n", counts[i], NAMES[i], counts[i] ? "" : ": NEVER HAPPENED");
        missing += counts[i] == 0;
    }
    return missing;
}
