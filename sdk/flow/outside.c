#include "sdk/flow/outside.h"

#include "engine/calls/attempt.h"
#include "journal/base/limits.h"
#include "sdk/flow/secret_names.h"

enum { USUAL_TIMEOUT_MS = 60000 };

static val build_request(scope *c, arena *a, const action *act)
{
    const outside *o = act->data;
    int64_t most = o->max_output_bytes > 0 ? o->max_output_bytes : LIMIT_OUTPUT_BYTES;
    val request = val_copy(a, o->input);
    for (size_t i = 0; i < val_len(o->settings); i++)
        request = val_with(a, request, val_key_at(o->settings, i).data, val_copy(a, val_at(o->settings, i)));
    request = val_with(a, request, "hide", secret_names(a, c->run->settings));
    request =
        val_with(a, request, "timeout_ms", val_int(a, o->timeout_ms > 0 ? o->timeout_ms : USUAL_TIMEOUT_MS));
    return val_with(a, request, "max_output_bytes",
                    val_int(a, most < LIMIT_VALUE_BYTES ? most : LIMIT_VALUE_BYTES));
}

val outside_call(scope *c, const outside *o)
{
    const action act = {EFFECT_COMMAND,
                        o->name,
                        .once = o->once,
                        .attempts = o->retry.attempts,
                        .delay_ms = o->retry.delay_ms,
                        .max_delay_ms = o->retry.max_delay_ms,
                        .request = build_request,
                        .data = o};
    return attempt_call(c, &act, o->input);
}
