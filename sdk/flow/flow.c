#include "sdk/flow/flow.h"

#include "engine/value/json.h"
#include "journal/base/limits.h"
#include "sdk/flow/queue.h"
#include "sdk/model/model.h"
#include "sdk/notify/targets.h"
#include "sdk/policy/policy.h"
#include "sdk/schema/schema.h"
#include "sdk/value/frame.h"

#include <string.h>

val flow_misuse(const scope *c, const char *function)
{
    const frame *f = frame_current();
    if (!f)
        return frame_missing();
    if (c && f->scope == c)
        return NULL;
    val failure =
        frame_fail(val_fail(f->arena, "invalid", "%s: %s", function,
                            f->io      ? "a step body cannot make durable calls"
                            : f->scope ? "pass the pawl_ctx that this function was given"
                                       : "durable calls belong in a workflow, outside any pawl_frame_open"));
    /* Or closing a frame that a workflow opened would hide that an approval was never asked for. */
    while (f && !f->scope && !f->io)
        f = f->outer;
    if (f && f->scope) {
        scope_fail(f->scope, val_copy(&f->scope->arena, failure));
        call_ignore(f->scope, MISUSE_WEIGHT);
    }
    return failure;
}

val flow_refuse(scope *c, const char *function, const char *format, ...)
{
    if (!c->frame.error) {
        va_list args;
        va_start(args, format);
        val why = val_vstrf(&c->arena, format, args);
        va_end(args);
        scope_fail(c, val_fail(&c->arena, "invalid", "%s: %s", function, val_str_or(why, "")));
        call_ignore(c, MISUSE_WEIGHT);
    }
    call_open(c, &(call){CALL_FACT, function});
    return c->frame.error;
}

val flow_schema(arena *a, const char *text, const char *whose)
{
    if (!text)
        return NULL;
    val schema = json_parse(a, slice_of(text));
    val failure = val_failed(schema) ? schema : schema_check(a, schema);
    return failure ? val_fail(a, "invalid", "the schema of \"%s\": %s", whose, val_failure_message(failure))
                   : schema;
}

bool flow_id_is_valid(const char *id)
{
    size_t len = strspn(id, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_.:@+=");
    return len > 0 && len <= LIMIT_ID_BYTES && !id[len];
}

bool flow_name_is_reserved(const char *name)
{
    return strncmp(name, "pawl.", strlen("pawl.")) == 0;
}

static val check_session(arena *a, val name)
{
    return flow_id_is_valid(val_str_or(name, "")) ? NULL : val_fail(a, "invalid", "use " FLOW_ID_RULE);
}

static val check_budget(arena *a, val limits)
{
    if (val_kind_of(limits) != VAL_OBJECT)
        return val_fail(a, "invalid", "it must be an object");
    for (size_t i = 0; i < val_len(limits); i++) {
        const char *key = val_key_at(limits, i).data;
        if (strcmp(key, "cost") != 0 && strcmp(key, "tokens") != 0 && strcmp(key, "time_ms") != 0)
            return val_fail(a, "invalid", "unknown key \"%s\"; it takes cost, tokens and time_ms", key);
        if (val_int_or(val_at(limits, i), -1) < 0)
            return val_fail(a, "invalid", "%s must be a whole number%s, 0 or more", key,
                            strcmp(key, "cost") == 0 ? " of micro-dollars" : "");
    }
    return NULL;
}

val settings_check(arena *a, val settings)
{
    static const struct {
        const char *name;
        val (*check)(arena *a, val setting);
    } known[] = {{"model", model_check_settings}, {"budget", check_budget}, {"policy", policy_check},
                 {"session", check_session},      {"queue", queue_check},   {"notify", notify_check}};
    if (!val_is_null(settings) && val_kind_of(settings) != VAL_OBJECT)
        return val_fail(a, "invalid", "settings must be an object, not %s", json_excerpt(a, settings));
    for (size_t i = 0; i < val_len(settings); i++)
        if (flow_name_is_reserved(val_key_at(settings, i).data))
            return val_fail(a, "invalid", "the setting \"%s\": " FLOW_RESERVED_RULE,
                            val_key_at(settings, i).data);
    for (size_t i = 0; i < COUNT_OF(known); i++) {
        val setting = val_get(settings, known[i].name);
        val checked = val_is_null(setting) ? NULL : known[i].check(a, setting);
        if (val_failed(checked))
            return val_fail(a, "invalid", "the setting \"%s\": %s", known[i].name,
                            val_failure_message(checked));
    }
    return NULL;
}
