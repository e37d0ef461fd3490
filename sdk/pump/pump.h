/* The pump moves work between the store and the driver, one batch at a time: the driver's commits, then
 * callers' writes, then schedules' ticks, then a claim, all under one sync. It blocks nowhere but in
 * pump_write, and apart from that call one thread uses it. */
#pragma once

#include "engine/run/driver.h"
#include "journal/base/list.h"
#include "sdk/pump/outlook.h"
#include "sdk/schedule/ticker.h"

#include <pawl/host.h>

typedef struct {
    pawl_host *host;
    world world;
    driver *driver;
    buf next, batch;     /* of store_op * */
    buf landed;          /* likewise: written, but the driver hears only once `next` is on its way */
    size_t commit_count; /* at the front of `batch` */
    list submissions;
    ticker ticker;
    outlook outlook;
    val errands; /* in `errand_ids`: notifications that runs here have just started, for the next claim */
    arena errand_ids;
    store_op claim;
    arena claimed;
    uint64_t claim_term;
    bool writing, claiming, claim_wanted, draining, failing;
    bool may_own_strays; /* runs that the store says are this owner's, and that the driver does not hold */
    int64_t wake_ms;     /* when a parked run falls due */
} pump;

bool pump_open(pump *p, pawl_host *host); /* false if out of memory */
/* Abandons whatever is left, as a crash would. */
void pump_close(pump *p);

/* Runs what can run. True if a batch is ready: call pump_write, from any thread, and then pump_written. */
bool pump_turn(pump *p);
void pump_write(pump *p);
void pump_written(pump *p);
/* Has the next batch look for what other processes have done. Call it after a hint, and about once a second.
 */
void pump_poll(pump *p);
/* When the next turn is due: 0 for never, and any past time for at once. */
int64_t pump_next_turn_ms(const pump *p);
/* The same, but for schedules, which never run out. */
int64_t pump_next_work_ms(const pump *p);
bool pump_is_empty(const pump *p);
