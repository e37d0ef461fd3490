/* A call that touches the world: a step, a program or a model, with its retries and its doubts.
 *
 *                +------------- failed (until its back-off ends) <----+
 *                v                                                    |
 *     BEGIN -> ready ---> started ---> the effect finishes -----------+---> END
 *               ^ ^          |                   |
 *               | +- lost <--+ crash             +--> blocked: a person says try again, or give up
 *               |            | crash, if `once`  |
 *               +- in doubt <+-------------------+     a probe or a person says done, retry or fail
 *
 * The note "attempt" holds the state. With no note, BEGIN stands for `started`, so that an ordinary step
 * costs two records; under a budget it stands for `ready`, since the attempt must first be paid for. */
#pragma once

#include "engine/scope/call.h"

#define ATTEMPT_LOST "its process ended before the result was recorded"
#define ATTEMPT_UNAVAILABLE "unavailable"

struct action {
    effect_kind kind;
    const char *name;
    const void *code;
    const char *undo; /* the name of its undo step, or NULL */
    bool once, has_probe;
    bool has_fallback; /* out of attempts, or in place of `blocked`, it fails with ATTEMPT_UNAVAILABLE */
    int64_t attempts, delay_ms, max_delay_ms; /* 0 for the defaults of pawl_retries */
    int64_t timeout_ms;                       /* 0 for none */

    /* A model's request is built only when it is sent, and the call's input just describes it. */
    val (*request)(scope *c, arena *a, const action *act);
    /* What to reserve for the request; false if its cost cannot be known. */
    bool (*worst_case)(val request, spend *worst);
    const void *data;
};

val attempt_call(scope *c, const action *act, val input);
/* Ends an open call of a cancelled scope without its code. */
void attempt_close(scope *c, node *n);
