/* A tool that is an AnythingLLM skill. Beside the members of any tool (tools.h), it has:
 *
 *   {"via": "skill", "directory", "settings"?, "settings_env"?, "env"?, "pass_env"?, "log"?, "timeout_ms"?,
 *    "keep_alive_ms"?}
 *
 * A call is a series of legs with an approval between each two. A leg is an EFFECT_COMMAND that ends when the
 * skill returns or asks something that has no answer yet. Its input is the tool, with both times set, and:
 *
 *   "arguments", "invocation", "hide"
 *   "answers"?  [{"question", "answer"}...]: all so far, so that any process can take the next leg
 *   "key"?      the idempotency key of the first leg, which stands for the whole call
 *
 * Its result is the skill's text, {SKILL_DIRECT: text} if that is to be the agent's answer, or
 * {SKILL_ASKS: {"payload", "description"}, "key"}. The input {"via", "key", "end": true} stops a process that
 * waits for an answer which will not come. */
#pragma once

#include <pawl/pawl.h>

#define SKILL_ASKS "skill_asks"
#define SKILL_DIRECT "skill_direct"

/* `once`: a leg that a crash cuts short is in doubt. */
pawl_val skill_run(pawl_ctx *c, pawl_val tool, pawl_val arguments, bool once);
/* In a round whose tools have ended: halts with the answer that a skill has given in the model's place, if
 * any. */
void skill_conclude(pawl_ctx *c);
