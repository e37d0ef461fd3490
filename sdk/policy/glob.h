/* The globs of policies. `?` is one character and `*` any number, neither of them '/'; `**` crosses '/',
 * and as a whole segment may stand for no folder at all. A backslash makes the next character plain.
 * fnmatch has no `**`, and follows the program's locale. */
#pragma once

#include "journal/base/buf.h"

/* Why `glob` cannot be used, or NULL. */
const char *policy_glob_fault(slice glob);
/* `glob` has no fault. The time is at most the product of the two lengths. */
bool policy_glob_matches(slice glob, slice text);
