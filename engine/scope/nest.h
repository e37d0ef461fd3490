/* Starting a scope inside another, and closing it: its undo steps if it failed, then its END. */
#pragma once

#include "engine/scope/call.h"

typedef struct {
    call call;
    scope_fn fn;
    void *data;
    thread_mode thread;
    const char *lock, *thread_name, *session;
} nested;

/* Opens the call, and starts a scope for it unless it has ended. NULL if it is skipped. The new scope is the
 * node's `waiter`, and does not run before the caller yields, so the caller may still adjust it. Whatever
 * `what` points to must last as long. */
node *nest_spawn(scope *c, const nested *what);
void nest_start(scope *c, node *n, const nested *what); /* for a call that is open already */
void nest_join(scope *c, const node *n);
/* Spawns, joins and adopts. */
val nest_call(scope *c, const nested *what);
val nest_result(scope *c, node *spawned);

void nest_start_top(run *r, val input);
_Noreturn void nest_close(scope *c, val result);
val nest_halt(scope *c, val result);
