#include "sdk/flow/settings.h"

#include "engine/value/json.h"
#include "journal/base/limits.h"
#include "sdk/flow/agent_setting.h"
#include "sdk/flow/id.h"
#include "sdk/model/model.h"
#include "sdk/notify/targets.h"
#include "sdk/policy/policy.h"

#include <string.h>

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

val queue_check(arena *a, val queue)
{
    int64_t limit = val_int_or(val_get(queue, "limit"), 0);
    if (val_len(queue) != 2 || !val_get(queue, "name") || !val_get(queue, "limit"))
        return val_fail(a, "invalid", "it must be an object with just \"name\" and \"limit\"");
    if (!flow_id_is_valid(val_str_or(val_get(queue, "name"), "")))
        return val_fail(a, "invalid", "its name must be " FLOW_ID_RULE);
    if (limit < 1 || limit > LIMIT_QUEUE_PLACES)
        return val_fail(a, "invalid", "its limit must be a whole number from 1 to %d", LIMIT_QUEUE_PLACES);
    return NULL;
}

val settings_check(arena *a, val settings)
{
    static const struct {
        const char *name;
        val (*check)(arena *a, val setting);
    } known[] = {{"model", model_check_settings}, {"budget", check_budget}, {"policy", policy_check},
                 {"session", check_session},      {"queue", queue_check},   {"notify", notify_check},
                 {"agent", agent_setting_check}};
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
