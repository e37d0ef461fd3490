/* Policies: lists of rules that answer approvals by request and by the fields of their data. A rule is
 * {request?: globs, match?: {dotted field: globs}, action: approve|reject|propagate, reason?}. Where a value
 * can be read in several ways, an approving rule must match all of them, and any other rule just one. */
#pragma once

#include "engine/value/value.h"

/* NULL if `rules` can be used (null is no rules); else a failure with the code "invalid", whose data is the
 * path of the bad member as a list of indexes and keys. */
val policy_check(arena *a, val rules);

/* The first of the checked `rules` that matches, or NULL. Out of memory it returns a failure. */
val policy_match(arena *a, val rules, const char *request, val data);
/* The member that a dotted name such as "args.0" leads to, or NULL. */
val policy_field(val data, slice field);
