#include "workers/agentfile/tools.h"

#include "journal/base/limits.h"
#include "sdk/flow/agent_setting.h"
#include "workers/agentfile/http.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define WORD_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"

static bool is_made_of(val text, const char *characters)
{
    return val_len(text) > 0 && strspn(val_slice(text).data, characters) == val_len(text);
}

val tool_read_name(arena *a, const node *n, const char *key)
{
    return is_made_of(n->text, WORD_CHARACTERS "-") && val_len(n->text) <= LIMIT_TOOL_NAME_BYTES
               ? n->text
               : key_misfit(a, n, key, "up to 64 ASCII letters, digits, _ and -");
}

static val read_parameters(arena *a, const node *n, const char *key)
{
    val schema = key_schema(a, n, key);
    if (val_failed(schema) || val_is_str(val_get(schema, "type"), "object"))
        return schema;
    return node_fail(a, n,
                     "\"%s\" must be a JSON Schema with type: object, and each one under properties:", key);
}

val tool_read_effect(arena *a, const node *n, const char *key)
{
    return key_choice(a, n, key, TOOL_EFFECTS, COUNT_OF(TOOL_EFFECTS));
}

static val read_program(arena *a, const node *n, const char *key)
{
    return strchr(val_slice(n->text).data, '/') ? key_path(a, n, key) : key_word(a, n, key);
}

val tool_read_command(arena *a, const node *n, const char *key)
{
    if (val_len(n->text) > 0 && !strpbrk(val_slice(n->text).data, " \t\n")) {
        val program = read_program(a, n, key);
        return val_failed(program) ? program : VAL_LIST_OF(a, program);
    }
    if (val_kind_of(n->value) != VAL_LIST || n->count == 0)
        return node_fail(
            a, n, "\"%s\" must be a list, such as [ls, -l]; for a shell, write [sh, -c, 'SCRIPT']", key);
    val words = NULL;
    for (size_t i = 0; i < n->count; i++) {
        val word = (i == 0 ? read_program : key_word)(a, n->members[i].value, key);
        if (val_failed(word))
            return word;
        words = val_append(a, words, word);
    }
    return words;
}

val tool_read_directory(arena *a, const node *n, const char *key)
{
    val path = key_path(a, n, key);
    struct stat status;
    if (val_failed(path) || (stat(val_slice(path).data, &status) == 0 && S_ISDIR(status.st_mode)))
        return path;
    return node_fail(a, n, "there is no folder %s", val_slice(path).data);
}

/* The value is not repeated in the message: it may be a secret, put where its name belongs. */
val tool_read_variable(arena *a, const node *n, const char *key)
{
    return is_made_of(n->text, WORD_CHARACTERS)
               ? n->text
               : node_fail(a, n, "\"%s\" takes names of variables, made of letters, digits and _", key);
}

val tool_read_env(arena *a, const node *n, const char *key)
{
    if (val_kind_of(n->value) != VAL_OBJECT)
        return node_fail(a, n, "\"%s\" must be a mapping, such as {LEVEL: debug}", key);
    val variables = n->value;
    for (size_t i = 0; i < n->count; i++) {
        val name = tool_read_variable(a, n->members[i].key, key);
        val text = val_failed(name) ? name : key_word(a, n->members[i].value, val_slice(name).data);
        if (val_failed(text))
            return text;
        if (strncmp(val_slice(text).data, "${", 2) == 0)
            return node_fail(
                a, n->members[i].value,
                "${...} is not expanded; to pass a variable on, list its name under \"pass_env\"");
        if (!val_equal(text, n->members[i].value->value))
            variables = val_with(a, variables, val_slice(name).data, text);
    }
    return variables;
}

val tool_read_pass_env(arena *a, const node *n, const char *key)
{
    if (val_kind_of(n->value) != VAL_LIST)
        return node_fail(a, n, "\"%s\" must be a list of names, such as [API_TOKEN]", key);
    val names = NULL;
    for (size_t i = 0; i < n->count; i++) {
        val name = tool_read_variable(a, n->members[i].value, key);
        if (val_failed(name))
            return name;
        names = val_append(a, names, name);
    }
    return names;
}

static const key_rule TOOL_KEYS[] = {{"name", tool_read_name, .required = true},
                                     {"description", key_text},
                                     {"parameters", read_parameters},
                                     {"command", tool_read_command},
                                     {"http", http_read},
                                     {"effect", tool_read_effect, .restricts = true},
                                     {"polling", key_flag},
                                     {"directory", tool_read_directory},
                                     {"env", tool_read_env},
                                     {"pass_env", tool_read_pass_env},
                                     TOOL_CALL_KEYS,
                                     {NULL}};

/* A program that cannot start is better found now than after the model has been paid to call it. */
static val check_program(arena *a, const node *command, const char *program)
{
    struct stat status;
    if (*program != '/')
        return NULL; /* the PATH that counts is that of whoever drives the run */
    if (stat(program, &status) != 0)
        return node_fail(a, command, "cannot run %s: %s", program, strerror(errno));
    if (S_ISDIR(status.st_mode))
        return node_fail(a, command, "cannot run %s: it is a folder", program);
    if (access(program, X_OK) != 0)
        return node_fail(a, command, "cannot run %s: it is not executable; use chmod +x", program);
    return NULL;
}

val tool_check_program(arena *a, const node *n, val tool)
{
    val failure =
        check_program(a, node_get(n, "command"), val_slice(val_at(val_get(tool, "command"), 0)).data);
    if (failure || val_get(tool, "directory"))
        return failure ? failure : tool;
    node here = *n;
    here.value = here.text = val_str(a, ".");
    val folder = key_path(a, &here, "directory");
    return val_failed(folder) ? folder : val_with(a, tool, "directory", folder);
}

static val read_tool(arena *a, const node *n)
{
    val tool = keys_read(a, n, "a tool", TOOL_KEYS);
    if (val_failed(tool))
        return tool;
    if (!val_get(tool, "command") == !val_get(tool, "http"))
        return node_fail(a, n, "a tool needs \"command\" or \"http\"%s",
                         val_get(tool, "http") ? ", not both" : "");
    if (val_get(tool, "approval_timeout_ms") && !val_is_str(val_get(tool, "effect"), "destructive"))
        return node_fail(a, node_get(n, "approval_timeout"),
                         "this tool asks for no approval; add effect: destructive, or remove the timeout");
    if (val_get(tool, "command"))
        return tool_check_program(a, n, tool);
    val failure = keys_refuse(a, n, "a tool with a \"command\"", "directory", "env", "pass_env", NULL);
    failure =
        failure ? failure : http_check_placeholders(a, node_get(n, "http"), val_get(tool, "parameters"));
    return failure ? failure : tool;
}

val tools_read(arena *a, const node *n, const char *key)
{
    if (val_is_null(n->value))
        return NULL;
    if (val_kind_of(n->value) != VAL_LIST)
        return key_misfit(a, n, key, "a list, in which each tool starts with \"- name:\"");
    val tools = NULL, lines_by_name = NULL;
    for (size_t i = 0; i < n->count; i++) {
        val tool = read_tool(a, n->members[i].value);
        if (val_failed(tool))
            return tool;
        const char *name = val_get_str(tool, "name");
        if (val_get(lines_by_name, name))
            return node_fail(a, n->members[i].value, "the tool on line %zu is named \"%s\" too; rename one",
                             (size_t)val_int_or(val_get(lines_by_name, name), 0), name);
        lines_by_name = val_with(a, lines_by_name, name, val_int(a, (int64_t)n->members[i].value->line));
        if (val_failed(lines_by_name))
            return lines_by_name;
        tools = val_append(a, tools, tool);
    }
    return tools;
}
