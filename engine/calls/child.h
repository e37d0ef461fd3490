/* Child runs. Parent and child talk through notes on each other's calls: the child sends "ask:CALL" for the
 * parent's approvers and "done" with its END, and the parent sends "reply". What the child must know of its
 * parent is its family: {"call", "depth", "heard"?, "always"?, "budgets"?}. */
#pragma once

#include "engine/scope/scope.h"

/* `name` and `settings` may be NULL. */
val child_call(scope *c, const char *workflow, val input, const char *name, val settings);
/* The part of a child call's scope that follows the start. */
val child_await(scope *c);
/* Tells the run's parent, if it has one, how it ended. */
void child_report(run *r, slice end_body);
/* The members of `over` laid over those of `under`. Either may be NULL. */
val settings_merge(arena *a, val under, val over);
