/* Keeps secrets that were read from the environment out of whatever is recorded or shown. Each occurrence,
 * as it is or escaped for JSON or a URL, becomes `[secret NAME]`. A zeroed set is empty. */
#pragma once

#include "engine/value/value.h"

typedef struct secret secret;

typedef struct {
    secret *first;
} secrets;

/* Copies both strings into `a`; false if out of memory. A value under LIMIT_SECRET_LEAST_BYTES is not
 * hidden: it would match by chance, and the marks would spell it out. */
bool secrets_add(secrets *s, arena *a, const char *name, const char *value);
/* Adds the variables that an effect's member "hide" names; see sdk/flow/secret_names.h. */
bool secrets_add_named(secrets *s, arena *a, val hide);
/* The variable's value, without the white space that it picks up from a file or a paste. Empty if unset. */
slice secrets_read(const char *name);

/* For text that comes in pieces: moves `pending` to the end of `out`, but for a tail that may be the start
 * of a secret. That stays until more has been added, or until the call that says `last`. */
void secrets_filter(const secrets *s, buf *pending, bool last, buf *out);

/* `v` with every string, key and failure message filtered. It shares members with `v`. */
val secrets_hide(const secrets *s, arena *a, val v);
