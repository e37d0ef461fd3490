/* What the agent layer and the model providers agree on. It is the same for every provider.
 *
 * The input of an EFFECT_MODEL, as a provider gets it:
 *   {"model": settings, "messages": [message...], "tools"?: [{"name", "description", "parameters"}],
 *    "schema"?: the JSON Schema of the answer}
 * A message:
 *   {"role": "system" | "user", "content": string}
 *   {"role": "assistant", "content": string, "calls"?: [call...], "extra"?: what the provider wants back}
 *   {"role": "tool", "call": its id, "name": the tool, "content": string, "error"?: true}
 * In a thread, a message with "extra" also has "by", which stands for the model that wrote it. No other model
 * is given that "extra".
 * A call, whose id is never empty and is unique in its conversation:
 *   {"id", "name", "arguments": object}, or {"id", "name", "unparsed": text, "error": why}
 * The result:
 *   {"message": an assistant message, "finish": "stop" | "tools" | "length" | "refusal", "scripted"?: true}
 * "finish" is "tools" exactly when the message has calls. "scripted" marks the script provider's answers,
 * which must not be shown as a model's.
 * The provider also fills in `spent`, for failed attempts too if the server may bill them.
 * A failure has the code "model", and its message names the server, the cause and the next move. Its data is
 * {"reason": "context"}, with the verdict EFFECT_FINAL, if the conversation does not fit the model; or has
 * the reason "quota" or "key", with the verdict EFFECT_NEEDS_PERSON. */
#pragma once

#include "engine/base/effect.h"

enum { MODEL_USUAL_MAX_TOKENS = 8192, MODEL_USUAL_ATTEMPTS = 5 };

/* Providers refuse a conversation that the user has not begun. */
#define MODEL_OPENING "Begin."

val message_new(arena *a, const char *role, val content);
bool message_is(val message, const char *role);

/* Checks settings as users write them under `model:`. Returns them in normal form (keywords in lower
 * case, durations as KEY_ms, defaults filled in), which checks as itself, or a failure with the code
 * "invalid" whose data is the path of the bad member, such as ["price", "input"].
 *
 * docs/models.md has the keys. The script provider takes its "rules" inline, and any model its "fallback". */
val model_check_settings(arena *a, val settings);
/* The "api_key_env" that checking would fill in, or NULL. It leaves fallbacks out, and costs far less. */
const char *model_usual_key(arena *a, val settings);
/* The first of a model and its fallbacks that has no price, or NULL. */
val model_without_price(val settings);

/* Tokens, by what they cost. The three kinds of input do not overlap. */
typedef struct {
    int64_t input, cache_read, cache_write, output;
    bool estimated;
} model_usage;

/* What `usage` costs at the price in checked settings, rounded up; with no price, 0. */
spend model_spend(val settings, model_usage usage);
/* What to reserve for a request of this size: a token for each byte, at the dearest input price, and
 * "max_tokens" of output. Without that setting there is no bound, and it gives an estimate marked as one. */
spend model_worst_case(val settings, size_t input_bytes);
int64_t model_estimate_tokens(size_t bytes);

/* `calls` (NULL for none) with one more, in the form above. `arguments` is JSON text, and empty means {}.
 * `id` is replaced if it is empty, or taken in `messages` or `calls`. */
val model_add_call(arena *a, val messages, val calls, slice id, slice name, slice arguments);

/* Answers an EFFECT_MODEL from the rules in its settings: sets its outcome, and returns how long the host
 * should let it seem to take, in milliseconds. It calls none of the effect's callbacks. */
int64_t script_answer(effect *e);
