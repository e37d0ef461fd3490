/* A scope's session: a conversation that runs take turns at. The scope stands in the session's line, starts
 * from its head when it comes to the front, and moves the head as it leaves, just before its END.
 *
 * The note "session" is [name, "waiting" | "holding" | "left"]. A rewind takes it back, so a turn that is
 * retried stands in line again. */
#pragma once

#include "engine/scope/scope.h"

/* NULL once it holds it, or if it wants none; else why it never will. */
val session_enter(scope *c);
/* True if it had one to leave. That takes a commit, after which anything may have changed. */
bool session_leave(scope *c);
