/* Where a tool's HTTP request goes and the headers that it carries, with the secrets read from the
 * environment; and what the way that it ended means for another attempt. */
#pragma once

#include "engine/base/effect.h"
#include "workers/base/secrets.h"
#include "workers/http/http.h"

typedef struct {
    const char *url;
    const char **headers; /* as http_request takes them */
    const char *shown;    /* for messages: the URL without its query, or the variable that holds it */
} address;

/* From "url" or "url_env", "query", "headers", "bearer_env", "headers_env" and "query_env" of `settings`,
 * whose headers replace those of the object `usual`. The secrets that it reads go into `hidden`, and all else
 * into `a`. False, with `why` set, if a variable is not fit for use, or if `a` has failed. */
bool address_read(address *to, arena *a, val settings, val usual, secrets *hidden, problem *why);

effect_verdict address_judge_status(int status, bool once);
effect_verdict address_judge_outcome(const http_outcome *outcome, bool sent);
/* Puts a status other than 2xx into words, with the start of `body`. Never NULL. */
const char *address_explain(arena *a, const http_call *call, slice body, const secrets *hidden);
