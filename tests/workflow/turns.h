/* What the tests of turns share: an agent, and ways to look at all that a turn shows. */
#pragma once

#include "tests/workflow/rig.h"

/* Made up, and in two pieces so that no scanner takes it for a real one. */
#define KEY_TAIL "Q3ZK7W2MXN5RT6YB"
#define KEY "AKIA" KEY_TAIL
#define REFUSAL "I can't help with that."

/* The script of the model, with `more` rules (JSON, each followed by a comma) in front. */
pawl_val turn_model(const char *more);
/* Settings whose agent has the tool "fetch", and `agent`'s members; with `others` laid over them. */
pawl_val turn_settings(const char *agent, const char *others);
/* Stands in for "fetch": writes to the ledger, and returns its argument "text", or KEY for "key". */
pawl_val turn_exec(pawl_io *io, pawl_val program);
/* Keeps the text that is streamed, with "|" for a reset, and all other events' values. */
void turn_observe(pawl_app *app);
void turn_forget(void *state);
const char *turn_streamed(void);

pawl_host *turn_host(pawl_setup_fn setup, const char *more_rules, const char *answers);
pawl_val turn(pawl_host *host, const char *id, const char *message, pawl_val settings);
/* The report, history, audit, trace, session and events, as one text. */
const char *turn_everything(pawl_host *host, const char *run);
/* "hook/check/decision " for each row. */
const char *turn_audit(pawl_host *host, const char *run);
/* "role:content " for each message of the session "s". */
const char *turn_conversation(pawl_host *host);
