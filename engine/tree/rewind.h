/* Going back in a whole tree, for a retry or a rerun. Calls are dropped, to be made again under new ids, and
 * the scopes around them are reopened. What does not depend on them, such as other branches, stays.
 *
 * A step that was undone never counts as done: going back into a scope whose undo steps ran goes back to
 * before each of those steps as well. */
#pragma once

#include "engine/tree/tree.h"

typedef struct {
    tree *tree;
    arena *arena;
    bool repeat_once;
    /* Results */
    val refusal;                   /* a failure; the tree is then of no further use */
    val dropped, reopened;         /* lists of call ids, as a REWIND holds them */
    uint64_t from;                 /* the first call that is made again; 0 if none */
    const node *target, *replaced; /* of rewind_to_call */
} rewinding;

/* To the calls that made the run fail. */
void rewind_to_failure(rewinding *w);
/* To just before `n`. With `replace`, it is not going to be made again, since the caller has its result. */
void rewind_to_call(rewinding *w, node *n, bool replace);
