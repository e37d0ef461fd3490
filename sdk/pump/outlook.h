/* The part of a pump that learns what has happened outside its host: commands for its runs, schedules that
 * others have stored, and the loss of its lease. The reading is done with a batch's write, so a slow store
 * does not hold up the thread that drives runs. */
#pragma once

#include "journal/store.h"

#include <pawl/host.h>

typedef struct {
    store_standing standing; /* as it was last seen */
    bool wanted, under_way;
    arena arena; /* for what was read: */
    const char **runs_with_mail;
    size_t run_count;
    int64_t tick_ms;
} outlook;

/* If the lease was lost since the last call, this drops every run unwritten and stops its effects. */
void outlook_check_lease(outlook *o, pawl_host *h);

/* A run whose read fails is dropped with what it has not written, so no scope runs while the store is away.
 * For one that was running when it went: true, after a pause, if the read is worth trying again. */
bool outlook_waits_out(store *s, store_result result);

/* With each batch: before its write, beside it on the same thread, and after it. The first is true if there
 * is reading to do. */
bool outlook_begin(outlook *o);
void outlook_read(outlook *o, pawl_host *h);
void outlook_end(outlook *o, pawl_host *h);
