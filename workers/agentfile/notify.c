#include "workers/agentfile/notify.h"

#include "sdk/notify/targets.h"
#include "workers/agentfile/http.h"

static val read_event(arena *a, const node *n, const char *key)
{
    return key_choice(a, n, key, NOTIFY_EVENTS, NOTIFY_EVENT_COUNT);
}

static val read_events(arena *a, const node *n, const char *key)
{
    val events = key_each(a, n, key, read_event);
    if (val_failed(events) || val_len(events) > 0)
        return events;
    return node_fail(a, n, "\"%s\" names no event; list some, such as [request, failed], or remove it", key);
}

static const key_rule TARGET_KEYS[] = {{"command", tool_read_command},
                                       HTTP_ADDRESS_KEYS,
                                       {"signing_secret_env", tool_read_variable},
                                       {"events", read_events},
                                       {"directory", tool_read_directory},
                                       {"env", tool_read_env},
                                       {"pass_env", tool_read_pass_env},
                                       {"timeout", key_duration, "timeout_ms"},
                                       {"attempts", key_count},
                                       {NULL}};

static val read_target(arena *a, const node *n)
{
    val target = keys_read(a, n, "a target of \"notify\"", TARGET_KEYS);
    if (val_get(target, "command"))
        target = tool_check_program(a, n, target);
    val failure = val_failed(target) ? NULL : notify_check_target(a, target);
    return failure ? key_locate(a, n, "notify", failure) : target;
}

val notify_read(arena *a, const node *n, const char *key)
{
    (void)key;
    if (val_is_null(n->value))
        return NULL;
    bool listed = val_kind_of(n->value) == VAL_LIST;
    val targets = val_list(a, NULL, 0);
    for (size_t i = 0; i < (listed ? n->count : 1); i++) {
        val target = read_target(a, listed ? n->members[i].value : n);
        if (val_failed(target))
            return target;
        targets = val_append(a, targets, target);
    }
    return targets;
}
