/* What the parts of a turn share. They find the turn's facts in the local TURN:
 *   {"settings", "pipeline", "message", "text": the message as text} */
#pragma once

#include "engine/value/value.h"

#include <pawl/pawl.h>

#define TURN "pawl.turn"
#define TURN_SCOPE "turn"
#define HANDLER_SCOPE "handler:" /* and its name */
/* True in a turn whose response checks can all be run on text as it arrives. */
#define TURN_STREAMS "pawl.streams"
/* Set in just the scope whose pawl_llm gives the answer. */
#define TURN_ANSWERS "pawl.answers"

val turn_fact(pawl_ctx *c, const char *key);
val turn_agent(pawl_ctx *c, const char *key);
/* A string as it is, a failure's message, and anything else as JSON. */
val turn_text(val content);

/* checks.c */

/* Runs the checks of `subject`'s hook. Returns {"label"?, "check"?, "reason"?}, with the last two from the
 * first that blocked. A check that could not be run fails the scope. With `guard`, a guard model may be
 * asked. */
val checks_run(pawl_ctx *c, val subject, bool guard);
val checks_subject(const char *hook, val content, bool deterministic);
/* True if a message with this label may not be sent to this model. */
bool checks_bar(pawl_ctx *c, val label, val model);
bool checks_can_stream(val pipeline);

/* earlier.c: screens the setting "history", and adds it to the thread. False if a check blocked it. */
bool earlier_admit(pawl_ctx *c, val refusal);

/* handlers.c. A reply is {"answer", "metadata"?, "handler", "trace", "guard_output"?}. */

/* The first reply, null if all passed, or a failure. */
val handlers_answer(pawl_ctx *c, val label);
val handlers_open(pawl_ctx *c, const char *name);

/* toolset.c */

/* The agent's tools, each of which is checked before and after. NULL if the scope has failed. */
const pawl_tool_def *toolset_offer(pawl_ctx *c, size_t *count);
/* Calls one for a handler. */
val toolset_call(pawl_ctx *c, const char *name, val arguments, val handler);
