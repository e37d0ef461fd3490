/* What has happened, read out of the store, so that it is the same in every process and after any restart.
 * Any thread may call these, and each object is for one thread at a time. */
#pragma once

#include "sdk/host/host.h"

/* One run's journal as events. They say which calls begin and end, but not with what: a reply is on record
 * before the checks have read it. Fill in `run` and `after`, and zero the rest. */
typedef struct {
    const char *run; /* its whole id */
    uint64_t after;  /* the last record that has been told */
    bool turn;       /* these three are as of the last read */
    bool caught_up;
    bool ended;
    /* The checks that hide something are gathered ahead of the events. */
    uint64_t scanned;
    arena kept;
    val settings;
    tree checks;
} event_reader;

/* The events of up to `limit` more records, each {"event", "sequence", "time", ...}; or a failure. */
val events_read(pawl_host *h, arena *a, event_reader *r, size_t limit);
void events_close(event_reader *r);
/* {"status", "driven", "cancelling", "waiting": without payloads}, or a failure. */
val events_standing(pawl_host *h, arena *a, const char *run);
val events_bare_waits(arena *a, val waits);
/* True of a turn that has not completed, and of the runs below it, one of which may be what answers it. */
bool events_await_checks(pawl_host *h, arena *a, const run_info *info);
/* pawl_report with "input", "session"? and "sequence", masked as the run's history is. Needs a frame. */
val events_report(pawl_host *h, const char *run);

/* The whole store, as it was at the last look. A zeroed one has not looked yet. */
typedef struct {
    bool taken;
    uint64_t newest; /* the number of the last run that was started */
    buf unfinished;
    int64_t counts[RUN_STATUS_COUNT]; /* of the runs that have not ended */
} survey;

/* Looks again. Returns {id: status} for the runs that have changed, cut off once there are more than `limit`;
 * or a failure, which leaves the survey as it was. */
val survey_take(pawl_host *h, arena *out, survey *s, size_t limit);
void survey_free(survey *s);
