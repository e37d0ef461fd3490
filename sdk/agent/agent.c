#include "sdk/agent/agent.h"

#include "engine/value/value.h"
#include "sdk/agent/tools.h"

/* Providers refuse a conversation in which the user has said nothing. */
static const char OPENING[] = "Begin.";

static const char *schema_text(pawl_val schema)
{
    return schema ? pawl_json(schema) : NULL;
}

static pawl_val call_tool(pawl_ctx *c, pawl_val arguments)
{
    pawl_val tool = pawl_local(c, "config");
    arguments = agent_tool_approve(c, tool, arguments);
    return agent_tool_run(c, tool, arguments);
}

static pawl_tool offer(pawl_val tool)
{
    return (pawl_tool){.name = pawl_get_str(tool, "name"),
                       .description = val_str_or(val_get(tool, "description"), ""),
                       .parameters = schema_text(val_get(tool, "parameters")),
                       .workflow = call_tool,
                       .polling = val_is_true(val_get(tool, "polling")),
                       .unchecked = val_is_true(val_get(tool, "unchecked")),
                       .config = tool};
}

pawl_val agent_workflow(pawl_ctx *c, pawl_val message)
{
    pawl_val agent = pawl_setting("agent");
    if (pawl_kind_of(agent) != PAWL_OBJECT)
        return pawl_fail("invalid", "%s needs the setting \"agent\"; start it from an agent file",
                         AGENT_WORKFLOW);

    pawl_val definitions = agent_tools(c, agent);
    size_t count = val_len(definitions);
    pawl_tool *tools = pawl_alloc((count + 1) * sizeof *tools);
    if (!tools)
        return pawl_error();
    for (size_t i = 0; i < count; i++)
        tools[i] = offer(val_at(definitions, i));

    const pawl_llm_opts turn = {.system = val_str_or(val_get(agent, "system"), NULL),
                                .prompt = val_is_null(message) ? OPENING : NULL,
                                .input = val_is_null(message) ? NULL : message,
                                .schema = schema_text(val_get(agent, "output")),
                                .tools = tools,
                                .tool_count = count,
                                .max_rounds = val_int_or(val_get(agent, "max_rounds"), 0)};
    return pawl_llm(c, pawl_get_str(agent, "name"), &turn);
}
