/* Who may ask, and from where. A token is {"name", "token", "read_only"?, "start_only"?}. */
#pragma once

#include "engine/value/value.h"

#define MAIN_TOKEN_NAME "admin"

val access_new_secret(arena *a);
/* The main token, then those of `file`, which may be NULL; or a failure. */
val access_tokens(arena *a, const char *main_secret, const char *file);
/* The name of a token that could be guessed, or NULL. */
const char *access_weak_token(val tokens);
/* The token that an Authorization header bears, or NULL. */
val access_identify(val tokens, const char *authorization);

/* A page elsewhere can point its own name at this machine, so only names that we know will do. */
bool access_allows_host(val hosts, const char *host);
bool access_allows_origin(val hosts, const char *host, const char *origin);
