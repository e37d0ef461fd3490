#include "sdk/agent/llm_tools.h"

#include "engine/calls/branch.h"
#include "engine/scope/thread.h"
#include "engine/value/json.h"
#include "sdk/agent/request/trim.h"
#include "sdk/agent/tools/skill.h"
#include "sdk/schema/schema.h"
#include "sdk/value/reserved.h"

#include <string.h>

static const char NO_PARAMETERS[] = "{\"type\":\"object\",\"properties\":{}}";

typedef struct {
    const toolbox *box;
    val call;
    node *node; /* NULL if it was skipped */
} tool_call;

static const char *name_of(val tool_or_call)
{
    return val_str_or(val_get(tool_or_call, "name"), "");
}

/* The number of tools if there is none of that name. */
static size_t find(const toolbox *box, const char *name)
{
    size_t i = 0;
    while (i < val_len(box->offered) && strcmp(name_of(val_at(box->offered, i)), name) != 0)
        i++;
    return i;
}

static val offer_all(toolbox *box, arena *a, size_t count, map *names)
{
    for (size_t i = 0; i < count; i++) {
        const pawl_tool_def *tool = box->tools ? &box->tools[i] : NULL;
        const char *name = !tool ? NULL : tool->name ? tool->name : tool->step ? tool->step->name : NULL;
        if (!name || !call_name_is_valid(name) || !tool->step == !tool->workflow)
            return val_fail(a, "invalid", "tool %zu needs a name, and either a step or a workflow", i + 1);
        const char *flaw = RESERVED_FLAW(tool);
        if (flaw)
            return val_fail(a, "invalid", "the tool \"%s\": %s", name, flaw);
        if (map_get(names, slice_of(name)))
            return val_fail(a, "invalid", "two tools are named \"%s\"", name);
        if (!map_put(names, slice_of(name), box)) {
            a->failed = true;
            return val_out_of_memory();
        }
        const char *text = tool->parameters ? tool->parameters : NO_PARAMETERS;
        val parameters = tool->unchecked ? json_parse(a, slice_of(text)) : flow_schema(a, text, name);
        if (val_failed(parameters))
            return parameters;
        box->offered = val_append(a, box->offered,
                                  val_object(a, "name", val_str(a, name), "description",
                                             val_str(a, tool->description ? tool->description : ""),
                                             "parameters", parameters, NULL));
        if (val_failed(box->offered))
            return box->offered;
    }
    return NULL;
}

val toolbox_open(toolbox *box, arena *a, const pawl_tool_def *tools, size_t count)
{
    map names = {0};
    *box = (toolbox){tools};
    val failure = offer_all(box, a, count, &names);
    map_free(&names);
    return failure;
}

bool toolbox_only_polls(const toolbox *box, val calls)
{
    for (size_t i = 0; i < val_len(calls); i++) {
        size_t index = find(box, name_of(val_at(calls, i)));
        if (index == val_len(box->offered) || !box->tools[index].polling)
            return false;
    }
    return true;
}

static val unknown_tool(arena *a, const toolbox *box, const char *name)
{
    val names = val_list(a, NULL, 0);
    for (size_t i = 0; i < val_len(box->offered); i++)
        names = val_append(a, names, val_get(val_at(box->offered, i), "name"));
    return val_fail(a, "no_tool", "there is no tool \"%s\"; the tools are %s", name,
                    val_str_or(json_text(a, names), ""));
}

static val run_tool(scope *c, val arguments)
{
    const tool_call *t = c->data;
    arena *a = &c->arena;
    size_t index = find(t->box, name_of(t->call));
    if (index == val_len(t->box->offered))
        return unknown_tool(a, t->box, name_of(t->call));
    if (val_get(t->call, "unparsed"))
        return val_fail(a, "invalid", "the arguments are not a JSON object: %s",
                        val_str_or(val_get(t->call, "error"), ""));
    const pawl_tool_def *tool = &t->box->tools[index];
    val schema = tool->unchecked ? val_bool(true) : val_get(val_at(t->box->offered, index), "parameters");
    val misfit = schema_validate(a, schema, arguments);
    if (misfit)
        return val_fail(a, "invalid", "the arguments do not fit the tool: %s", val_failure_message(misfit));
    c->in_tool = true;
    scope_set_local(c, "config", tool->config);
    if (tool->ask)
        arguments = approval_ask(c, c->name, arguments, &(pawl_approve_opts){tool->description}, schema);
    if (val_failed(arguments))
        return arguments;
    return tool->step ? pawl_step(c, tool->step, arguments) : tool->workflow(c, arguments);
}

static void tool_ended(scope *c, val result)
{
    run_emit(c->run, EVENT_TOOL_ENDED, c->name, 0, result);
}

static void start_tool(scope *c, tool_call *t)
{
    const char *name = call_name_is_valid(name_of(t->call)) ? name_of(t->call) : "unnamed";
    val arguments = val_get(t->call, val_get(t->call, "unparsed") ? "unparsed" : "arguments");
    branch_wait_for_room(c, 0);
    t->node = nest_spawn(c, &(nested){{CALL_TOOL, name, arguments}, run_tool, t, THREAD_FRESH});
    if (t->node && t->node->waiter)
        t->node->waiter->ended = tool_ended;
    if (t->node && c->fresh)
        run_emit(c->run, EVENT_TOOL_STARTED, name, 0, arguments);
}

static slice first_characters(slice text, size_t count)
{
    size_t len = 0;
    for (; count > 0 && len < text.len; count--)
        for (len++; len < text.len && (text.data[len] & 0xC0) == 0x80;)
            len++;
    return (slice){text.data, len};
}

static val result_text(arena *a, val result, size_t most_chars)
{
    val text = val_kind_of(result) == VAL_STR ? result : val_failed(result) ? NULL : json_text(a, result);
    if (!text || val_failed(text))
        text = val_strf(a, "Error (%s): %s", val_failure_code(text ? text : result),
                        val_failure_message(text ? text : result));
    slice shown = first_characters(val_slice(text), most_chars);
    return shown.len == val_len(text) ? text : trim_text(a, text, shown.len);
}

static void add_result(scope *c, val asked, val result, size_t most_chars)
{
    arena *a = &c->arena;
    thread_add(c, val_object(a, "role", val_str(a, "tool"), "call", val_get(asked, "id"), "name",
                             val_get(asked, "name"), "content", result_text(a, result, most_chars), "error",
                             val_failed(result) ? val_bool(true) : NULL, NULL));
}

val toolbox_run(scope *c, const toolbox *box, val calls, size_t most_chars)
{
    size_t count = val_len(calls);
    tool_call *made = arena_array(&c->arena, count, sizeof *made);
    scope_stop_if_troubled(c);
    for (size_t i = 0; i < count; i++) {
        made[i] = (tool_call){box, val_at(calls, i)};
        start_tool(c, &made[i]);
    }
    scope_wait_for_children(c);
    val unwinding = NULL;
    for (size_t i = 0; i < count; i++) {
        val result = made[i].node ? call_adopt(c, made[i].node, &c->arena).result : c->frame.error;
        if (!unwinding && failure_unwinds(result))
            unwinding = result;
        add_result(c, made[i].call, result, most_chars);
    }
    for (size_t i = 0; i < val_len(c->queued); i++)
        thread_add(c, val_at(c->queued, i));
    if (!unwinding)
        skill_conclude(c);
    c->queued = NULL;
    return unwinding;
}

void toolbox_decline(scope *c, val calls, val failure)
{
    for (size_t i = 0; i < val_len(calls); i++)
        add_result(c, val_at(calls, i), failure, SIZE_MAX);
}
