/* A run's place in the queue that its setting "queue" names, from before its first call until just before
 * its END. These do nothing for any scope but the top one.
 *
 *  1. A place is taken only by a commit whose condition is that fewer runs than the limit hold one.
 *  2. No wake-up is lost. A run commits its row in the line and then reads the count; one that leaves commits
 *     the count and then reads the line, again on every replay. So at least one of them sees the other.
 *
 * The note "queue" is "waiting", "holding" or "left". A rewind takes it back, so a run that is retried needs
 * a place again. */
#pragma once

#include "engine/scope/scope.h"

/* Returns NULL once it holds a place, wants none or is cancelled; else why it can never have one. */
val queue_enter(scope *c);
/* True if it had a place to give up. That takes a commit, after which anything may have changed. */
bool queue_leave(scope *c);
/* The names of the queues that the run and its ancestors are in, or NULL. */
val queue_lineage(const run *r, arena *a);
