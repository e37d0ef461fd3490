#include "sdk/schedule/definition.h"

#include "journal/base/limits.h"
#include "sdk/flow/flow.h"

const char *const CATCH_UP_WORDS[POLICY_COUNT] = {"latest", "none", "all"};
const char *const OVERLAP_WORDS[POLICY_COUNT] = {"skip", "wait", "allow"};

static val text_or_none(arena *a, const char *text)
{
    return text ? val_str(a, text) : NULL;
}

static val word_for(arena *a, const char *const words[POLICY_COUNT], unsigned policy)
{
    return policy < POLICY_COUNT ? val_str(a, words[policy]) : val_int(a, policy);
}

val definition_of(arena *a, const pawl_schedule_opts *opts)
{
    return val_object(a, "cron", text_or_none(a, opts->cron), "zone", text_or_none(a, opts->zone), "every_ms",
                      opts->every_ms ? val_int(a, opts->every_ms) : NULL, "catch_up",
                      word_for(a, CATCH_UP_WORDS, opts->catch_up), "overlap",
                      word_for(a, OVERLAP_WORDS, opts->overlap), "workflow", text_or_none(a, opts->workflow),
                      "input", opts->input, "settings", opts->settings, NULL);
}

static val fault(arena *a, const char *key, const char *why)
{
    return val_fail_with(a, val_fail(a, "invalid", "%s", why), VAL_LIST_OF(a, val_str(a, key)));
}

val definition_check_name(arena *a, const char *name)
{
    if (name && flow_id_is_valid(name) && strlen(name) <= LIMIT_SCHEDULE_NAME_BYTES)
        return NULL;
    return fault(a, "name", "a schedule's name must be 1 to 160 letters, digits and -_.:@+=");
}

/* POLICY_COUNT if it is none of them. */
static unsigned policy_of(val word, const char *const words[POLICY_COUNT])
{
    unsigned policy = 0;
    while (word && policy < POLICY_COUNT && !val_is_str(word, words[policy]))
        policy++;
    return policy;
}

static val read_policies(arena *a, val definition, timing *t)
{
    unsigned catch_up = policy_of(val_get(definition, "catch_up"), CATCH_UP_WORDS);
    unsigned overlap = policy_of(val_get(definition, "overlap"), OVERLAP_WORDS);
    if (catch_up == POLICY_COUNT)
        return fault(a, "catch_up", "catch_up must be latest, none or all");
    if (overlap == POLICY_COUNT)
        return fault(a, "overlap", "overlap must be skip, wait or allow");
    t->catch_up = (pawl_catch_up)catch_up;
    t->overlap = (pawl_overlap)overlap;
    if (t->catch_up == PAWL_CATCH_UP_ALL && t->overlap == PAWL_OVERLAP_SKIP)
        return fault(a, "catch_up", "to catch up with all times, overlap must be wait or allow");
    return NULL;
}

static val in_key(arena *a, const char *key, val failure)
{
    if (!failure || val_failed_as(failure, "memory"))
        return failure;
    return fault(a, key, val_slice(val_strf(a, "%s: %s", key, val_failure_message(failure))).data);
}

val definition_timing(arena *a, val definition, timing *t)
{
    val every = val_get(definition, "every_ms"), expression = val_get(definition, "cron");
    const char *zone_name = val_str_or(val_get(definition, "zone"), NULL);
    *t = (timing){val_int_or(every, 0)};
    if (!every == !expression)
        return fault(a, "every", "a schedule needs either a cron expression or an interval");
    if (every && (t->every_ms < LIMIT_INTERVAL_LEAST_MS || t->every_ms > LIMIT_INTERVAL_MS))
        return fault(a, "every", "an interval must be from a second to 366 days");
    if (every && zone_name)
        return fault(a, "zone", "an interval has no time zone; for a time of day, use cron");
    val failure = every ? NULL : in_key(a, "cron", cron_parse(a, val_str_or(expression, ""), &t->cron));
    if (!failure)
        failure = in_key(a, "zone", zone_load(a, zone_name, &t->zone));
    return failure ? failure : read_policies(a, definition, t);
}

bool definition_same_times(val one, val other)
{
    static const char *const KEYS[] = {"cron", "zone", "every_ms"};
    for (size_t i = 0; i < COUNT_OF(KEYS); i++)
        if (!val_equal(val_get(one, KEYS[i]), val_get(other, KEYS[i])))
            return false;
    return true;
}

int64_t timing_next(const timing *t, int64_t after_ms)
{
    if (t->every_ms > 0)
        return (after_ms / t->every_ms + 1) * t->every_ms;
    return cron_next(&t->cron, &t->zone, after_ms / 1000) * 1000;
}

/* By halving, so that a year of downtime costs no more than a day does. */
int64_t timing_latest(const timing *t, int64_t first_ms, int64_t now_ms)
{
    int64_t latest_ms = first_ms;
    for (int64_t most_ms = now_ms; latest_ms < most_ms && timing_next(t, latest_ms) <= now_ms;) {
        int64_t middle_ms = latest_ms + (most_ms - latest_ms) / 2;
        int64_t next_ms = timing_next(t, middle_ms);
        if (next_ms <= now_ms)
            latest_ms = next_ms;
        else
            most_ms = middle_ms;
    }
    return latest_ms;
}
