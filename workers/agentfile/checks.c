#include "workers/agentfile/checks.h"

#include "sdk/flow/agent_setting.h"
#include "sdk/host/screens.h"
#include "workers/agentfile/handlers.h"
#include "workers/agentfile/tools.h"

static val read_label(arena *a, const node *n, const char *key)
{
    static const char *const LABELS[] = {"public", "internal", "personal", "secret"};
    return key_choice(a, n, key, LABELS, COUNT_OF(LABELS));
}

static val read_labels(arena *a, const node *n, const char *key)
{
    return key_each(a, n, key, read_label);
}

val checks_read_guard(arena *a, const node *n, const char *key)
{
    (void)key;
    static const key_rule KEYS[] = {
        {"instructions", key_phrase, .required = true}, {"model", key_model}, {NULL}};
    return keys_read(a, n, "a guard", KEYS);
}

val checks_read_screen(arena *a, const node *n, const char *key)
{
    (void)key;
    static const key_rule KEYS[] = {{"refuse", read_labels}, {"local_only", read_labels}, {NULL}};
    return val_is_null(n->value) ? NULL : keys_read(a, n, "the input screen", KEYS);
}

static val read_variables(arena *a, const node *n, const char *key)
{
    return key_each(a, n, key, tool_read_variable);
}

static val read_literals(arena *a, const node *n, const char *key)
{
    return key_each(a, n, key, key_phrase);
}

static val read_built_in(arena *a, const node *n, const char *key)
{
    return key_choice(a, n, key, BUILT_IN_CHECKS, BUILT_IN_CHECK_COUNT);
}

static val read_built_ins(arena *a, const node *n, const char *key)
{
    return key_each(a, n, key, read_built_in);
}

/* A check that cannot be made would block every answer. */
static val try_screen(arena *a, const node *place, val check, val kept)
{
    problem p;
    screen *s = screen_new(VAL_LIST_OF(a, check), &p);
    if (!s)
        return node_fail(a, place, "%s", p.message);
    screen_free(s);
    return kept;
}

val checks_read_protect(arena *a, const node *n, const char *key)
{
    (void)key;
    static const key_rule KEYS[] = {{"secrets_env", read_variables},
                                    {"identity", read_literals},
                                    {"terms", read_literals},
                                    {"disable", read_built_ins},
                                    {NULL}};
    val protect = val_is_null(n->value) ? NULL : keys_read(a, n, "\"protect\"", KEYS);
    val settings = val_object(a, "agent", val_object(a, "protect", protect, NULL), NULL);
    for (size_t i = 0; i < BUILT_IN_CHECK_COUNT && protect && !val_failed(protect); i++)
        protect = try_screen(a, n, screens_built_in(a, settings, i), protect);
    return protect;
}

static val read_hook(arena *a, const node *n, const char *key)
{
    return key_choice(a, n, key, HOOK_NAMES, COUNT_OF(HOOK_NAMES));
}

static val read_tool_names(arena *a, const node *n, const char *key)
{
    val names = key_each(a, n, key, tool_read_name);
    return val_failed(names) || val_len(names) > 0
               ? names
               : node_fail(a, n, "\"%s\" names no tool; to check them all, leave it out", key);
}

static val read_check(arena *a, const node *n, const char *key)
{
    (void)key;
    static const key_rule KEYS[] = {{"name", handlers_read_name, .required = true},
                                    {"hook", read_hook, .required = true},
                                    {"match", key_phrase, .required = true},
                                    {"reason", key_phrase},
                                    {"tools", read_tool_names},
                                    {NULL}};
    val check = keys_read(a, n, "a check", KEYS), hook = val_get(check, "hook");
    if (val_failed(check))
        return check;
    if (val_get(check, "tools") && !val_is_str(hook, "pre_tool") && !val_is_str(hook, "post_tool"))
        return node_fail(a, node_get(n, "tools"), "\"tools\" goes with the hooks pre_tool and post_tool");
    return try_screen(a, node_get(n, "match"), screens_pattern(a, check), check);
}

val checks_read(arena *a, const node *n, const char *key)
{
    return key_named(a, n, key, read_check);
}
