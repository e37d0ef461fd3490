/* Agent files, and the options that stand for parts of one, as the settings of a run:
 *
 *   {"agent"?: see sdk/agent/agent.h, "model"?, "budget"?: {"cost"?, "tokens"?, "time_ms"?}, "policy"?,
 *    "queue"?, "notify"?}
 *
 * Files that they name are read in and paths are made absolute, so a run needs no file once it has started.
 * A failure's message starts with FILE:LINE, or with the option. */
#pragma once

#include "engine/value/value.h"

/* Any may be NULL. All but the first are a file, or YAML that starts with { or [. */
typedef struct {
    const char *agent_file;
    const char *model;  /* replaces the file's */
    const char *budget; /* is laid over the file's */
    const char *policy; /* goes in front of the file's */
    const char *queue;  /* replaces the file's */
    const char *notify; /* likewise */
} agentfile_sources;

val agentfile_settings(arena *a, const agentfile_sources *sources);
/* The settings in one file, whether it holds an agent, or a model, script, budget, policy or skill alone. */
val agentfile_check(arena *a, const char *path);
/* Puts FILE:LINE in front of a failure whose data is a path into the agent file, as pipeline_of's are. */
val agentfile_locate(arena *a, const char *path, val failure);
