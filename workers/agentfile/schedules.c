#include "workers/agentfile/schedules.h"

#include "sdk/flow/id.h"
#include "sdk/schedule/definition.h"
#include "workers/agentfile/tools.h"

static val read_catch_up(arena *a, const node *n, const char *key)
{
    return key_choice(a, n, key, CATCH_UP_WORDS, POLICY_COUNT);
}

static val read_overlap(arena *a, const node *n, const char *key)
{
    return key_choice(a, n, key, OVERLAP_WORDS, POLICY_COUNT);
}

static val read_session(arena *a, const node *n, const char *key)
{
    val name = key_word(a, n, key);
    return val_failed(name) || flow_id_is_valid(val_slice(name).data) ? name
                                                                      : key_misfit(a, n, key, FLOW_ID_RULE);
}

static val read_input(arena *a, const node *n, const char *key)
{
    (void)a, (void)key;
    return val_is_null(n->value) ? NULL : n->value;
}

static const key_rule SCHEDULE_KEYS[] = {{"name", tool_read_name, .required = true},
                                         {"cron", key_phrase},
                                         {"zone", key_phrase},
                                         {"every", key_period, "every_ms"},
                                         {"message", key_phrase, "input"},
                                         {"input", read_input},
                                         {"opener", key_phrase},
                                         {"workflow", key_phrase},
                                         {"session", read_session},
                                         {"profile", key_phrase},
                                         {"catch_up", read_catch_up},
                                         {"overlap", read_overlap},
                                         {NULL}};

static val check_what_it_starts(arena *a, const node *n)
{
    if (key_given(n, "workflow"))
        return keys_refuse(a, n, "a schedule with no \"workflow\"", "message", "opener", "session", "profile",
                           NULL);
    if (key_given(n, "opener"))
        return keys_refuse(a, n, "a schedule with no \"opener\"", "message", "input", NULL);
    return key_given(n, "message") ? keys_refuse(a, n, "a schedule with no \"message\"", "input", NULL)
                                   : NULL;
}

static val read_schedule(arena *a, const node *n, const char *key)
{
    (void)key;
    val schedule = keys_read(a, n, "a schedule", SCHEDULE_KEYS);
    val failure = val_failed(schedule) ? schedule : check_what_it_starts(a, n);
    if (failure)
        return failure;
    timing t;
    failure = definition_timing(a, schedule, &t);
    return failure ? key_locate(a, n, NULL, failure) : schedule;
}

val schedules_read(arena *a, const node *n, const char *key)
{
    return key_named(a, n, key, read_schedule);
}
