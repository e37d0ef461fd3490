/* Workflows: plain C functions whose durable calls are recorded. Resuming calls the function again and
 * hands each durable call its recorded result, so between those calls it must be deterministic.
 *
 * A durable call that fails makes its failure the scope's sticky error. Later durable calls then do nothing
 * and return it, and the scope fails with it whatever the function returns. */
#ifndef PAWL_WORKFLOW_H
#define PAWL_WORKFLOW_H

#include <pawl/step.h>

/* A workflow, or the body of a scope. */
typedef pawl_val (*pawl_fn)(pawl_ctx *c, pawl_val input);

typedef struct {
    const char *message; /* shown to the person */
    int64_t timeout_ms;  /* 0 waits for ever */
    PAWL_RESERVED;
} pawl_approve_opts;

/* Waits until a person approves `payload`, and returns it. Fails with "rejected" or "expired". */
PAWL_API pawl_val pawl_approve(pawl_ctx *c, const char *name, pawl_val payload,
                               const pawl_approve_opts *opts);

#endif
