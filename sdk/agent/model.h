/* What the agent layer and the model providers agree on. It is the same for every provider.
 *
 * The input of an EFFECT_MODEL, as a provider gets it:
 *   {"model": settings, "messages": [message...], "tools"?: [{"name", "description", "parameters"}],
 *    "schema"?: the JSON Schema of the answer}
 * A message:
 *   {"role": "system" | "user", "content": string}
 *   {"role": "assistant", "content": string, "calls"?: [call...], "extra"?: what the provider wants back}
 *   {"role": "tool", "call": its id, "name": the tool, "content": string, "error"?: true}
 * A call, whose id is never empty and is unique in its conversation:
 *   {"id", "name", "arguments": object}, or {"id", "name", "unparsed": text, "error": why}
 * The result:
 *   {"message": an assistant message, "finish": "stop" | "tools" | "length" | "refusal"}
 * The provider also fills in the tokens of `spent`, for failed attempts too if the server may bill them.
 * A failure has the code "model", and its message names the server, the cause and the next move. */
#pragma once

#include "engine/effect.h"

/* Checks settings as users write them under `model:`. Returns them in normal form (keywords in lower
 * case, durations as whole milliseconds), which checks as itself, or a failure with the code "invalid"
 * whose data is the path of the bad member, such as ["price", "input"].
 *
 * Every provider takes "provider", "name", "price": {"input", "output"} in dollars a million tokens,
 * "max_tokens" and "attempts". The script provider takes its "rules" inline. */
val model_check_settings(arena *a, val settings);

/* Answers an EFFECT_MODEL from the rules in its settings: sets its outcome, and returns how long the host
 * should let it seem to take, in milliseconds. It calls none of the effect's callbacks. */
int64_t script_answer(effect *e);
