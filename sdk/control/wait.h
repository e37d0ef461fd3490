/* Waiting for a run to settle, alone or as one of a batch. The watch goes on the board before the first look
 * at the store, so no change falls between the two. */
#pragma once

#include "journal/base/limits.h"
#include "sdk/control/start.h"

typedef struct {
    watch watch;
    struct slot *slot;
} lookout;

typedef struct slot {
    lookout own;
    lookout ahead; /* on a run that holds it up in a session or a queue, so that that one is driven too */
    char id[LIMIT_ID_BYTES + 1];
    void *tag;
    starting start;
    list_link link; /* among the free slots, or those being started */
} slot;

void slot_init(slot *s, watcher *w);
/* Watches a run that exists. Returns as slot_look does. */
val slot_attach(pawl_host *h, arena *a, slot *s, const char *id, bool until_end);
/* The run's report or a failure, in `out`; NULL if it has not settled, or the store is away. */
val slot_look(pawl_host *h, arena *out, slot *s, bool until_end);
void slot_unwatch(pawl_host *h, slot *s);

/* As host_enter, for a function that blocks. */
val wait_enter(pawl_host *h, const char *function, arena **a);
val wait_stopped(arena *a); /* the failure that it returns once the host has stopped */
