/* Signs a request as Standard Webhooks lays down, so that its libraries can check it. */
#pragma once

#include "journal/base/problem.h"
#include "workers/base/secrets.h"

/* `headers` with webhook-id, webhook-timestamp and webhook-signature, which covers both and the body. The
 * secret is read from `variable`, and goes into `hidden`. NULL, with `why` set, if it is not fit for use. */
val signature_add(arena *a, val headers, const char *variable, const char *id, slice body, secrets *hidden,
                  problem *why);
