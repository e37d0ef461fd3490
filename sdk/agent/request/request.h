/* Getting one reply to a scope's thread. That may take several model calls: shorter ones while the
 * conversation does not fit, and then ones to each fallback while a model is unavailable. Each choice follows
 * from the recorded failure before it, so a replay makes the same. */
#pragma once

#include "sdk/flow/flow.h"

/* What all the requests of one pawl_llm call share. */
typedef struct {
    val model;                 /* checked settings */
    val system, tools, schema; /* each may be NULL */
    val hash;                  /* of those three */
    val opening;               /* the thread's head once the question was in it */
    pawl_fn before_request;
} request_plan;

/* The reply of sdk/model/model.h, with its message ready for the thread; or the scope's failure. `*state` is
 * the object that a round hands the next, and gains "fallbacks" and "room" as they are learnt. */
val request_reply(scope *c, const request_plan *plan, val *state);
/* The settings of the model that is in use in this state. */
val request_model(const request_plan *plan, val state);

val request_hash(arena *a, const val *parts, size_t count);
/* Calls a hook of pawl_llm_opts, which may be NULL. Returns NULL, or the failure that ends the call. */
val request_hook(scope *c, pawl_fn hook, val input);
