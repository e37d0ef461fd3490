#include "workers/model/diagnose.h"

#include "engine/value/json.h"

#include <string.h>

enum { QUOTED_BYTES = 400 };

/* Few servers have a code for these, so their wording has to do. */
static const char *const CONTEXT[] = {"context_length_exceeded",
                                      "exceed_context_size",
                                      "context length",
                                      "context size",
                                      "context window",
                                      "context limit",
                                      "maximum model length",
                                      "prompt is too long",
                                      "input is too long",
                                      "input token count",
                                      NULL};
static const char *const QUOTA[] = {"insufficient_quota", "billing_error",        "billing_hard_limit",
                                    "billing_not_active", "spend_limit_reached",  "credit balance",
                                    "API usage limits",   "insufficient balance", NULL};

static val message_of(arena *a, val error)
{
    static const char *const KEYS[] = {"message", "detail", "error"};
    if (val_is_null(error) || val_kind_of(error) == VAL_STR)
        return error;
    for (size_t i = 0; i < COUNT_OF(KEYS); i++)
        if (val_len(val_get(error, KEYS[i])) > 0)
            return message_of(a, val_get(error, KEYS[i]));
    return json_text(a, error);
}

static bool mentions(const char *text, const char *const *phrases)
{
    for (; *phrases; phrases++)
        if (strcasestr(text, *phrases))
            return true;
    return false;
}

/* On one line, and without the control characters that would let a server drive a terminal. */
static void quote(buf *out, slice text)
{
    size_t start = out->len;
    bool gap = false;
    for (size_t i = 0; i < text.len; i++) {
        unsigned char byte = (unsigned char)text.data[i];
        if (byte <= ' ' || byte == 0x7F) {
            gap = out->len > start;
            continue;
        }
        if (out->len - start >= QUOTED_BYTES && (byte & 0xC0) != 0x80) {
            buf_add_str(out, "...");
            return;
        }
        if (gap)
            buf_add_str(out, " ");
        buf_add(out, &byte, 1);
        gap = false;
    }
    if (out->len > start && out->data[out->len - 1] == '.')
        buf_truncate(out, out->len - 1);
}

static diagnosis classify(const server_error *e, const char *all)
{
    int status = e->status;
    /* One provider words its limit for each minute like another's exhausted account. */
    bool spent = strcasestr(all, "exceeded your current quota") && !e->asks_to_wait &&
                 !strstr(all, "RESOURCE_EXHAUSTED");
    if (status == 402 || spent || mentions(all, QUOTA))
        return (diagnosis){.verdict = EFFECT_NEEDS_PERSON, .reason = "quota"};
    if (status == 401)
        return (diagnosis){.verdict = EFFECT_NEEDS_PERSON, .reason = "key"};
    if (status == 413 || (status != 429 && mentions(all, CONTEXT)))
        return (diagnosis){.verdict = EFFECT_FINAL, .reason = "context"};
    bool retry = status < 300 || status == 408 || status == 409 || status == 429 || status >= 500;
    if (e->should_retry && (strcmp(e->should_retry, "true") == 0 || strcmp(e->should_retry, "false") == 0))
        retry = e->should_retry[0] == 't';
    return (diagnosis){.verdict = retry ? EFFECT_MAY_RETRY : EFFECT_FINAL};
}

static void advise(buf *out, const server_error *e, const char *reason)
{
    const char *variable = val_str_or(val_get(e->settings, "api_key_env"), NULL);
    if (strcmp(reason, "quota") == 0)
        buf_add_str(out, "; add credit or raise the account's limit");
    else if (strcmp(reason, "context") == 0)
        buf_add_str(out, "; shorten the conversation, or give the model a larger context");
    else if (strcmp(reason, "key") == 0 && !variable)
        buf_add_str(out, "; name the variable that holds the key in api_key_env");
    else if (strcmp(reason, "key") == 0)
        buf_printf(out, e->has_key ? "; check the key in %s" : "; %s is not set, so set it to the key",
                   variable);
    else if (e->status == 404 || e->status == 405)
        buf_add_str(out, "; check the model's name, and base_url, which usually ends in /v1");
    else if (e->status >= 300 && e->status < 400)
        buf_add_str(out, "; redirects are not followed, so put the final address in base_url");
}

diagnosis diagnose(arena *a, const server_error *e)
{
    diagnosis found = classify(e, val_slice(json_text(a, e->error)).data);
    slice message = val_slice(message_of(a, e->error));
    buf text = {0};
    if (e->status >= 300)
        buf_printf(&text, "HTTP %d%s", e->status, message.len > 0 ? ": " : "");
    else if (message.len == 0)
        buf_add_str(&text, "it reported an error, and gave no cause");
    quote(&text, message);
    advise(&text, e, found.reason ? found.reason : "");
    found.text = text.failed ? NULL : arena_str(a, buf_slice(&text).data);
    buf_free(&text);
    return found;
}
