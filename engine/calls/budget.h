/* Budgets. What is left of one is kept in shared rows, so that branches and child runs draw on one counter,
 * which changes in the same commit as the record that explains it. Work reserves its worst case, then
 * settles.
 *
 * A budget's own scope, its keeper, runs the body as its first call. Work that does not fit leaves the note
 * "need:RUN" on the keeper and waits; the keeper then raises the effect "budget" as its next call. */
#pragma once

#include "engine/scope/scope.h"
#include "engine/shared/requests.h"

/* `limits` is {"cost"?, "tokens"?, "time_ms"?}. */
val budget_call(scope *c, const char *name, scope_fn fn, val input, val limits);
val budget_draft(scope *c, val draft);
/* The measure, such as "cost", of which a request asks for more. NULL if it is not a budget's. */
const char *budget_asked_for(arena *a, const request *q);
/* Charges at once, then waits while that leaves a budget overdrawn. */
val budget_spend(scope *c, spend spent);

/* Waits until `worst` fits, then reserves it along with the note "attempt" on `n`. With `force` it does not
 * wait. False if the scope was cancelled, or the host began to close, first. */
bool budget_reserve(scope *c, const node *n, spend worst, val note, bool force);
void budget_settle(scope *c, spend reserved, spend spent);
/* The name of a budget that limits the scope's cost, or NULL. */
const char *budget_limiting_cost(const scope *c);

/* Time counts while any effect of the run is under way inside the budget. */
void budget_start_clock(scope *c);
void budget_stop_clock(scope *c);
/* Trips the budgets whose time is up. Returns when the next one's will be, or 0. */
int64_t budget_watch_time(scope *c);

/* The scope's budgets as a child run needs them, or NULL; and the other way. */
val budget_describe(const scope *c, arena *a);
void budget_inherit(scope *top, val described);
/* Deletes the rows of the budget whose keeper is `c`. */
void budget_discard(scope *c);
