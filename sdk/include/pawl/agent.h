/* Agents. A turn is a run of the workflow PAWL_AGENT, which every host has. Its input is the user's message
 * and its output the answer. Its settings are those that pawl_agent_file gives, with any of these:
 *
 *   "session"  the conversation that it continues
 *   "opener"   the opener that answers it, in place of a message
 *   "profile"  the profile of the agent file that orders its handlers
 *   "history"  earlier messages that the caller kept, as {"role": "user" | "assistant", "content"}
 *
 * Every turn goes through the input screen, the handlers in order, the model if none of them answered, and
 * the response checks. What a program registers here applies to all of its agents. */
#ifndef PAWL_AGENT_H
#define PAWL_AGENT_H

#include <pawl/host.h>
#include <pawl/llm.h>

#define PAWL_AGENT "pawl.agent"

/* Reads an agent file into settings for pawl_start. A failure's message starts with FILE:LINE. */
PAWL_API pawl_val pawl_agent_file(const char *path);

/* A handler answers a turn with no model. It runs as a scope with the input {"message", "session", "label"},
 * and returns a string, pawl_reply, or null to pass the turn on. If it fails, so does the turn. */
typedef struct {
    const char *name;
    pawl_fn fn;
    const char *trace; /* what a trace says that it did; NULL means its name */
    bool guard_output; /* its answers repeat what others wrote, so the output guard reads them too */
    bool opener;       /* it sees no messages, and runs only for a turn that names it */
    PAWL_RESERVED;
} pawl_handler_def;

PAWL_API void pawl_add_handler(pawl_app *app, const pawl_handler_def *handler);
/* An answer with `metadata` for the record. */
PAWL_API pawl_val pawl_reply(pawl_val answer, pawl_val metadata);
PAWL_API void pawl_add_tool(pawl_app *app, const pawl_tool_def *tool);

typedef enum {
    PAWL_PRE_TURN,    /* text: the message. A block refuses it. */
    PAWL_PRE_MODEL,   /* text: what was added since the model last spoke. A block refuses the turn. */
    PAWL_PRE_TOOL,    /* text: the arguments as JSON. A block goes to the model as the call's failure. */
    PAWL_POST_TOOL,   /* text: the result. Likewise. */
    PAWL_PRE_RESPONSE /* text: whatever the user is about to see. With one of these, answers do not stream. */
} pawl_hook;

/* `fn` runs as a scope with the input {"hook", "text", "content"?, "tool"?, "handler"?}, and returns null to
 * allow or pawl_block. If it fails, it blocks. */
PAWL_API void pawl_add_check(pawl_app *app, const char *name, pawl_hook hook, pawl_fn fn);
/* `match` is the part of the text that no output may show. NULL means all of a tool's result or a response,
 * and nothing at the other hooks. */
PAWL_API pawl_val pawl_block(const char *reason, const char *match);
/* Runs a check in any workflow, and adds its row to the run's audit. `subject` is its input, of which only
 * "hook", "handler", "deterministic" and a digest of "text" are recorded. With the hook "pre_response" it
 * runs even in a scope that has failed or is cancelled. Returns {"decision": "allow" | "block", "reason"?}.
 */
PAWL_API pawl_val pawl_check(pawl_ctx *c, const char *name, pawl_fn fn, pawl_val subject);

/* Looking. docs/objects.md gives the members of each object. All of them mask what the checks match. */

/* The rows of any run's audit, oldest first. */
PAWL_API pawl_val pawl_audit(pawl_host *host, const char *run);
/* A turn's events, each with its audit rows. */
PAWL_API pawl_val pawl_trace(pawl_host *host, const char *run);
/* Most recently used first. */
PAWL_API pawl_val pawl_sessions(pawl_host *host);
/* One session, with its "messages" and the "runs" of its turns. */
PAWL_API pawl_val pawl_session(pawl_host *host, const char *name);

#endif
