#include "sdk/notify/targets.h"

#include "journal/base/limits.h"
#include "sdk/flow/step.h"
#include "sdk/http/http.h"
#include "sdk/value/text.h"

#include <pawl/http.h>

enum { USUAL_TIMEOUT_MS = 30000, FIRST_DELAY_MS = 5000, LONGEST_DELAY_MS = 3600 * 1000 };

const char *const NOTIFY_EVENTS[NOTIFY_EVENT_COUNT] = {"request",   "diverged", "quarantined",
                                                       "completed", "failed",   "cancelled"};

typedef enum { FOR_COMMAND = 1, FOR_WEBHOOK = 2 } key_use;

static const struct {
    const char *key;
    val_kind kind;
    unsigned uses;
} KEYS[] = {{"events", VAL_LIST, FOR_COMMAND | FOR_WEBHOOK},
            {"timeout_ms", VAL_INT, FOR_COMMAND | FOR_WEBHOOK},
            {"attempts", VAL_INT, FOR_COMMAND | FOR_WEBHOOK},
            {"command", VAL_LIST, FOR_COMMAND},
            {"directory", VAL_STR, FOR_COMMAND},
            {"env", VAL_OBJECT, FOR_COMMAND},
            {"pass_env", VAL_LIST, FOR_COMMAND},
            {"url", VAL_STR, FOR_WEBHOOK},
            {"url_env", VAL_STR, FOR_WEBHOOK},
            {"signing_secret_env", VAL_STR, FOR_WEBHOOK},
            {"bearer_env", VAL_STR, FOR_WEBHOOK},
            {"headers", VAL_OBJECT, FOR_WEBHOOK},
            {"headers_env", VAL_OBJECT, FOR_WEBHOOK},
            {"query_env", VAL_OBJECT, FOR_WEBHOOK}};

static const char *text_in(val target, const char *key)
{
    return val_str_or(val_get(target, key), NULL);
}

static pawl_retries retries_of(val target)
{
    return (pawl_retries){val_int_or(val_get(target, "attempts"), LIMIT_NOTIFY_ATTEMPTS), FIRST_DELAY_MS,
                          LONGEST_DELAY_MS};
}

static pawl_exec_opts command_of(val target, val notification)
{
    return (pawl_exec_opts){.command = val_get(target, "command"),
                            .input = notification,
                            .directory = text_in(target, "directory"),
                            .env = val_get(target, "env"),
                            .pass_env = val_get(target, "pass_env"),
                            .timeout_ms = val_int_or(val_get(target, "timeout_ms"), USUAL_TIMEOUT_MS),
                            .retry = retries_of(target)};
}

static pawl_http_opts webhook_of(val target, val notification)
{
    return (pawl_http_opts){.url = text_in(target, "url"),
                            .headers = val_get(target, "headers"),
                            .body = notification,
                            .url_env = text_in(target, "url_env"),
                            .bearer_env = text_in(target, "bearer_env"),
                            .headers_env = val_get(target, "headers_env"),
                            .query_env = val_get(target, "query_env"),
                            .signing_secret_env = text_in(target, "signing_secret_env"),
                            .timeout_ms = val_int_or(val_get(target, "timeout_ms"), USUAL_TIMEOUT_MS),
                            .retry = retries_of(target)};
}

static val check_member(arena *a, key_use use, const char *key, val member)
{
    size_t i = 0;
    while (i < COUNT_OF(KEYS) && strcmp(KEYS[i].key, key) != 0)
        i++;
    if (i == COUNT_OF(KEYS) || !(KEYS[i].uses & use))
        return val_fail(a, "invalid", "a %s has no \"%s\"", use == FOR_COMMAND ? "command" : "webhook", key);
    if (val_kind_of(member) != KEYS[i].kind || val_int_or(member, 1) < 1)
        return val_fail(a, "invalid", "\"%s\" must be %s%s, not %s", key, val_kind_name(KEYS[i].kind),
                        KEYS[i].kind == VAL_INT ? " from 1 up" : "", text_describe(a, member));
    return NULL;
}

static val check_events(arena *a, val events)
{
    for (size_t i = 0; i < val_len(events); i++) {
        size_t known = 0;
        while (known < NOTIFY_EVENT_COUNT && !val_is_str(val_at(events, i), NOTIFY_EVENTS[known]))
            known++;
        if (known == NOTIFY_EVENT_COUNT)
            return val_fail(
                a, "invalid",
                "\"events\" takes request, diverged, quarantined, completed, failed and cancelled, not %s",
                text_describe(a, val_at(events, i)));
    }
    return NULL;
}

val notify_check_target(arena *a, val target)
{
    key_use use = val_get(target, "command") ? FOR_COMMAND : FOR_WEBHOOK;
    if (use == FOR_WEBHOOK && !val_get(target, "url") && !val_get(target, "url_env"))
        return val_fail(a, "invalid", "a target needs \"command\", \"url\" or \"url_env\"");
    for (size_t i = 0; i < val_len(target); i++) {
        slice key = val_key_at(target, i);
        val failure = check_member(a, use, key.data, val_at(target, i));
        if (failure)
            return val_fail_with(a, failure, VAL_LIST_OF(a, val_strn(a, key)));
    }
    const pawl_exec_opts command = command_of(target, NULL);
    const pawl_http_opts webhook = webhook_of(target, NULL);
    const char *flaw = use == FOR_COMMAND ? step_command_flaw(&command) : http_request_flaw(a, &webhook);
    if (!flaw && webhook.url && strstr(webhook.url, "{{"))
        flaw = "a webhook's url has no placeholders";
    return flaw ? val_fail(a, "invalid", "%s", flaw) : check_events(a, val_get(target, "events"));
}

val notify_check(arena *a, val targets)
{
    val failure = NULL;
    if (val_kind_of(targets) != VAL_LIST)
        return val_fail(a, "invalid", "it must be a list of targets, not %s", text_describe(a, targets));
    for (size_t i = 0; i < val_len(targets) && !failure; i++)
        failure = notify_check_target(a, val_at(targets, i));
    return failure;
}

pawl_val notify_workflow(pawl_ctx *c, pawl_val notification)
{
    val target = pawl_setting("target");
    const pawl_exec_opts command = command_of(target, notification);
    const pawl_http_opts webhook = webhook_of(target, notification);
    val sent = command.command ? pawl_exec(c, "notify", &command) : pawl_http(c, "notify", &webhook);
    return val_failed(sent) ? sent : NULL;
}
