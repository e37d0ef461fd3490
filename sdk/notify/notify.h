/* Notifications. When a run needs someone or ends, the commit that says so also starts a run of
 * NOTIFY_WORKFLOW for each of its targets that wants to hear. So one is as durable as what it tells of. */
#pragma once

#include "engine/run/world.h"
#include "sdk/notify/targets.h"

#include <pawl/host.h>

/* announce.c */

/* The world's `announce`. */
void notify_announce(void *host, struct run *r, const char *what, const char *occasion, val about);
/* For a run that the store set aside as it was claimed. This takes a write of its own. */
void notify_of_damage(pawl_host *h, const run_info *info, const char *why);
/* What the ids of a family's notifications start with. */
const char *notify_id_prefix(arena *a, const char *root);

/* deliver.c */

bool notify_is_delivered(const run_info *info);
/* False if the store holds no notification at all, which spares a batch a look for each of its runs. */
bool notify_may_have_any(pawl_host *h, arena *a);
/* Appends to the list `ids` the notifications of this run's family that are neither delivered nor cancelled.
 */
val notify_undelivered(pawl_host *h, arena *a, const char *run_id, val ids);
/* Drives those of them that are due through one attempt, and gives up once none has moved for `patience_ms`.
 * Returns the ids of those that are still not delivered. */
val notify_deliver(pawl_host *h, arena *a, val ids, int64_t patience_ms);
