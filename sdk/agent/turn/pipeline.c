#include "sdk/agent/turn/pipeline.h"

#include "engine/calls/child.h"
#include "sdk/agent/turn/extensions.h"
#include "sdk/agent/turn/screens.h"
#include "sdk/host/host.h"
#include "sdk/text.h"

static const char *name_of(val v)
{
    return val_str_or(val_get(v, "name"), "");
}

size_t pipeline_find(val items, const char *name)
{
    size_t i = 0;
    while (i < val_len(items) && !val_is_str(val_get(val_at(items, i), "name"), name))
        i++;
    return i;
}

static val of_kind(arena *a, val extensions, const char *kind)
{
    val items = val_list(a, NULL, 0);
    for (size_t i = 0; i < val_len(extensions); i++)
        if (val_is_str(val_get(val_at(extensions, i), "kind"), kind))
            items = val_append(a, items, val_at(extensions, i));
    return items;
}

static val unknown(arena *a, const char *where, const char *kind, const char *name, val items)
{
    val names = NULL;
    for (size_t i = 0; i < val_len(items); i++)
        names = val_with(a, names, name_of(val_at(items, i)), val_null());
    const char *near = text_nearest_key(name, names);
    return val_fail(a, "invalid", "%s names the %s \"%s\", but there is none%s%s%s", where, kind, name,
                    near ? " (did you mean \"" : "", near ? near : "", near ? "\"?)" : "");
}

/* An entry of the file that gives no answer itself is about the one in C that has its name. */
static val gather(arena *a, const char *kind, val written, val registered)
{
    val items = val_list(a, NULL, 0);
    val enabled = val_object(a, "enabled", val_bool(true), NULL);
    for (size_t i = 0; i < val_len(written); i++) {
        val item = val_at(written, i);
        val in_c = val_at(registered, pipeline_find(registered, name_of(item)));
        bool answers = val_get(item, "reply") || val_get(item, "tool");
        if (answers && in_c)
            return val_fail(a, "invalid", "the %s \"%s\" is both in the agent file and in C", kind,
                            name_of(item));
        if (!answers && !in_c)
            return unknown(a, "the agent file", kind, name_of(item), registered);
        item = settings_merge(a, answers ? val_object(a, "origin", val_str(a, "file"), NULL) : in_c, item);
        items = val_append(a, items, settings_merge(a, enabled, item));
    }
    for (size_t i = 0; i < val_len(registered); i++) {
        val item = val_at(registered, i);
        if (pipeline_find(registered, name_of(item)) < i)
            return val_fail(a, "invalid", "two plugins have a %s \"%s\"", kind, name_of(item));
        if (pipeline_find(written, name_of(item)) == val_len(written))
            items = val_append(a, items, settings_merge(a, enabled, item));
    }
    return items;
}

static val move_to_front(arena *a, val handlers, val names, const char *by)
{
    val ordered = val_list(a, NULL, 0);
    for (size_t i = 0; i < val_len(names); i++) {
        const char *name = val_str_or(val_at(names, i), "");
        val item = val_at(handlers, pipeline_find(handlers, name));
        if (!item)
            return unknown(a, by, "handler", name, handlers);
        if (pipeline_find(ordered, name) == val_len(ordered))
            ordered = val_append(a, ordered, val_with(a, item, "moved_by", val_str(a, by)));
    }
    for (size_t i = 0; i < val_len(handlers); i++)
        if (pipeline_find(ordered, name_of(val_at(handlers, i))) == val_len(ordered))
            ordered = val_append(a, ordered, val_at(handlers, i));
    return ordered;
}

static bool lists(val names, const char *name)
{
    for (size_t i = 0; i < val_len(names); i++)
        if (val_is_str(val_at(names, i), name))
            return true;
    return false;
}

static val switch_by_profile(arena *a, val items, val profile, const char *by)
{
    val switched = val_list(a, NULL, 0);
    for (size_t i = 0; i < val_len(items); i++) {
        val item = val_at(items, i);
        bool off = lists(val_get(profile, "disable"), name_of(item));
        if (off || lists(val_get(profile, "enable"), name_of(item)))
            item = val_with(a, val_with(a, item, "enabled", val_bool(!off)), "switched_by", val_str(a, by));
        switched = val_append(a, switched, item);
    }
    return switched;
}

static val check_switches(arena *a, val profile, const char *by, val handlers, val openers)
{
    static const char *const keys[] = {"enable", "disable"};
    for (size_t k = 0; k < COUNT_OF(keys); k++) {
        val names = val_get(profile, keys[k]);
        for (size_t i = 0; i < val_len(names); i++) {
            const char *name = val_str_or(val_at(names, i), "");
            if (pipeline_find(handlers, name) == val_len(handlers) &&
                pipeline_find(openers, name) == val_len(openers))
                return unknown(a, by, "handler", name, handlers);
        }
    }
    return NULL;
}

static val add_check(arena *a, val checks, const char *name, const char *hook, bool wanted)
{
    val check = val_object(a, "name", val_str(a, name), "hook", val_str(a, hook), "origin",
                           val_str(a, "built-in"), NULL);
    return wanted ? val_append(a, checks, check) : checks;
}

/* At each hook the model-free ones come first, so that a guard model is not sent what they would block. */
static val gather_checks(arena *a, val agent, val extensions)
{
    val input = val_get(agent, "input");
    val checks = add_check(a, NULL, "label", "pre_turn", true);
    checks = add_check(a, checks, "local_only", "pre_model", val_len(val_get(input, "local_only")) > 0);
    for (size_t i = 0; i < BUILT_IN_CHECK_COUNT; i++)
        checks = add_check(a, checks, BUILT_IN_CHECKS[i], "pre_response",
                           !lists(val_get(val_get(agent, "protect"), "off"), BUILT_IN_CHECKS[i]));
    val patterns = val_get(agent, "checks");
    for (size_t i = 0; i < val_len(patterns); i++)
        checks = val_append(a, checks, val_with(a, val_at(patterns, i), "origin", val_str(a, "file")));
    val in_c = of_kind(a, extensions, "check");
    for (size_t i = 0; i < val_len(in_c); i++)
        checks = val_append(a, checks, val_at(in_c, i));
    checks = add_check(a, checks, "input_guard", "pre_turn", val_get(input, "guard") != NULL);
    return add_check(a, checks, "output_guard", "pre_response", val_get(agent, "output_guard") != NULL);
}

val pipeline_resolve(arena *a, val settings, val extensions)
{
    val agent = val_get(settings, "agent");
    const char *profile_name = val_str_or(val_get(settings, "profile"), NULL);
    val profile = profile_name ? val_get(val_get(agent, "profiles"), profile_name) : NULL;
    if (profile_name && !profile) {
        const char *near = text_nearest_key(profile_name, val_get(agent, "profiles"));
        return val_fail(a, "invalid", "agent \"%s\" has no profile \"%s\"%s%s%s", name_of(agent),
                        profile_name, near ? " (did you mean \"" : "", near ? near : "", near ? "\"?)" : "");
    }
    const char *by = val_str_or(val_strf(a, "profile %s", profile ? profile_name : ""), "");
    val handlers = gather(a, "handler", val_get(agent, "handlers"), of_kind(a, extensions, "handler"));
    val openers = gather(a, "opener", val_get(agent, "openers"), of_kind(a, extensions, "opener"));
    if (val_failed(handlers) || val_failed(openers))
        return val_failed(handlers) ? handlers : openers;
    val order = val_get(profile, "intercept_order");
    handlers = move_to_front(a, handlers, order ? order : val_get(agent, "intercept_order"),
                             order ? by : "intercept_order");
    val failure = val_failed(handlers) ? handlers : check_switches(a, profile, by, handlers, openers);
    if (failure)
        return failure;
    openers = switch_by_profile(a, openers, profile, by);
    const char *opener = val_str_or(val_get(settings, "opener"), NULL);
    val chosen = opener ? val_at(openers, pipeline_find(openers, opener)) : NULL;
    if (opener && !chosen)
        return unknown(a, "the turn", "opener", opener, openers);
    if (opener && !val_is_true(val_get(chosen, "enabled")))
        return val_fail(a, "invalid", "the opener \"%s\" is disabled", opener);
    return val_object(a, "handlers", switch_by_profile(a, handlers, profile, by), "openers", openers,
                      "checks", gather_checks(a, agent, extensions), "tools", of_kind(a, extensions, "tool"),
                      NULL);
}

pawl_val pawl_pipeline(pawl_host *h, pawl_val settings)
{
    arena *a = NULL;
    val failure = host_enter(h, __func__, &a);
    if (failure)
        return failure;
    settings = settings_merge(a, h->app.settings, settings);
    val extensions = extensions_list(&h->app, a, val_get(settings, "agent"));
    return val_failed(extensions) ? extensions : val_copy(a, pipeline_resolve(a, settings, extensions));
}
