/* What the public durable calls share. */
#pragma once

#include "engine/scope/nest.h"
#include "sdk/flow/id.h"
#include "sdk/value/reserved.h"

#include <pawl/pawl.h>

/* NULL if `c` is the scope that is running. Otherwise it fails the current frame, and returns that failure.
 */
val flow_misuse(const scope *c, const char *function);
/* Fails the scope for a bad argument, and returns its sticky error. The call still takes its number. */
val flow_refuse(scope *c, const char *function, const char *format, ...) PRINTF_LIKE(3, 4);
/* flow_misuse, and then flow_refuse if there is a `flaw`. The macro is for a function that takes options. */
val flow_enter(scope *c, const char *function, const char *flaw);
#define FLOW_ENTER(c, opts) flow_enter(c, __func__, RESERVED_FLAW(opts))
/* The JSON Schema in `text`; NULL for NULL; or a failure that says it is `whose`. */
val flow_schema(arena *a, const char *text, const char *whose);

/* Installs the approver that the run's setting "policy" asks for. */
void approval_use_run_policy(scope *top);
/* pawl_approve, with the schema parsed. */
val approval_ask(scope *c, const char *name, val payload, const pawl_approve_opts *opts, val schema);
