/* The tools of one pawl_llm call: offering them to the model, and running the calls of a reply. */
#pragma once

#include "sdk/flow/flow.h"

typedef struct {
    const pawl_tool_def *tools;
    val offered; /* as a request holds them, in the same order; NULL if there are none */
} toolbox;

/* NULL, or why these tools cannot be offered. */
val toolbox_open(toolbox *box, arena *a, const pawl_tool_def *tools, size_t count);
/* True if every one of the calls is to a tool that is meant for polling. */
bool toolbox_only_polls(const toolbox *box, val calls);
/* Runs the calls side by side, and adds a result for each to the thread, whatever happens. Returns NULL, or
 * a failure that must go on unwinding. A result with more than `most_chars` is cut. */
val toolbox_run(scope *c, const toolbox *box, val calls, size_t most_chars);
/* Adds `failure` to the thread as the result of each call, and runs none. */
void toolbox_decline(scope *c, val calls, val failure);
