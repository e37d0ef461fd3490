/* What stands between a workflow and what it may not do alone: approvals, the handlers and policies that
 * answer them, and budgets. */
#ifndef PAWL_GUARD_H
#define PAWL_GUARD_H

#include <pawl/workflow.h>

typedef struct {
    const char *message; /* shown to the person */
    int64_t timeout_ms;  /* 0 waits for ever */
    const char *schema;  /* a JSON Schema that an answer's value must fit */
    PAWL_RESERVED;
} pawl_approve_opts;

/* Raises the effect `name`. Handlers hear it first; if they leave it open, it waits for a person. Returns the
 * value that came with the approval, or else `payload`. Fails with "rejected" or "expired". */
PAWL_API pawl_val pawl_approve(pawl_ctx *c, const char *name, pawl_val payload,
                               const pawl_approve_opts *opts);

/* Every handler is heard, innermost first, until one rejects. Otherwise PAWL_PROPAGATE beats PAWL_APPROVE,
 * and the value of the outermost approval wins. */
typedef enum {
    PAWL_PASS,     /* no opinion; so is returning null */
    PAWL_APPROVE,  /* value: what pawl_approve returns; may be NULL */
    PAWL_REJECT,   /* value: the reason, a string; may be NULL */
    PAWL_PROPAGATE /* a person must decide */
} pawl_verdict;

/* From here to the end of this scope, `handler` hears what is raised in it, child runs included. It runs as
 * a scope with the input {"effect", "message", "data"}, sees this scope's locals, and returns pawl_answer.
 * What it raises itself is heard only by the handlers outside it. If it fails, so does the approval. */
PAWL_API void pawl_handle(pawl_ctx *c, const char *name, pawl_fn handler);
PAWL_API pawl_val pawl_answer(pawl_verdict verdict, pawl_val value);
/* Adds a handler that answers from a list of rules, {"effect"?, "match"?: {field: glob}, "action",
 * "reason"?}, of which the first that matches wins. A run's setting "policy" is its outermost one. */
PAWL_API void pawl_policy(pawl_ctx *c, const char *name, pawl_val rules);

/* 0 is no limit. A run's setting "budget", an object with these keys, puts the whole run under one. */
typedef struct {
    int64_t cost; /* micro-dollars */
    int64_t tokens;
    int64_t time_ms; /* while a step, program or model call is at work */
    PAWL_RESERVED;
} pawl_budget_opts;

/* Runs `fn` as a scope under limits that its branches and child runs share. When one is reached, the effect
 * "budget" is raised outside the scope, with {"budget", "what", "limit", "spent", "need", "add"}. Approving
 * adds `add`, or the number that it gives as its value. Rejecting cancels the scope and returns its last
 * draft, or else fails with "budget". */
PAWL_API pawl_val pawl_budget(pawl_ctx *c, const char *name, pawl_fn fn, pawl_val input,
                              const pawl_budget_opts *limits);
/* Saves what the innermost budget of this run returns if it is refused more. */
PAWL_API pawl_val pawl_draft(pawl_ctx *c, pawl_val draft);
/* Adds to the run's cost and to its budgets, from a workflow or from a step body. */
PAWL_API pawl_val pawl_spend(pawl_ctx *c, int64_t cost, int64_t tokens);
PAWL_API void pawl_bill(pawl_io *io, int64_t cost, int64_t tokens);

#endif
