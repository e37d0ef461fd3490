/* The part of a pump that starts scheduled runs. It keeps no schedule in memory: it reads the first rows of
 * stored.h's ticks, and adds a submission to the batch for each that is due. That holds the START and the
 * schedule's guarded rows, so of several hosts one wins, and a crash leaves a time either taken or still due.
 */
#pragma once

#include "journal/store.h"

#include <pawl/host.h>

typedef struct {
    arena arena; /* for the batch on its way */
    buf ticks;
    bool declared;   /* the app's schedules are in the store */
    bool held;       /* a schedule waits for its last run to end */
    int64_t next_ms; /* when to look again: 0 for never, and any past time for at once */
    int64_t quiet_until_ms;
} ticker;

void ticker_free(ticker *t);
/* Stores the app's schedules. If it cannot, it warns, and tries again at each look. */
void ticker_declare(ticker *t, pawl_host *h);
void ticker_look_soon(ticker *t);
/* From any thread: when the first tick is due, as for `next_ms`. That is then given to ticker_expect. */
int64_t ticker_peek(pawl_host *h);
void ticker_expect(ticker *t, int64_t time_ms);
/* Appends a `store_op *` to `ops` for each tick that is due, and returns whether there were any. */
bool ticker_add(ticker *t, pawl_host *h, buf *ops);
/* Both after each batch. Its runs' commits may have changed a schedule, or ended a run that one waits for. */
void ticker_notice(ticker *t, store_op *const *commits, size_t count);
void ticker_written(ticker *t, pawl_host *h);
