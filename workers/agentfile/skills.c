#include "workers/agentfile/skills.h"

#include "sdk/value/text.h"
#include "workers/agentfile/tools.h"
#include "workers/skills/manifest.h"

#include <string.h>
#include <unistd.h>

static val read_settings(arena *a, const node *n, const char *key)
{
    return val_kind_of(n->value) == VAL_OBJECT ? n->value
                                               : key_misfit(a, n, key, "a mapping, such as {UNITS: metric}");
}

static val read_settings_env(arena *a, const node *n, const char *key)
{
    if (val_kind_of(n->value) != VAL_OBJECT)
        return node_fail(a, n, "\"%s\" must map settings to variables, such as {API_KEY: WEATHER_KEY}", key);
    val variables = n->value;
    for (size_t i = 0; i < n->count; i++) {
        val name = tool_read_variable(a, n->members[i].value, key);
        if (val_failed(name))
            return name;
        variables = val_with(a, variables, val_key_at(n->value, i).data, name);
    }
    return variables;
}

static const key_rule SKILL_KEYS[] = {{"directory", tool_read_directory, .required = true},
                                      {"name", tool_read_name},
                                      {"description", key_text},
                                      {"enabled", key_flag},
                                      {"settings", read_settings},
                                      {"settings_env", read_settings_env},
                                      {"effect", tool_read_effect, .restricts = true},
                                      {"idempotent", key_flag},
                                      {"polling", key_flag},
                                      {"env", tool_read_env},
                                      {"pass_env", tool_read_pass_env},
                                      {"timeout", key_duration, "timeout_ms"},
                                      {"approval_timeout", key_period, "approval_timeout_ms"},
                                      {"keep_alive", key_duration, "keep_alive_ms"},
                                      {"log", key_path},
                                      {NULL}};

static val read_entry(arena *a, const node *n)
{
    if (!n->text)
        return keys_read(a, n, "a skill", SKILL_KEYS);
    val folder = tool_read_directory(a, n, "skills");
    return val_failed(folder) ? folder : val_object(a, "directory", folder, NULL);
}

static val check_declared(arena *a, const node *given, val declared)
{
    for (size_t i = 0; given && i < given->count; i++) {
        const char *name = val_key_at(given->value, i).data;
        if (val_get(declared, name))
            continue;
        const char *nearest = text_nearest_key(name, declared);
        return nearest
                   ? node_fail(a, given->members[i].key, "unknown setting \"%s\" (did you mean \"%s\"?)",
                               name, nearest)
                   : node_fail(a, given->members[i].key,
                               "unknown setting \"%s\"; a skill's are the \"setup_args\" of its plugin.json",
                               name);
    }
    return NULL;
}

/* A setting that is a string stays as it was written, so that 1.10 and no need no quotes. */
static val with_settings(arena *a, const node *n, val skill, val manifest)
{
    const node *given = node_get(n, "settings");
    val declared = val_get(manifest, "setup_args"), settings = val_get(skill, "settings");
    val failure = check_declared(a, given, declared);
    if (failure || (failure = check_declared(a, node_get(n, "settings_env"), declared)))
        return failure;
    for (size_t i = 0; given && i < given->count; i++) {
        const char *name = val_key_at(given->value, i).data;
        val text = given->members[i].value->text;
        if (strncmp(val_slice(text).data, "${", 2) == 0)
            return node_fail(a, given->members[i].value,
                             "${...} is not expanded; name the variable under \"settings_env\"");
        if (text && val_is_str(val_get(val_get(declared, name), "type"), "string"))
            settings = val_with(a, settings, name, text);
    }
    return val_with(a, skill, "settings", settings);
}

/* AnythingLLM names a skill's folder after its hubId, and fills in one that is missing. */
static val name_of(arena *a, const node *n, val manifest, const char *folder)
{
    size_t len = strlen(folder);
    while (len > 1 && folder[len - 1] == '/')
        len--;
    const char *last = (const char *)memrchr(folder, '/', len) + 1;
    val id = val_get(manifest, "hubId");
    if (val_is_null(id) || val_is_str(id, ""))
        id = val_strn(a, (slice){last, len - (size_t)(last - folder)});
    if (!val_failed(tool_read_name(a, &(node){.source = n->source, .value = id, .text = id}, "hubId")))
        return id;
    return node_fail(a, n,
                     "the hubId of %s is %s, and a tool's name is up to 64 ASCII letters, digits, _ and -; "
                     "give the skill a \"name\" here",
                     folder, text_describe(a, id));
}

static val check_handler(arena *a, const char *folder)
{
    const char *handler = arena_printf(a, "%s/handler.js", folder);
    if (!handler)
        return val_out_of_memory();
    return access(handler, R_OK) == 0 ? NULL
                                      : val_fail(a, "invalid", "%s is missing or cannot be read", handler);
}

/* A skill that cannot run is better found now than after the model has been paid to call it. */
static val check_can_run(arena *a, const node *n, val skill, val manifest)
{
    const char *name = val_str_or(val_get(skill, "name"), "");
    val failure = check_handler(a, val_str_or(val_get(skill, "directory"), ""));
    if (failure)
        return node_fail(a, n, "skill %s cannot run: %s", name, val_failure_message(failure));
    if (!val_get(skill, "enabled") && !manifest_is_active(a, manifest))
        return node_fail(a, n,
                         "skill %s is inactive in its plugin.json; to run it anyway, list it as "
                         "{directory: FOLDER, enabled: true}",
                         name);
    val settings = manifest_settings(a, manifest, skill, NULL);
    return val_failed(settings)
               ? node_fail(a, n, "skill %s cannot run: %s", name, val_failure_message(settings))
               : NULL;
}

static val with_manifest(arena *a, val skill, val manifest)
{
    val description = val_get(manifest, "description");
    if (!val_get(skill, "description") && val_kind_of(description) == VAL_STR)
        skill = val_with(a, skill, "description", description);
    return val_with(a, skill, "parameters", manifest_parameters(a, manifest));
}

/* NULL if the agent file turns it off. */
static val read_skill(arena *a, const node *n)
{
    val skill = read_entry(a, n);
    if (val_failed(skill))
        return skill;
    if (val_get(skill, "enabled") && !val_is_true(val_get(skill, "enabled")))
        return NULL;
    const char *folder = val_str_or(val_get(skill, "directory"), "");
    val manifest = manifest_read(a, folder);
    if (val_failed(manifest))
        return node_fail(a, n, "%s", val_failure_message(manifest));
    val name = val_get(skill, "name") ? val_get(skill, "name") : name_of(a, n, manifest, folder);
    skill = val_failed(name) ? name : with_settings(a, n, val_with(a, skill, "name", name), manifest);
    val failure = val_failed(skill) ? skill : check_can_run(a, n, skill, manifest);
    return failure ? failure : val_with(a, with_manifest(a, skill, manifest), "via", val_str(a, "skill"));
}

val skill_read_alone(arena *a, const char *folder)
{
    val manifest = manifest_read(a, folder);
    val failure = val_failed(manifest) ? manifest : check_handler(a, folder);
    return failure ? failure : with_manifest(a, NULL, manifest);
}

/* Null stands for a skill that is turned off, so that each keeps the place of its node. */
val skills_read(arena *a, const node *n, const char *key)
{
    if (val_is_null(n->value))
        return NULL;
    if (val_kind_of(n->value) != VAL_LIST)
        return key_misfit(a, n, key, "a list of folders, such as [./skills/weather]");
    val skills = NULL;
    for (size_t i = 0; i < n->count; i++) {
        val skill = read_skill(a, n->members[i].value);
        if (val_failed(skill))
            return skill;
        skills = val_append(a, skills, skill ? skill : val_null());
    }
    return skills;
}

val skills_join(arena *a, val agent, const node *root)
{
    val skills = val_get(agent, "skills"), tools = val_get(agent, "tools");
    for (size_t i = 0; i < val_len(skills); i++) {
        val name = val_get(val_at(skills, i), "name");
        for (size_t j = 0; name && j < val_len(tools); j++)
            if (val_equal(val_get(val_at(tools, j), "name"), name))
                return node_fail(a, node_get(root, "skills")->members[i].value,
                                 "another tool or skill is named \"%s\" too; give this one a \"name\"",
                                 val_slice(name).data);
        if (name)
            tools = val_append(a, tools, val_at(skills, i));
    }
    return skills ? val_with(a, val_with(a, agent, "skills", NULL), "tools", tools) : agent;
}
