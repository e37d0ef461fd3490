/* Asking a person, on behalf of an open call. The note "request" records that it asked, and the decision
 * arrives as the note "decision". One call may ask again and again, each time in a new round. */
#pragma once

#include "engine/scope/scope.h"

typedef struct {
    wait_kind kind;
    const char *name, *message;
    val payload, schema;
    int64_t timeout_ms;
    bool shielded;   /* a cancel does not withdraw it */
    const char *key; /* the idempotency key of a step in doubt */
} question;

/* Returns the decision, or NULL if the scope was cancelled first. */
val request_ask(scope *c, node *n, int64_t round, const question *q);
bool request_was_made(scope *c, const node *n, int64_t round);
val request_value(scope *c, val decision, val otherwise);
/* Withdraws the call's request, if it has one that is pending. */
void request_withdraw(scope *c, node *n);
