/* Approvals: what a workflow may not do alone. Approvers and policies answer them, or else a person. */
#ifndef PAWL_APPROVAL_H
#define PAWL_APPROVAL_H

#include <pawl/workflow.h>

typedef struct {
    const char *message; /* shown to the person */
    int64_t timeout_ms;  /* 0 waits for ever */
    const char *schema;  /* a JSON Schema that an answer's value must fit */
    PAWL_RESERVED;
} pawl_approve_opts;

/* Asks for approval of `name`. Approvers hear it first; if they leave it open, it waits for a person. Returns
 * the value that came with the approval, or else `payload`. Fails with "rejected" or "expired". */
PAWL_API pawl_val pawl_approve(pawl_ctx *c, const char *name, pawl_val payload,
                               const pawl_approve_opts *opts);

/* Every approver is heard, innermost first, until one rejects. Otherwise PAWL_PROPAGATE beats PAWL_APPROVE,
 * and the value of the outermost approval wins. */
typedef enum {
    PAWL_PASS,     /* no opinion; so is returning null */
    PAWL_APPROVE,  /* value: what pawl_approve returns; may be NULL */
    PAWL_REJECT,   /* value: the reason, a string; may be NULL */
    PAWL_PROPAGATE /* a person must decide */
} pawl_verdict;

/* From here to the end of this scope, `fn` hears what is asked in it, child runs included. It runs as
 * a scope with the input {"name", "message", "payload"}, sees this scope's locals, and returns pawl_vote.
 * What it asks itself is heard only by the approvers outside it. If it fails, so does the approval. */
PAWL_API void pawl_use_approver(pawl_ctx *c, const char *name, pawl_fn fn);
PAWL_API pawl_val pawl_vote(pawl_verdict verdict, pawl_val value);
/* Adds an approver that answers from a list of rules, {"request"?, "match"?: {field: glob}, "action",
 * "reason"?}, of which the first that matches wins. A run's setting "policy" is its outermost one. */
PAWL_API void pawl_use_policy(pawl_ctx *c, const char *name, pawl_val rules);

#endif
