/* Models, tools and conversations. Every scope has a conversation, its thread, which pawl_llm continues. */
#ifndef PAWL_LLM_H
#define PAWL_LLM_H

#include <pawl/workflow.h>

/* A step or a workflow that a model may call. The calls of one reply run as the branches of a fork, each in a
 * fresh thread. Arguments are checked against `parameters` first. A failure or a rejection goes back to the
 * model as the call's result. */
typedef struct {
    const char *name; /* NULL means the step's */
    const char *description;
    const char *parameters;    /* a JSON Schema; NULL for no parameters */
    const pawl_step_def *step; /* one of these two */
    pawl_fn workflow;
    bool ask;        /* pawl_approve each call first, under the tool's name */
    bool polling;    /* the same call may rightly be made again and again */
    bool unchecked;  /* the model sees `parameters`, of any dialect, and the tool checks its own arguments */
    pawl_val config; /* for `workflow`, which reads it as the local "config" */
    PAWL_RESERVED;
} pawl_tool_def;

typedef struct {
    const char *system; /* goes in front of each request, and is not kept in the thread */
    const char *prompt; /* with `input` after it, the user's message; with neither, none is added */
    pawl_val input;
    const char *schema; /* a JSON Schema for the answer, which is then a value and not a string */
    const pawl_tool_def *tools;
    size_t tool_count;
    pawl_val model;      /* the keys of an agent file's `model:`; NULL means the setting "model" */
    int64_t max_rounds;  /* requests in all; 0 means 25 */
    int64_t max_repairs; /* further tries at an answer that misfits `schema`; 0 means 2, and -1 none */
    /* These run in each round, may make durable calls, and end the whole call if they return a failure. */
    pawl_fn before_request; /* input: the settings of the model that is about to be asked, fallbacks too */
    pawl_fn after_reply;    /* input: a message of the model's that is not the answer */
    PAWL_RESERVED;
} pawl_llm_opts;

/* Asks the model, and runs the tools that it calls, until it answers. Fails with "model", "max_rounds",
 * "repeating", "refusal" or "bad_answer". However it ends, each call in the thread has its result. */
PAWL_API pawl_val pawl_llm(pawl_ctx *c, const char *name, const pawl_llm_opts *opts);

typedef enum { PAWL_SYSTEM, PAWL_USER, PAWL_ASSISTANT } pawl_role;

/* Adds a message to this scope's thread. */
PAWL_API void pawl_say(pawl_ctx *c, pawl_role role, const char *text);
/* In a tool: adds a message to the thread that called it, after the results of this round. Elsewhere it is
 * pawl_say. */
PAWL_API void pawl_say_after(pawl_ctx *c, pawl_role role, const char *text);
/* Takes back all that was added to this scope's thread since it began, even if it has failed. */
PAWL_API void pawl_unsay(pawl_ctx *c);
/* This scope's thread, oldest first: {"role", "content", ...}. */
PAWL_API pawl_val pawl_messages(pawl_ctx *c);

#endif
