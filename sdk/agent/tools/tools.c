#include "sdk/agent/tools/tools.h"

#include "engine/value/value.h"
#include "sdk/agent/tools/http.h"
#include "sdk/agent/tools/mcp.h"
#include "sdk/agent/tools/skill.h"

pawl_val agent_tools(pawl_ctx *c, pawl_val agent)
{
    pawl_val own = pawl_has(agent, "tools") ? pawl_get(agent, "tools") : pawl_list(NULL, 0);
    return mcp_tools_add(c, own, val_get(agent, "mcp"));
}

pawl_val agent_tool_approve(pawl_ctx *c, pawl_val tool, pawl_val arguments)
{
    if (!val_is_str(val_get(tool, "effect"), "destructive"))
        return arguments;
    /* The approver may edit the arguments, and the schema holds them to what the tool takes. */
    pawl_val parameters = val_is_true(val_get(tool, "unchecked")) ? NULL : val_get(tool, "parameters");
    const pawl_approve_opts gate = {.message = val_str_or(val_get(tool, "description"), NULL),
                                    .timeout_ms = val_int_or(val_get(tool, "approval_timeout_ms"), 0),
                                    .schema = parameters ? pawl_json(parameters) : NULL};
    return pawl_approve(c, pawl_get_str(tool, "name"), arguments, &gate);
}

static bool may_run_again(pawl_val tool)
{
    return val_is_str(val_get(tool, "effect"), "read") || val_is_true(val_get(tool, "idempotent"));
}

pawl_val agent_tool_run(pawl_ctx *c, pawl_val tool, pawl_val arguments)
{
    if (val_is_str(val_get(tool, "via"), "skill"))
        return skill_run(c, tool, arguments, !may_run_again(tool));
    if (val_get(tool, "http"))
        return http_tool_run(c, tool, arguments, !may_run_again(tool));
    if (val_is_str(val_get(tool, "via"), "mcp"))
        return mcp_tool_run(c, tool, arguments, !may_run_again(tool));
    const pawl_exec_opts program = {.command = pawl_get(tool, "command"),
                                    .input = arguments,
                                    .directory = pawl_get_str(tool, "directory"),
                                    .env = val_get(tool, "env"),
                                    .pass_env = val_get(tool, "pass_env"),
                                    .timeout_ms = val_int_or(val_get(tool, "timeout_ms"), 0),
                                    .max_output_bytes = val_int_or(val_get(tool, "max_output_bytes"), 0),
                                    .once = !may_run_again(tool),
                                    .retry = {.attempts = val_int_or(val_get(tool, "attempts"), 0)}};
    return pawl_exec(c, pawl_get_str(tool, "name"), &program);
}
