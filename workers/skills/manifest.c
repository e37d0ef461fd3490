#include "workers/skills/manifest.h"

#include "engine/value/json.h"
#include "journal/base/limits.h"
#include "sdk/schema/schema.h"
#include "sdk/value/text.h"
#include "workers/base/textfile.h"

#include <string.h>
#include <strings.h>

enum { LEAST_KEY_BYTES = 8 }; /* a shorter SORT_KEY is a word, which the output may rightly hold */

/* How much of `text` is one string or comment; 1 if it starts with neither. */
static size_t token_len(const char *text)
{
    if (strncmp(text, "/*", 2) == 0) {
        const char *end = strstr(text + 2, "*/");
        return end ? (size_t)(end + 2 - text) : strlen(text);
    }
    if (strncmp(text, "//", 2) == 0)
        return strcspn(text, "\r\n");
    size_t len = 1;
    for (bool open = *text == '"'; open && text[len]; len++) {
        open = text[len] != '"';
        len += text[len] == '\\' && text[len + 1];
    }
    return len;
}

/* AnythingLLM accepts comments and trailing commas. They become spaces, so a fault keeps its place. */
static void blank_extras(char *text)
{
    char *comma = NULL;
    for (size_t len = 0; text && *text; text += len) {
        len = token_len(text);
        if (*text == '/' && len > 1) {
            for (size_t i = 0; i < len; i++)
                text[i] = text[i] == '\n' ? '\n' : ' ';
        } else if (!strchr(" \t\r\n", *text)) {
            if (comma && (*text == '}' || *text == ']'))
                *comma = ' ';
            comma = *text == ',' ? text : NULL;
        }
    }
}

val manifest_read(arena *a, const char *folder)
{
    const char *path = arena_printf(a, "%s/plugin.json", folder);
    buf text = {0};
    val failure = path ? textfile_read(a, path, LIMIT_YAML_BYTES, &text) : val_out_of_memory();
    blank_extras(text.data);
    val manifest = failure ? failure : json_parse(a, buf_slice(&text));
    buf_free(&text);
    if (failure || val_kind_of(manifest) == VAL_OBJECT || val_failed_as(manifest, "memory"))
        return manifest;
    if (val_failed(manifest))
        return val_fail(a, "invalid", "%s is not JSON: %s", path, val_failure_message(manifest));
    return val_fail(a, "invalid", "%s must hold an object, not %s", path, text_describe(a, manifest));
}

/* NULL if it is neither. */
static val as_flag(arena *a, val v)
{
    const char *text = val_str_or(v, json_excerpt(a, v));
    bool flag = strcmp(text, "1") == 0;
    return flag || strcmp(text, "0") == 0 || text_parse_flag(slice_of(text), &flag) ? val_bool(flag) : NULL;
}

bool manifest_is_active(arena *a, val manifest)
{
    return !val_get(manifest, "active") || val_is_true(as_flag(a, val_get(manifest, "active")));
}

/* Parameters */

static val in_lower_case(arena *a, val type)
{
    static const char *const TYPES[] = {"string", "number", "integer", "boolean", "array", "object"};
    for (size_t i = 0; i < COUNT_OF(TYPES); i++)
        if (strcasecmp(val_str_or(type, ""), TYPES[i]) == 0)
            return val_str(a, TYPES[i]);
    return type;
}

static val tidy_schema(arena *a, val given);

static val object_schema(arena *a, val schema, val params)
{
    val properties = val_object(a, NULL, NULL), required = NULL;
    for (size_t i = 0; val_kind_of(params) == VAL_OBJECT && i < val_len(params); i++) {
        slice name = val_key_at(params, i);
        properties = val_with(a, properties, name.data, tidy_schema(a, val_at(params, i)));
        if (val_is_true(as_flag(a, val_get(val_at(params, i), "required"))))
            required = val_append(a, required, val_strn(a, name));
    }
    schema = val_with(a, schema, "properties", properties);
    return required && !val_get(schema, "required") ? val_with(a, schema, "required", required) : schema;
}

/* AnythingLLM checks no schema, so published ones hold `required: true`, types of their own and bare text. */
static val tidy_schema(arena *a, val given)
{
    if (val_kind_of(given) != VAL_OBJECT)
        return val_object(a, "description", val_kind_of(given) == VAL_STR ? given : NULL, NULL);
    val schema = val_object(a, NULL, NULL);
    for (size_t i = 0; i < val_len(given); i++) {
        const char *key = val_key_at(given, i).data;
        val value = strcmp(key, "type") == 0    ? in_lower_case(a, val_at(given, i))
                    : strcmp(key, "items") == 0 ? tidy_schema(a, val_at(given, i))
                                                : val_at(given, i);
        if (strcmp(key, "$ref") != 0 && !schema_check(a, val_object(a, key, value, NULL)))
            schema = val_with(a, schema, key, value);
    }
    val properties = val_get(given, "properties");
    return properties ? object_schema(a, schema, properties) : schema;
}

val manifest_parameters(arena *a, val manifest)
{
    val params = val_get(val_get(manifest, "entrypoint"), "params");
    if (val_is_str(val_get(params, "type"), "object") && val_get(params, "properties"))
        return tidy_schema(a, params);
    return object_schema(a, val_object(a, "type", val_str(a, "object"), NULL), params);
}

/* Settings */

/* AnythingLLM's form saves an empty field as "". */
static bool is_set(val v)
{
    return !val_is_null(v) && !(val_kind_of(v) == VAL_STR && val_len(v) == 0);
}

static bool looks_secret(slice name, val declared, val value)
{
    static const char *const ENDINGS[] = {"key", "token", "secret", "password"};
    for (size_t i = 0; i < COUNT_OF(ENDINGS); i++) {
        size_t len = strlen(ENDINGS[i]);
        if (name.len >= len && strcasecmp(name.data + name.len - len, ENDINGS[i]) == 0 &&
            val_len(value) >= LEAST_KEY_BYTES)
            return true;
    }
    return val_is_str(val_get(val_get(declared, "input"), "type"), "password");
}

/* The text is not repeated in a message: it may be a secret under the wrong name. */
static val as_declared(arena *a, const char *name, val declared, val given)
{
    val type = in_lower_case(a, val_get(declared, "type"));
    bool number = val_is_str(type, "number") || val_is_str(type, "integer");
    if (!number && !val_is_str(type, "boolean"))
        return given;
    val typed = !number ? as_flag(a, given) : val_is_number(given) ? given : val_number(a, val_slice(given));
    if (typed && !val_failed(typed))
        return typed;
    return val_fail(a, "invalid", "the setting %s must be %s", name, number ? "a number" : "true or false");
}

static val missing(arena *a, const char *name, const char *variable)
{
    if (variable)
        return val_fail(a, "invalid", "it needs the setting %s, and the variable %s is not set", name,
                        variable);
    return val_fail(
        a, "invalid",
        "it needs the setting %s; give it in the agent file, under \"settings\" or, for a secret, "
        "\"settings_env\"",
        name);
}

static val setting(arena *a, slice name, val declared, val tool, secrets *hidden)
{
    const char *variable = val_str_or(val_getn(val_get(tool, "settings_env"), name), NULL);
    if (variable && !hidden)
        return val_null();
    slice passed = variable ? secrets_read(variable) : (slice){0};
    if (passed.len > 0)
        return as_declared(a, name.data, declared, val_text(a, passed));
    val given = val_getn(val_get(tool, "settings"), name);
    if (given)
        return as_declared(a, name.data, declared, given);
    const val choices[] = {val_get(declared, "value"), val_get(declared, "default"),
                           val_get(val_get(declared, "input"), "default")};
    if (hidden && looks_secret(name, declared, choices[0]) &&
        !secrets_add(hidden, a, name.data, val_str_or(choices[0], "")))
        return val_out_of_memory();
    for (size_t i = 0; i < COUNT_OF(choices); i++)
        if (is_set(choices[i]))
            return choices[i];
    return val_is_true(as_flag(a, val_get(declared, "required"))) ? missing(a, name.data, variable)
                                                                  : val_null();
}

val manifest_settings(arena *a, val manifest, val tool, secrets *hidden)
{
    val declared = val_get(manifest, "setup_args"), settings = val_object(a, NULL, NULL);
    for (size_t i = 0; val_kind_of(declared) == VAL_OBJECT && i < val_len(declared); i++) {
        val value = setting(a, val_key_at(declared, i), val_at(declared, i), tool, hidden);
        if (val_failed(value))
            return value;
        settings = val_with(a, settings, val_key_at(declared, i).data, value);
    }
    return settings;
}
