#include "sdk/agent/turn/pipeline.h"

#include "engine/calls/child.h"
#include "sdk/agent/turn/extensions.h"
#include "sdk/host/host.h"
#include "sdk/host/screens.h"
#include "sdk/value/text.h"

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

static val path_to(arena *a, val path, const char *key)
{
    return val_append(a, path, val_str(a, key));
}

static val path_at(arena *a, val path, size_t index)
{
    return val_append(a, path, val_int(a, (int64_t)index));
}

static val unknown(arena *a, val path, const char *where, const char *kind, const char *name, val items)
{
    val names = NULL;
    for (size_t i = 0; i < val_len(items); i++)
        names = val_with(a, names, name_of(val_at(items, i)), val_null());
    const char *near = text_nearest_key(name, names);
    val failure = val_fail(a, "invalid", "%s names the %s \"%s\", but there is none%s%s%s", where, kind, name,
                           near ? " (did you mean \"" : "", near ? near : "", near ? "\"?)" : "");
    return path ? val_fail_with(a, failure, path) : failure;
}

/* NULL if each of the `names`, which stand at `path`, is among the items. */
static val check_names(arena *a, val path, const char *where, const char *kind, val names, val items)
{
    for (size_t i = 0; i < val_len(names); i++) {
        const char *name = val_str_or(val_at(names, i), "");
        if (pipeline_find(items, name) == val_len(items))
            return unknown(a, path_at(a, path, i), where, kind, name, items);
    }
    return NULL;
}

static val joined(arena *a, val items, val more)
{
    for (size_t i = 0; i < val_len(more); i++)
        items = val_append(a, items, val_at(more, i));
    return items;
}

/* An entry of the file that gives no answer itself is about the one in C that has its name. */
static val gather(arena *a, const char *kind, const char *key, val agent, val extensions)
{
    val written = val_get(agent, key), registered = of_kind(a, extensions, kind);
    val items = val_list(a, NULL, 0);
    val enabled = val_object(a, "enabled", val_bool(true), NULL);
    for (size_t i = 0; i < val_len(written); i++) {
        val item = val_at(written, i), path = path_at(a, path_to(a, NULL, key), i);
        val in_c = val_at(registered, pipeline_find(registered, name_of(item)));
        bool answers = val_get(item, "reply") || val_get(item, "tool");
        if (answers && in_c)
            return val_fail_with(a,
                                 val_fail(a, "invalid",
                                          "the %s \"%s\" is both in the agent file and in C; rename one",
                                          kind, name_of(item)),
                                 path);
        if (!answers && !in_c)
            return unknown(a, path, "an entry with no reply or tool", kind, name_of(item), registered);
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

/* `owner`, at `path`, is the agent or the profile whose intercept_order counts. */
static val move_to_front(arena *a, val handlers, val owner, val path, const char *by)
{
    val names = val_get(owner, "intercept_order");
    val failure = check_names(a, path_to(a, path, "intercept_order"), by, "handler", names, handlers);
    if (failure)
        return failure;
    val ordered = val_list(a, NULL, 0);
    for (size_t i = 0; i < val_len(names); i++) {
        const char *name = val_str_or(val_at(names, i), "");
        val item = val_at(handlers, pipeline_find(handlers, name));
        if (pipeline_find(ordered, name) == val_len(ordered))
            ordered = val_append(a, ordered, val_with(a, item, "moved_by", val_str(a, by)));
    }
    for (size_t i = 0; i < val_len(handlers); i++)
        if (pipeline_find(ordered, name_of(val_at(handlers, i))) == val_len(ordered))
            ordered = val_append(a, ordered, val_at(handlers, i));
    return ordered;
}

static val switch_by_profile(arena *a, val items, val profile, const char *by)
{
    val switched = val_list(a, NULL, 0);
    for (size_t i = 0; i < val_len(items); i++) {
        val item = val_at(items, i);
        bool off = val_has_item(val_get(profile, "disable"), val_get(item, "name"));
        if (off || val_has_item(val_get(profile, "enable"), val_get(item, "name")))
            item = val_with(a, val_with(a, item, "enabled", val_bool(!off)), "switched_by", val_str(a, by));
        switched = val_append(a, switched, item);
    }
    return switched;
}

static val check_switches(arena *a, val profile, val path, const char *by, val items)
{
    val failure =
        check_names(a, path_to(a, path, "enable"), by, "handler", val_get(profile, "enable"), items);
    return failure ? failure
                   : check_names(a, path_to(a, path, "disable"), by, "handler", val_get(profile, "disable"),
                                 items);
}

val pipeline_check_tools(arena *a, val agent, val tools)
{
    static const char *const keys[] = {"handlers", "openers", "checks"};
    val failure = NULL;
    for (size_t k = 0; k < COUNT_OF(keys); k++) {
        val items = val_get(agent, keys[k]);
        for (size_t i = 0; i < val_len(items) && !failure; i++) {
            val item = val_at(items, i), tool = val_get(item, "tool");
            val path = path_to(a, path_at(a, path_to(a, NULL, keys[k]), i), tool ? "tool" : "tools");
            failure = check_names(a, path, name_of(item), "tool",
                                  tool ? VAL_LIST_OF(a, tool) : val_get(item, "tools"), tools);
        }
    }
    return failure;
}

static val check_opener(arena *a, const char *name, val openers)
{
    val chosen = name ? val_at(openers, pipeline_find(openers, name)) : NULL;
    if (name && !chosen)
        return unknown(a, NULL, "the turn", "opener", name, openers);
    if (name && !val_is_true(val_get(chosen, "enabled")))
        return val_fail(a, "invalid", "the opener \"%s\" is disabled", name);
    return NULL;
}

static val add_check(arena *a, val checks, const char *name, const char *hook, bool wanted)
{
    val check = val_object(a, "name", val_str(a, name), "hook", val_str(a, hook), "origin",
                           val_str(a, "built-in"), NULL);
    return wanted ? val_append(a, checks, check) : checks;
}

/* At each hook the model-free ones come first, so that a guard model is not sent what they would block. */
val pipeline_checks(arena *a, val agent, val extensions)
{
    val local_only = val_get(val_get(agent, "input_screen"), "local_only");
    val checks = add_check(a, NULL, "label", "pre_turn", true);
    checks = add_check(a, checks, "local_only", "pre_model", val_len(local_only) > 0);
    for (size_t i = 0; i < BUILT_IN_CHECK_COUNT; i++)
        checks = add_check(
            a, checks, BUILT_IN_CHECKS[i], "pre_response",
            !val_has_item(val_get(val_get(agent, "protect"), "disable"), val_str(a, BUILT_IN_CHECKS[i])));
    val patterns = val_get(agent, "checks");
    for (size_t i = 0; i < val_len(patterns); i++)
        checks = val_append(a, checks, val_with(a, val_at(patterns, i), "origin", val_str(a, "file")));
    checks = joined(a, checks, of_kind(a, extensions, "check"));
    checks = add_check(a, checks, "input_guard", "pre_turn", val_get(agent, "input_guard") != NULL);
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
    val handlers = gather(a, "handler", "handlers", agent, extensions);
    val openers = gather(a, "opener", "openers", agent, extensions);
    if (val_failed(handlers) || val_failed(openers))
        return val_failed(handlers) ? handlers : openers;
    val path = profile ? path_to(a, path_to(a, NULL, "profiles"), profile_name) : NULL;
    handlers = val_get(profile, "intercept_order")
                   ? move_to_front(a, handlers, profile, path, by)
                   : move_to_front(a, handlers, agent, NULL, "intercept_order");
    if (val_failed(handlers))
        return handlers;
    val tools = of_kind(a, extensions, "tool");
    openers = switch_by_profile(a, openers, profile, by);
    val failure = check_switches(a, profile, path, by, joined(a, handlers, openers));
    /* An MCP server's tools are not known until it is asked, so then the toolset checks the names. */
    if (!failure && !val_get(agent, "mcp"))
        failure = pipeline_check_tools(a, agent, joined(a, val_get(agent, "tools"), tools));
    if (failure || (failure = check_opener(a, val_str_or(val_get(settings, "opener"), NULL), openers)))
        return failure;
    return val_object(a, "handlers", switch_by_profile(a, handlers, profile, by), "openers", openers,
                      "checks", pipeline_checks(a, agent, extensions), "tools", tools, NULL);
}

val pipeline_of(pawl_host *h, val settings)
{
    arena *a = NULL;
    val failure = host_enter(h, __func__, &a);
    if (failure)
        return failure;
    settings = settings_merge(a, h->app.settings, settings);
    val extensions = extensions_list(&h->app, a, val_get(settings, "agent"));
    if (val_failed(extensions))
        return extensions;
    return val_copy(a, pipeline_resolve(a, settings, extensions_with_files(&h->app, a, extensions)));
}
