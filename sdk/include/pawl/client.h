/* Custom model clients: a function of the program's answers in place of a server. The settings
 * {"provider": "custom", "client": NAME, "options"?: anything} choose it. */
#ifndef PAWL_CLIENT_H
#define PAWL_CLIENT_H

#include <pawl/host.h>
#include <pawl/step.h>

/* One attempt at one request. It runs as a step body does, so it may block, several may run at once, and
 * pawl_state, pawl_stopping, pawl_give_up and pawl_retry_after apply. Any other failure is retried.
 *
 * `request` is {"model": the settings, "messages", "tools"?, "schema"?}. It returns the answer's text, or
 * null for the text that it streamed, or {"content"?, "calls"?: [{"name", "arguments"?, "id"?}...], "extra"?,
 * "finish"?: "length" | "refusal"}. "extra" comes back with that message in later requests. */
typedef pawl_val (*pawl_model_fn)(pawl_io *io, pawl_val request);

PAWL_API void pawl_add_model_client(pawl_app *app, const char *name, pawl_model_fn fn);

/* Inside a client */

/* Adds to the answer's text, and lets observers hear it. A piece may end inside a character. False if the
 * attempt is over, as after a cancel: return soon, with anything. */
PAWL_API bool pawl_model_stream(pawl_io *io, const char *text, size_t len);

/* Tokens. The three kinds of input do not overlap. */
typedef struct {
    int64_t input, output, cache_read, cache_write;
    PAWL_RESERVED;
} pawl_usage;

/* Gives the attempt's totals so far, which count even if it fails. Without them Pawl estimates. */
PAWL_API void pawl_model_usage(pawl_io *io, const pawl_usage *usage);

typedef enum {
    PAWL_CONTEXT_FULL, /* Pawl trims the conversation and asks again */
    PAWL_QUOTA_SPENT,  /* these two go to the fallback, or else wait for a person */
    PAWL_KEY_REFUSED
} pawl_model_fault;

/* Qualifies a failure: `return pawl_model_error(io, PAWL_CONTEXT_FULL, pawl_fail(...))`. */
PAWL_API pawl_val pawl_model_error(pawl_io *io, pawl_model_fault fault, pawl_val failure);

#endif
