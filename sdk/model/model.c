#include "sdk/model/model.h"

#include "engine/value/json.h"
#include "journal/base/limits.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

enum {
    MILLION = 1000000,
    BYTES_A_TOKEN = 4,
    FRAMING_TOKENS = 1024 /* what a server adds to a prompt: its template, and instructions for tools */
};

val message_new(arena *a, const char *role, val content)
{
    return val_object(a, "role", val_str(a, role), "content", content, NULL);
}

bool message_is(val message, const char *role)
{
    return val_is_str(val_get(message, "role"), role);
}

val model_without_price(val settings)
{
    while (val_get(settings, "price"))
        settings = val_get(settings, "fallback");
    return settings;
}

static int64_t sane_tokens(int64_t count)
{
    return count < 0 ? 0 : count < LIMIT_MODEL_TOKENS ? count : LIMIT_MODEL_TOKENS;
}

/* Micro-dollars for a million tokens. Cached tokens with no price of their own cost what input does. */
static int64_t rate(val settings, const char *kind)
{
    val price = val_get(settings, "price");
    double dollars = val_real_or(val_get(price, kind), val_real_or(val_get(price, "input"), 0));
    return llround(fmin(fmax(dollars, 0), LIMIT_MODEL_PRICE) * MILLION);
}

spend model_spend(val settings, model_usage usage)
{
    const char *const kinds[] = {"input", "cache_read", "cache_write", "output"};
    const int64_t counts[] = {sane_tokens(usage.input), sane_tokens(usage.cache_read),
                              sane_tokens(usage.cache_write), sane_tokens(usage.output)};
    /* Apart, because their product could overflow. */
    int64_t micro_dollars = 0, millionths = 0;
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        int64_t each = rate(settings, kinds[i]);
        micro_dollars += counts[i] * (each / MILLION);
        millionths += counts[i] * (each % MILLION);
    }
    return (spend){.cost = micro_dollars + (millionths + MILLION - 1) / MILLION,
                   .input_tokens = counts[0] + counts[1] + counts[2],
                   .output_tokens = counts[3],
                   .estimated = usage.estimated};
}

spend model_worst_case(val settings, size_t input_bytes)
{
    val max_tokens = val_get(settings, "max_tokens");
    model_usage usage = {.output = val_int_or(max_tokens, MODEL_USUAL_MAX_TOKENS), .estimated = !max_tokens};
    int64_t input = rate(settings, "input"), read = rate(settings, "cache_read"),
            write = rate(settings, "cache_write");
    int64_t *dearest = write > input && write > read ? &usage.cache_write
                       : read > input                ? &usage.cache_read
                                                     : &usage.input;
    *dearest = input_bytes < LIMIT_MODEL_TOKENS ? (int64_t)input_bytes + FRAMING_TOKENS : LIMIT_MODEL_TOKENS;
    return model_spend(settings, usage);
}

int64_t model_estimate_tokens(size_t bytes)
{
    return (int64_t)(bytes / BYTES_A_TOKEN + (bytes % BYTES_A_TOKEN != 0));
}

static bool among(val calls, slice id)
{
    for (size_t i = 0; i < val_len(calls); i++)
        if (slice_equal(val_slice(val_get(val_at(calls, i), "id")), id))
            return true;
    return false;
}

static bool taken(val messages, val calls, slice id)
{
    for (size_t i = 0; i < val_len(messages); i++)
        if (among(val_get(val_at(messages, i), "calls"), id))
            return true;
    return among(calls, id);
}

static val unique_id(arena *a, val messages, val calls, slice wanted)
{
    if (wanted.len > 0 && !taken(messages, calls, wanted))
        return val_text(a, wanted);
    size_t number = val_len(calls);
    for (size_t i = 0; i < val_len(messages); i++)
        number += val_len(val_get(val_at(messages, i), "calls"));
    char id[32];
    do
        (void)snprintf(id, sizeof id, "call_%zu", ++number);
    while (taken(messages, calls, slice_of(id)));
    return val_str(a, id);
}

val model_add_call(arena *a, val messages, val calls, slice id, slice name, slice arguments)
{
    val text = val_text(a, arguments);
    bool blank = strspn(val_slice(text).data, " \t\r\n") == val_len(text);
    val parsed = blank ? val_null() : json_parse(a, val_slice(text));
    if (val_failed(text) || val_failed_as(parsed, "memory"))
        return val_failed(text) ? text : parsed;
    val why = NULL;
    if (name.len == 0)
        why = val_str(a, "the call names no tool");
    else if (val_failed(parsed))
        why = val_strf(a, "the arguments are not valid JSON: %s", val_failure_message(parsed));
    else if (val_is_null(parsed))
        parsed = val_object(a, NULL, NULL);
    else if (val_kind_of(parsed) != VAL_OBJECT)
        why = val_strf(a, "the arguments must be a JSON object, not %s", val_kind_name(val_kind_of(parsed)));
    val call = val_object(a, "id", unique_id(a, messages, calls, id), "name",
                          val_text(a, name.len > 0 ? name : slice_of("unnamed")), "arguments",
                          why ? NULL : parsed, "unparsed", why ? text : NULL, "error", why, NULL);
    return val_append(a, calls, call);
}
