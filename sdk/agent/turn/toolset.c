/* The tools of a turn. Whoever calls one, it goes: checks, approval, checks again if that changed the
 * arguments, the tool, and checks on what it gave. */
#include "sdk/agent/tools/tools.h"
#include "sdk/agent/turn/extensions.h"
#include "sdk/agent/turn/pipeline.h"
#include "sdk/agent/turn/turn.h"
#include "sdk/schema/schema.h"
#include "sdk/value/frame.h"

static bool is_in_c(val tool)
{
    return val_is_str(val_get(tool, "kind"), "tool") && val_get(tool, "origin");
}

static val screen(pawl_ctx *c, const char *hook, val tool, val content, val handler)
{
    val subject = checks_subject(hook, content, handler != NULL);
    val found = checks_run(
        c, pawl_with(pawl_with(subject, "tool", val_get(tool, "name")), "handler", handler), false);
    if (!val_get(found, "check") || pawl_error())
        return pawl_error();
    return pawl_fail("blocked", "check \"%s\" blocked the %s: %s", pawl_get_str(found, "check"),
                     val_is_str(val_get(subject, "hook"), "pre_tool") ? "call" : "result",
                     val_str_or(val_get(found, "reason"), ""));
}

static val approve(pawl_ctx *c, val tool, val arguments)
{
    if (!is_in_c(tool))
        return agent_tool_approve(c, tool, arguments);
    const pawl_tool_def *t = &extensions_need(c, tool)->tool;
    return t->ask ? pawl_approve(c, t->name, arguments,
                                 &(pawl_approve_opts){t->description, .schema = t->parameters})
                  : arguments;
}

static val run_in_c(pawl_ctx *c, val tool, val arguments)
{
    const pawl_tool_def *t = &extensions_need(c, tool)->tool;
    if (t->step)
        return pawl_step(c, t->step, arguments);
    /* A scope of its own, so that a halt in it cannot skip the checks on its result. */
    pawl_set_local(c, "config", t->config);
    return pawl_scope(c, t->name, t->workflow, arguments, NULL);
}

static val call_checked(pawl_ctx *c, val tool, val arguments, val handler)
{
    val failure = screen(c, "pre_tool", tool, arguments, handler);
    val approved = failure ? failure : approve(c, tool, arguments);
    if (val_failed(approved))
        return approved;
    if (!pawl_equal(approved, arguments) && (failure = screen(c, "pre_tool", tool, approved, handler)))
        return failure;
    val result = is_in_c(tool) ? run_in_c(c, tool, approved) : agent_tool_run(c, tool, approved);
    val caught = pawl_catch(c);
    if (caught)
        result = caught;
    failure = screen(c, "post_tool", tool, result, handler);
    return failure ? failure : result;
}

static val call_for_model(pawl_ctx *c, val arguments)
{
    return call_checked(c, pawl_local(c, "config"), arguments, NULL);
}

static val all_tools(pawl_ctx *c)
{
    val agent = val_get(turn_fact(c, "settings"), "agent"), tools = val_get(agent, "tools");
    val in_c = val_get(turn_fact(c, "pipeline"), "tools");
    for (size_t i = 0; i < val_len(in_c); i++)
        tools = pawl_append(tools, val_at(in_c, i));
    tools = agent_tools(c, pawl_with(agent, "tools", tools));
    if (val_failed(tools))
        return frame_fail(tools);
    val misnamed = pipeline_check_tools(frame_arena(), agent, tools);
    return misnamed ? frame_fail(pawl_fail("invalid", "%s", val_failure_message(misnamed))) : tools;
}

static pawl_tool_def offer(pawl_ctx *c, val tool)
{
    val parameters = val_get(tool, "parameters");
    pawl_tool_def offered = {
        val_str_or(val_get(tool, "name"), NULL), val_str_or(val_get(tool, "description"), NULL),
        parameters ? pawl_json(parameters) : NULL, .polling = val_is_true(val_get(tool, "polling")),
        .unchecked = val_is_true(val_get(tool, "unchecked"))};
    if (is_in_c(tool)) {
        const pawl_tool_def *t = &extensions_need(c, tool)->tool;
        offered = (pawl_tool_def){t->name, t->description, t->parameters, .polling = t->polling,
                                  .unchecked = t->unchecked};
    }
    offered.workflow = call_for_model;
    offered.config = tool;
    return offered;
}

const pawl_tool_def *toolset_offer(pawl_ctx *c, size_t *count)
{
    val tools = all_tools(c);
    pawl_tool_def *offered = pawl_error() ? NULL : pawl_alloc((val_len(tools) + 1) * sizeof *offered);
    *count = offered ? val_len(tools) : 0;
    for (size_t i = 0; i < *count; i++)
        offered[i] = offer(c, val_at(tools, i));
    return offered;
}

val toolset_call(pawl_ctx *c, const char *name, val arguments, val handler)
{
    val tools = all_tools(c);
    val tool = val_at(tools, pipeline_find(tools, name));
    if (pawl_error())
        return pawl_error();
    if (!tool)
        return pawl_fail("handler", "handler \"%s\" calls the tool \"%s\", but there is none",
                         pawl_as_str(handler), name);
    const pawl_tool_def offered = offer(c, tool);
    val misfit = offered.parameters && !offered.unchecked
                     ? schema_validate(frame_arena(), pawl_parse(offered.parameters), arguments)
                     : NULL;
    if (misfit)
        return pawl_fail("handler", "handler \"%s\" made arguments that do not fit \"%s\": %s",
                         pawl_as_str(handler), name, val_failure_message(misfit));
    return call_checked(c, tool, arguments, handler);
}
