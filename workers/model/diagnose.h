/* Decides what a model server's error means: whether another attempt can help, and what to tell the user. */
#pragma once

#include "engine/base/effect.h"

typedef struct {
    val settings;
    bool has_key;
    int status;               /* of the HTTP reply; errors come under 200 too */
    const char *should_retry; /* the x-should-retry header, or NULL */
    bool asks_to_wait;
    val error; /* the server's error object, or its text; with secrets hidden already */
} server_error;

typedef struct {
    effect_verdict verdict;
    const char *reason; /* "context", "quota", "key" or NULL */
    const char
        *text; /* one short line: the cause, then the next move if there is one. NULL without memory. */
} diagnosis;

diagnosis diagnose(arena *a, const server_error *e);
