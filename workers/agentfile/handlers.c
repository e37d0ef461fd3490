#include "workers/agentfile/handlers.h"

#include "journal/base/limits.h"
#include "sdk/agent/turn/extensions.h"
#include "sdk/model/script_match.h"
#include "workers/agentfile/tools.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

val handlers_read_name(arena *a, const node *n, const char *key)
{
    if (n->text && (val_len(n->text) == 0 || val_len(n->text) > LIMIT_HANDLER_NAME_BYTES))
        return node_fail(a, n, "a name in \"%s\" must have 1 to %d bytes", key, LIMIT_HANDLER_NAME_BYTES);
    return key_word(a, n, key);
}

val handlers_read_names(arena *a, const node *n, const char *key)
{
    return key_each(a, n, key, handlers_read_name);
}

static val read_mapping(arena *a, const node *n, const char *key)
{
    return val_kind_of(n->value) == VAL_OBJECT ? n->value
                                               : key_misfit(a, n, key, "a mapping, such as {day: '{{1}}'}");
}

// clang-format off
#define ANSWER_KEYS \
    {"reply", key_phrase}, {"tool", tool_read_name}, {"arguments", read_mapping}, {"metadata", read_mapping}, \
    {"trace", key_phrase}, {"guard_output", key_flag}, {"enabled", key_flag}
// clang-format on

static const key_rule HANDLER_KEYS[] = {
    {"name", handlers_read_name, .required = true}, {"match", key_phrase}, ANSWER_KEYS, {NULL}};
static const key_rule OPENER_KEYS[] = {{"name", handlers_read_name, .required = true}, ANSWER_KEYS, {NULL}};

/* Filling it in from no message finds each placeholder that means nothing. */
static val check_template(arena *a, const node *n, const script_match *m, const char *key, bool has_result)
{
    const node *template = node_get(n, key);
    if (!template)
        return NULL;
    const field_place at = {a};
    script_match with_result = *m;
    with_result.result_text = slice_of("?");
    val filled = script_fill(m, &at, template->value);
    if (val_failed(filled))
        return node_fail(a, template, "%s: %s", key, val_failure_message(filled));
    if (!has_result && !val_equal(filled, script_fill(&with_result, &at, template->value)))
        return node_fail(a, template, "%s: {{result}} is what \"tool\" gave, and here no tool has run", key);
    return NULL;
}

static val check_templates(arena *a, const node *n, val entry)
{
    static const char *const KEYS[] = {"arguments", "reply", "metadata"};
    script_match m;
    val failure =
        script_match_open(&m, &(field_place){a}, val_object(a, "user", val_get(entry, "match"), NULL), NULL);
    if (failure && !val_failed_as(failure, "memory")) {
        const char *message = val_failure_message(failure), *cause = strchr(message, ' ');
        failure = node_fail(a, node_get(n, "match"), "match:%s", cause ? cause : message);
    }
    for (size_t i = 0; i < COUNT_OF(KEYS) && !failure; i++)
        failure = check_template(a, n, &m, KEYS[i], i > 0 && val_get(entry, "tool"));
    script_match_close(&m);
    return failure;
}

static val check_entry(arena *a, const node *n, val entry, bool needs_match)
{
    static const char *const NEED_AN_ANSWER[] = {"match", "metadata"};
    if (val_failed(entry))
        return entry;
    bool answers = val_get(entry, "reply") || val_get(entry, "tool");
    if (val_get(entry, "arguments") && !val_get(entry, "tool"))
        return node_fail(a, node_get(n, "arguments"), "\"arguments\" goes with \"tool\"; name the tool");
    for (size_t i = 0; i < COUNT_OF(NEED_AN_ANSWER) && !answers; i++)
        if (val_get(entry, NEED_AN_ANSWER[i]))
            return node_fail(a, n, "this has \"%s\" but no answer; add \"reply\" or \"tool\"",
                             NEED_AN_ANSWER[i]);
    if (answers && needs_match && !val_get(entry, "match"))
        return node_fail(a, n, "a handler needs \"match\"; to answer every message, write match: '^'");
    val failure = check_templates(a, n, entry);
    return failure ? failure : entry;
}

static val read_handler(arena *a, const node *n, const char *key)
{
    (void)key;
    return check_entry(a, n, keys_read(a, n, "a handler", HANDLER_KEYS), true);
}

static val read_opener(arena *a, const node *n, const char *key)
{
    (void)key;
    return check_entry(a, n, keys_read(a, n, "an opener", OPENER_KEYS), false);
}

val handlers_read(arena *a, const node *n, const char *key)
{
    return key_named(a, n, key, read_handler);
}

val handlers_read_openers(arena *a, const node *n, const char *key)
{
    return key_named(a, n, key, read_opener);
}

static val read_profile(arena *a, const node *n)
{
    static const key_rule KEYS[] = {{"intercept_order", handlers_read_names},
                                    {"enable", handlers_read_names},
                                    {"disable", handlers_read_names},
                                    {NULL}};
    val profile = keys_read(a, n, "a profile", KEYS), on = val_get(profile, "enable");
    for (size_t i = 0; i < val_len(on); i++)
        if (val_has_item(val_get(profile, "disable"), val_at(on, i)))
            return node_fail(a, node_get(n, "disable"), "\"%s\" is both enabled and disabled; keep one",
                             val_slice(val_at(on, i)).data);
    return profile;
}

val handlers_read_profiles(arena *a, const node *n, const char *key)
{
    if (val_is_null(n->value))
        return NULL;
    if (val_kind_of(n->value) != VAL_OBJECT)
        return key_misfit(a, n, key, "a mapping, such as {quiet: {disable: [NAME]}}");
    val profiles = NULL;
    for (size_t i = 0; i < n->count; i++) {
        val name = handlers_read_name(a, n->members[i].key, key);
        val profile = val_failed(name) ? name : read_profile(a, n->members[i].value);
        if (val_failed(profile))
            return profile;
        profiles = val_with(a, profiles, val_slice(name).data, profile);
    }
    return profiles;
}

static val read_plugin(arena *a, const node *n, const char *key)
{
    val path = key_path(a, n, key);
    if (val_failed(path) || access(val_slice(path).data, R_OK) == 0)
        return path;
    return node_fail(a, n, "cannot read the plugin %s: %s", val_slice(path).data, strerror(errno));
}

val handlers_read_plugins(arena *a, const node *n, const char *key)
{
    return key_each(a, n, key, read_plugin);
}
