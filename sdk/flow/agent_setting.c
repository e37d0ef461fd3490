#include "sdk/flow/agent_setting.h"

#include "sdk/value/text.h"

const char *const HOOK_NAMES[] = {"pre_turn", "pre_model", "pre_tool", "post_tool", "pre_response"};
const char *const TOOL_EFFECTS[] = {"read", "write", "destructive"};

typedef struct {
    const char *const *words;
    size_t count;
} choices;

#define CHOICES(array) ((choices){array, COUNT_OF(array)})

static const char *const AGENT_KEYS[] = {
    "name",        "description",  "system",  "tools",           "mcp",      "output_schema", "max_rounds",
    "schedules",   "handlers",     "openers", "intercept_order", "profiles", "plugins",       "input_screen",
    "input_guard", "output_guard", "protect", "refusal",         "checks"};
static const char *const TOOL_KEYS[] = {"name",
                                        "description",
                                        "parameters",
                                        "effect",
                                        "idempotent",
                                        "polling",
                                        "approval_timeout_ms",
                                        "attempts",
                                        "command",
                                        "http",
                                        "via",
                                        "directory",
                                        "env",
                                        "pass_env",
                                        "timeout_ms",
                                        "max_output_bytes",
                                        "unchecked",
                                        "enabled",
                                        "settings",
                                        "settings_env",
                                        "keep_alive_ms",
                                        "log"};
static const char *const HANDLER_KEYS[] = {"name",     "match", "reply",        "tool",   "arguments",
                                           "metadata", "trace", "guard_output", "enabled"};
static const char *const CHECK_KEYS[] = {"name", "hook", "match", "reason", "tools"};
static const char *const SCREEN_KEYS[] = {"refuse", "local_only"};
static const char *const GUARD_KEYS[] = {"instructions", "model"};
static const char *const PROTECT_KEYS[] = {"secrets_env", "identity", "terms", "disable"};

static val check_word(arena *a, const char *what, slice word, choices known)
{
    for (size_t i = 0; i < known.count; i++)
        if (slice_equal(word, slice_of(known.words[i])))
            return NULL;
    return val_fail(a, "invalid", "%s", text_unknown(a, what, word, known.words, known.count));
}

static val check_object(arena *a, val object, choices keys)
{
    if (val_kind_of(object) != VAL_OBJECT)
        return val_fail(a, "invalid", "it must be an object, not %s", text_describe(a, object));
    val failure = NULL, hook = val_get(object, "hook"), effect = val_get(object, "effect");
    for (size_t i = 0; i < val_len(object) && !failure; i++)
        failure = check_word(a, "key", val_key_at(object, i), keys);
    if (!failure && hook)
        failure = check_word(a, "hook", val_slice(hook), CHOICES(HOOK_NAMES));
    if (!failure && effect)
        failure = check_word(a, "effect", val_slice(effect), CHOICES(TOOL_EFFECTS));
    return failure;
}

static val check_list(arena *a, val items, choices keys)
{
    if (val_kind_of(items) != VAL_LIST)
        return val_fail(a, "invalid", "it must be a list, not %s", text_describe(a, items));
    val failure = NULL;
    for (size_t i = 0; i < val_len(items) && !failure; i++)
        failure = check_object(a, val_at(items, i), keys);
    return failure;
}

val agent_setting_check(arena *a, val agent)
{
    const struct {
        const char *key;
        val (*check)(arena *a, val part, choices keys);
        choices keys;
    } parts[] = {{"tools", check_list, CHOICES(TOOL_KEYS)},
                 {"handlers", check_list, CHOICES(HANDLER_KEYS)},
                 {"openers", check_list, CHOICES(HANDLER_KEYS)},
                 {"checks", check_list, CHOICES(CHECK_KEYS)},
                 {"input_screen", check_object, CHOICES(SCREEN_KEYS)},
                 {"input_guard", check_object, CHOICES(GUARD_KEYS)},
                 {"output_guard", check_object, CHOICES(GUARD_KEYS)},
                 {"protect", check_object, CHOICES(PROTECT_KEYS)}};
    val failure = check_object(a, agent, CHOICES(AGENT_KEYS));
    for (size_t i = 0; i < COUNT_OF(parts) && !failure; i++) {
        val part = val_get(agent, parts[i].key);
        if (part && (failure = parts[i].check(a, part, parts[i].keys)))
            failure = val_fail(a, "invalid", "%s: %s", parts[i].key, val_failure_message(failure));
    }
    return failure;
}
