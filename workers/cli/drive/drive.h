/* Drives runs until each ends or needs someone, asks that someone if they are there, and reports. The host
 * is open, with DRIVE_ONE or DRIVE_MANY. These return the exit code. */
#pragma once

#include "workers/cli/cli.h"

/* With --detach it only says that the run is queued. */
int drive_one(cli *c, const char *run);
/* The same for a turn of a chat, which a diverted Ctrl-C cancels. */
int drive_turn(cli *c, const char *run, bool *ended);

typedef struct {
    const char *id;
    size_t line; /* in the batch file; 0 for a run that exists already */
    slice input; /* as JSON */
    val outcome; /* its report or a failure; NULL until it settles */
} drive_job;

typedef struct {
    const char *workflow; /* NULL for runs that exist already */
    const char *name;
    val settings;
    const char *file; /* that the lines are in */
    int64_t parallel;
    drive_job *jobs;
    size_t count;
} drive_batch;

int drive_many(cli *c, const drive_batch *batch);

/* Gives each of these notifications that is due one attempt, and says if any is still not delivered. */
void drive_notifications(cli *c, val ids);
