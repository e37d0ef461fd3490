/* Asking for approval. The approvers around the scope hear it, innermost first, then those around the run's
 * parent, and if they leave it open a person is asked. Each approver is a recorded scope. */
#pragma once

#include "engine/calls/request.h"
#include "engine/scope/nest.h"

/* In the order of pawl_verdict. */
typedef enum { VERDICT_PASS, VERDICT_APPROVE, VERDICT_REJECT, VERDICT_PROPAGATE, VERDICT_COUNT } verdict;

/* What an approver returns: {"verdict", "value"?}. */
val interrupt_vote(arena *a, verdict v, val value);
/* The approver's scope has `data` as its own. */
void interrupt_use_approver(scope *c, const char *name, scope_fn fn, void *data);
/* Starts the approval, which gives the approved value or a failure. `q` must outlive it. */
node *interrupt_spawn(scope *c, const question *q);
/* True if anything raised in `c` would be heard by an approver. */
bool interrupt_is_heard(const scope *c);
/* The function of a scope that hears a child run's request for it. Returns an answer, with "by". */
val interrupt_hear(scope *c, val raised);
