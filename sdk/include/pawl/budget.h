/* Budgets: limits on the cost, tokens and time of a scope or a run. */
#ifndef PAWL_BUDGET_H
#define PAWL_BUDGET_H

#include <pawl/workflow.h>

/* 0 is no limit. A run's setting "budget", an object with these keys, puts the whole run under one. */
typedef struct {
    int64_t cost; /* micro-dollars */
    int64_t tokens;
    int64_t time_ms; /* while a step, program or model call is at work */
    PAWL_RESERVED;
} pawl_budget_opts;

/* Runs `fn` as a scope under limits that its branches and child runs share. When one is reached, the approval
 * "budget" is asked outside the scope, with {"budget", "what", "limit", "spent", "need", "add"}. Approving
 * adds `add`, or the amount that it gives as its value: a number in the units above, or text such as "$0.50"
 * or "10m". Rejecting cancels the scope and returns its last draft, or else fails with "budget". */
PAWL_API pawl_val pawl_budget(pawl_ctx *c, const char *name, pawl_fn fn, pawl_val input,
                              const pawl_budget_opts *opts);
/* Saves what the innermost budget of this run returns if it is refused more. */
PAWL_API pawl_val pawl_draft(pawl_ctx *c, pawl_val draft);
/* Adds to the run's cost and to its budgets, from a workflow or from a step body. */
PAWL_API pawl_val pawl_spend(pawl_ctx *c, int64_t cost, int64_t tokens);
PAWL_API void pawl_bill(pawl_io *io, int64_t cost, int64_t tokens);

#endif
