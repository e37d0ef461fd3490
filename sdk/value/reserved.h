/* Later versions read members from a public struct's reserved space. So every function refuses a struct that
 * has anything there: it is either garbage that they would misread, or a member that this one would ignore.
 */
#pragma once

#include "engine/value/value.h"

#include <pawl/base.h>

/* Takes a pointer to any public struct, or NULL. Gives NULL, or what is wrong. */
#define RESERVED_FLAW(given) reserved_flaw(given, sizeof *(given), sizeof(given)->reserved_)
/* The same as an "invalid" failure that names the calling function. */
#define RESERVED_FAILURE(a, given) reserved_failure(a, __func__, RESERVED_FLAW(given))

const char *reserved_flaw(const void *given, size_t bytes, size_t reserved_bytes);
val reserved_failure(arena *a, const char *function, const char *flaw);
