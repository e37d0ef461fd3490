/* Matching a scope's durable calls with its records.
 *
 *  1. Every call takes the next sequence number, even one that is skipped.
 *  2. A call that has a record gets it, whatever has happened since. One that has none is skipped if the
 *     scope has failed or is cancelled; else, if the scope has later records, the run has diverged.
 *  3. A result reaches the caller only by way of its END, so the first pass and a replay see the same. */
#pragma once

#include "engine/scope/scope.h"

typedef struct {
    call_kind kind;
    const char *name;
    val input;
    bool lenient; /* a changed input warns, and does not diverge */
    bool always;  /* it is made even if the scope has failed or is cancelled */
} call;

/* The call's node, open or ended; `c->fresh` tells if it is new. NULL if it is skipped, and then the scope
 * has a sticky error. */
node *call_open(scope *c, const call *k);
/* Counts a call that a failed scope made in vain. After too many in a row it ends the scope, and does not
 * return. A misuse weighs more, since each takes memory for its message. */
void call_ignore(scope *c, unsigned weight);
enum { MISUSE_WEIGHT = 100 };
/* For a call that is no scope. NULL if there is nothing to do, and `*result` is what to return. Else the
 * run is live, and the caller must go on to call_finish. */
node *call_enter(scope *c, const call *k, val *result);
val call_finish(scope *c, node *n, const outcome *o);

/* The scope's next record, or NULL; and taking it as made, without a look. */
node *call_next(const scope *c);
void call_pass(scope *c, node *n);
node *call_begin(scope *c, uint64_t sequence, const call *k);
void call_end(scope *c, node *n, const outcome *o);
/* Takes over the spend, undo steps, thread and queued messages of an ended call. The result is in `a`. */
outcome call_adopt(scope *c, node *n, arena *a);
/* Adopts it, and fails the scope if it failed. */
val call_result(scope *c, node *n);

bool call_name_is_valid(const char *name);
/* `expected` is the record that the code did not match, or NULL if there was none. */
_Noreturn void call_diverge(scope *c, const node *expected, const char *format, ...) PRINTF_LIKE(3, 4);
void call_warn(scope *c, const char *format, ...) PRINTF_LIKE(2, 3);
/* True for the failures that pawl_catch and keep_failures let through. */
bool failure_unwinds(val failure);
