#include "sdk/agent/tools/mcp.h"

#include "journal/base/limits.h"
#include "sdk/flow/outside.h"
#include "sdk/schema/schema.h"
#include "sdk/value/frame.h"
#include "sdk/value/text.h"

enum { LISTING_ATTEMPTS = 3 };

static const char *text_of(val object, const char *key)
{
    return val_slice(val_get(object, key)).data;
}

static val call_server(scope *c, outside asking, val server, val mirrored)
{
    asking.input = val_with(&c->arena, asking.input, "via", val_str(&c->arena, "mcp"));
    asking.settings = val_object(&c->arena, "settings", server, "mirrored", mirrored, "root",
                                 val_str(&c->arena, c->run->root), NULL);
    return outside_call(c, &asking);
}

pawl_val mcp_tool_run(pawl_ctx *c, pawl_val tool, pawl_val arguments, bool once)
{
    const outside asking = {text_of(tool, "name"),
                            val_object(&c->arena, "server", val_get(tool, "server"), "tool",
                                       val_get(tool, "tool"), "arguments", arguments, NULL),
                            .timeout_ms = val_int_or(val_get(tool, "timeout_ms"), 0),
                            .max_output_bytes = val_int_or(val_get(tool, "max_output_bytes"), 0),
                            .once = once,
                            .retry = {.attempts = val_int_or(val_get(tool, "attempts"), 0)}};
    return call_server(c, asking, val_get(tool, "settings"), val_get(tool, "mirrored"));
}

/* Cut and spelt as providers accept it. */
static val tool_name(arena *a, const char *prefix, const char *joint, const char *name)
{
    char *joined = arena_printf(a, "%s%s%s", prefix, joint, name);
    size_t len = 0;
    for (; joined && joined[len] && len < LIMIT_TOOL_NAME_BYTES; len++)
        if (!strchr("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-", joined[len]))
            joined[len] = '_';
    return joined ? val_strn(a, (slice){joined, len}) : val_out_of_memory();
}

/* A hint that is absent means the worst, as the protocol has it. */
static const char *hinted_effect(val hints)
{
    if (val_is_true(val_get(hints, "readOnlyHint")) && !val_is_true(val_get(hints, "destructiveHint")))
        return "read";
    return val_equal(val_get(hints, "destructiveHint"), val_bool(false)) ? "write" : "destructive";
}

/* Providers demand both of these members. */
static val parameters_of(arena *a, val schema)
{
    schema = val_with(a, val_kind_of(schema) == VAL_OBJECT ? schema : NULL, "type", val_str(a, "object"));
    return val_get(schema, "properties") ? schema
                                         : val_with(a, schema, "properties", val_object(a, NULL, NULL));
}

static val with_overrides(arena *a, val tool, val given)
{
    static const char *const KEYS[] = {
        "name",       "description",         "effect",   "idempotent",      "polling",
        "timeout_ms", "approval_timeout_ms", "attempts", "max_output_bytes"};
    for (size_t i = 0; i < COUNT_OF(KEYS); i++)
        if (val_get(given, KEYS[i]))
            tool = val_with(a, tool, KEYS[i], val_get(given, KEYS[i]));
    return tool;
}

static val define_tool(arena *a, const char *server_name, val server, const char *name, val listed)
{
    val hints = val_get(listed, "annotations"), parameters = parameters_of(a, val_get(listed, "inputSchema"));
    val own = val_get(val_get(server, "tools"), name);
    val tool = val_object(
        a, "name", tool_name(a, text_of(server, "prefix"), "", name), "description",
        val_get(listed, "description"), "parameters", parameters, "unchecked",
        val_bool(schema_check(a, parameters) != NULL), "effect", val_str(a, hinted_effect(hints)),
        "idempotent", val_bool(val_is_true(val_get(hints, "idempotentHint"))), "via", val_str(a, "mcp"),
        "server", val_str(a, server_name), "tool", val_str(a, name), "mirrored", val_get(listed, "mirrored"),
        "pinned", val_bool(val_get(own, "name") || val_get(server, "prefix")), "settings", server, NULL);
    return with_overrides(a, with_overrides(a, tool, server), own);
}

/* A misspelt name must not leave a tool with an effect that its author meant to overrule. */
static val check_named(arena *a, const char *server_name, val listing, const char *name)
{
    if (val_get(val_get(listing, "tools"), name))
        return NULL;
    const char *why = text_of(val_get(listing, "left_out"), name),
               *near = text_nearest_key(name, val_get(listing, "tools"));
    if (*why)
        return val_fail(a, "mcp", "the MCP server \"%s\": its tool \"%s\" cannot be used: %s", server_name,
                        name, why);
    if (near)
        return val_fail(a, "mcp", "the MCP server \"%s\" has no tool \"%s\" (did you mean \"%s\"?)",
                        server_name, name, near);
    return val_fail(a, "mcp", "the MCP server \"%s\" has no tool \"%s\"; remove it from the agent file",
                    server_name, name);
}

static val add_server(scope *c, val tools, const char *name, val server)
{
    arena *a = &c->arena;
    const outside asking = {name, val_object(a, "server", val_str(a, name), NULL),
                            .retry = {.attempts = LISTING_ATTEMPTS}};
    val listing = call_server(c, asking, server, NULL), failure = val_failed(listing) ? listing : NULL;
    val listed = val_get(listing, "tools"), only = val_get(server, "only"),
        overrides = val_get(server, "tools");
    for (size_t i = 0; !failure && i < val_len(only); i++)
        failure = check_named(a, name, listing, val_slice(val_at(only, i)).data);
    for (size_t i = 0; !failure && i < val_len(overrides); i++)
        failure = check_named(a, name, listing, val_key_at(overrides, i).data);
    for (size_t i = 0; !failure && i < val_len(listed); i++)
        if (!only || val_has_item(only, val_strn(a, val_key_at(listed, i))))
            tools = val_append(a, tools,
                               define_tool(a, name, server, val_key_at(listed, i).data, val_at(listed, i)));
    return failure ? failure : tools;
}

static bool clashes(val tools, size_t index)
{
    for (size_t i = 0; i < val_len(tools); i++)
        if (i != index && val_equal(val_get(val_at(tools, i), "name"), val_get(val_at(tools, index), "name")))
            return true;
    return false;
}

/* Every server's tool in a clash is renamed, so that no order decides which of them a name means. */
static val settle_names(arena *a, val tools, size_t first_listed)
{
    val settled = val_list(a, NULL, 0);
    for (size_t i = 0; i < val_len(tools); i++) {
        val tool = val_at(tools, i);
        if (i >= first_listed && !val_is_true(val_get(tool, "pinned")) && clashes(tools, i))
            tool =
                val_with(a, tool, "name", tool_name(a, text_of(tool, "server"), "_", text_of(tool, "tool")));
        settled = val_append(a, settled, tool);
    }
    for (size_t i = first_listed; i < val_len(settled); i++) {
        val tool = val_at(settled, i);
        if (clashes(settled, i))
            return val_fail(a, "mcp",
                            "the MCP server \"%s\": its tool \"%s\" and another would both be called \"%s\"; "
                            "give it a `name` under the server's `tools`",
                            text_of(tool, "server"), text_of(tool, "tool"), text_of(tool, "name"));
    }
    return settled;
}

pawl_val mcp_tools_add(pawl_ctx *c, pawl_val tools, pawl_val servers)
{
    size_t own_count = val_len(tools);
    for (size_t i = 0; i < val_len(servers) && !val_failed(tools); i++)
        tools = add_server(c, tools, val_key_at(servers, i).data, val_at(servers, i));
    if (!val_failed(tools) && val_len(tools) > own_count)
        tools = settle_names(&c->arena, tools, own_count);
    return val_failed(tools) ? frame_fail(tools) : tools;
}
