#include "workers/agentfile/mcp.h"

#include "sdk/http/placeholders.h"
#include "workers/agentfile/http.h"
#include "workers/agentfile/tools.h"

static val read_elicitation(arena *a, const node *n, const char *key)
{
    static const char *const WORDS[] = {"decline", "defaults"};
    val word = key_choice(a, n, key, WORDS, COUNT_OF(WORDS));
    return val_is_str(word, "decline") ? NULL : word;
}

static val read_only(arena *a, const node *n, const char *key)
{
    if (val_kind_of(n->value) != VAL_LIST || n->count == 0)
        return node_fail(a, n, "\"%s\" must be a list of the server's tools, such as [read_file]", key);
    return key_each(a, n, key, key_word);
}

static val read_override(arena *a, const node *n, const char *key)
{
    (void)key;
    static const key_rule KEYS[] = {{"effect", tool_read_effect, .restricts = true},
                                    {"name", tool_read_name},
                                    {"description", key_text},
                                    {"polling", key_flag},
                                    TOOL_CALL_KEYS,
                                    {NULL}};
    return keys_read(a, n, "a server's tool", KEYS);
}

static val read_overrides(arena *a, const node *n, const char *key)
{
    if (val_kind_of(n->value) != VAL_OBJECT)
        return node_fail(
            a, n, "\"%s\" must be a mapping, such as {search: {effect: read}}; to choose tools, use \"only\"",
            key);
    return key_mapping(a, n, key, key_word, read_override);
}

static const key_rule SERVER_KEYS[] = {{"command", tool_read_command},
                                       {"directory", tool_read_directory},
                                       {"env", tool_read_env},
                                       {"pass_env", tool_read_pass_env},
                                       HTTP_ADDRESS_KEYS,
                                       {"only", read_only, .restricts = true},
                                       {"prefix", tool_read_name},
                                       {"tools", read_overrides},
                                       {"effect", tool_read_effect, .restricts = true},
                                       TOOL_CALL_KEYS,
                                       {"start_timeout", key_duration, "start_timeout_ms"},
                                       {"keep_alive", key_duration, "keep_alive_ms"},
                                       {"elicitation", read_elicitation},
                                       {NULL}};

static val read_server(arena *a, const node *n, const char *name)
{
    /* Other clients' files have it, and people paste from them. */
    if (node_get(n, "args"))
        return node_fail(a, node_get(n, "args"),
                         "there is no \"args\"; write command: [PROGRAM, ARGUMENT...]");
    val server = keys_read(a, n, "an MCP server", SERVER_KEYS);
    if (val_failed(server))
        return server;
    if (!!val_get(server, "command") + !!val_get(server, "url") + !!val_get(server, "url_env") != 1)
        return node_fail(a, n, "the MCP server \"%s\" needs one of \"command\", \"url\" and \"url_env\"",
                         name);
    if (val_get(server, "command")) {
        val failure = keys_refuse(a, n, "a server with a \"url\"", "headers", "bearer_env", "headers_env",
                                  "query_env", NULL);
        return failure ? failure : tool_check_program(a, n, server);
    }
    if (placeholders_list(a, NULL, VAL_LIST_OF(a, val_get(server, "url"), val_get(server, "headers"))))
        return node_fail(a, n, "the address and headers of an MCP server take no placeholders");
    val failure = keys_refuse(a, n, "a server with a \"command\"", "directory", "env", "pass_env", NULL);
    return failure ? failure : server;
}

val mcp_read(arena *a, const node *n, const char *key)
{
    if (val_is_null(n->value))
        return NULL;
    if (val_kind_of(n->value) != VAL_OBJECT)
        return key_misfit(a, n, key, "a mapping of names to servers, such as {files: {command: [SERVER]}}");
    return key_mapping(a, n, "a server's name", tool_read_name, read_server);
}
