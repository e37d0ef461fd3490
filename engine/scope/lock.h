/* A scope's lock and its named thread, which it holds from before its function runs until its END. The note
 * "locked" records that it got them, and where the thread then stood. */
#pragma once

#include "engine/scope/scope.h"

/* NULL once it has them, or if it wants none; else why it never will. */
val lock_acquire(scope *c);
void lock_release(scope *c);
