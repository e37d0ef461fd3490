/* The handlers, checks and tools that are written in C. A turn knows each by its description,
 * {"kind": "handler" | "opener" | "check" | "tool", "name", "origin": "program" or a plugin's path, ...}. */
#pragma once

#include "sdk/app/app.h"

#include <pawl/agent.h>

typedef struct {
    val description;
    pawl_fn fn;
    pawl_tool_def tool;
} extension;

/* The descriptions of the app's, then of those of the agent's plugins; or a failure. */
val extensions_list(pawl_app *app, arena *a, val agent);
/* The same, with the "file" that holds each of the program's own: itself, or a plugin that it loaded. */
val extensions_with_files(const pawl_app *app, arena *a, val descriptions);
/* Those that there were when the turn began, so that a resume has the same. */
val extensions_of_turn(pawl_ctx *c, val agent);
/* If this program lacks it, the run parks as diverged, and this does not return. */
const extension *extensions_need(pawl_ctx *c, val description);
