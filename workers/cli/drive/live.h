/* What the user sees while runs are driven. It hears the host's events on the host's thread, so it has pens
 * of its own: call live_pause before writing with any other. */
#pragma once

#include "workers/cli/cli.h"

typedef struct live live;

live *live_open(const cli *c, cli_driving driving); /* NULL if out of memory */
void live_close(live *l);                           /* after the host */
void live_observe(const pawl_event *event, void *data);
/* All that it needs of a batch, which is never followed as one run. */
#define LIVE_BATCH_EVENTS \
    (1U << PAWL_EVENT_MODEL_STARTED | 1U << PAWL_EVENT_WARNING | 1U << PAWL_EVENT_RUN_PARKED)
/* Changes to DRIVE_ONE, before any run is driven. */
void live_follow_one(live *l);
/* Says if the run waits for its session, or for long to wake or retry, unless that was said last. */
void live_tell_waits(live *l, val report);
/* Before one run is driven alone: forgets the last one, and tells what this one waits for. */
void live_begin(live *l, val report);
/* Draws the progress bar. `summary` follows it. */
void live_progress(live *l, size_t done, size_t total, const char *summary);
/* Ends or wipes the line under way. */
void live_pause(live *l);
/* Whether the text that was last streamed to standard output is this output. */
bool live_has_shown(live *l, val output);
