/* Deterministic handlers and openers, from the agent file or in C. Each that is tried runs as a scope. */
#include "sdk/agent/turn/extensions.h"
#include "sdk/agent/turn/pipeline.h"
#include "sdk/agent/turn/turn.h"
#include "sdk/model/script_match.h"
#include "sdk/value/frame.h"

#define ENTRY "pawl.handler" /* locals: its entry in the pipeline, and its input */
#define INPUT "pawl.input"

pawl_val pawl_reply(pawl_val answer, pawl_val metadata)
{
    return pawl_object("answer", answer ? answer : pawl_null(), "metadata", metadata, NULL);
}

static bool is_written(val entry)
{
    return val_is_str(val_get(entry, "origin"), "file");
}

/* `template` with the groups of the entry's pattern, {{user}} and {{result}} filled in; for NULL, just null.
 * NULL if the pattern does not match. */
static val fill(pawl_ctx *c, val entry, val template, val result)
{
    val messages = pawl_append(pawl_list(NULL, 0),
                               pawl_object("role", pawl_str("user"), "content", turn_fact(c, "text"), NULL));
    val tool = result ? val_get(entry, "tool") : NULL;
    if (tool)
        messages = pawl_append(messages, pawl_object("role", pawl_str("tool"), "name", tool, "content",
                                                     turn_text(result), NULL));
    const field_place at = {frame_arena()};
    script_match m;
    val filled = script_match_open(&m, &at, pawl_object("user", val_get(entry, "match"), "tool", tool, NULL),
                                   messages);
    if (!filled && m.holds)
        filled = template ? script_fill(&m, &at, template) : pawl_null();
    script_match_close(&m);
    if (!val_failed(filled))
        return filled;
    return frame_fail(
        pawl_fail("handler", "handler \"%s\": %s", pawl_get_str(entry, "name"), val_failure_message(filled)));
}

static val answer_as_written(pawl_ctx *c, val entry)
{
    val tool = val_get(entry, "tool");
    val arguments = val_get(entry, "arguments");
    val result = NULL;
    if (tool)
        result = toolset_call(c, pawl_as_str(tool),
                              arguments ? fill(c, entry, arguments, NULL) : pawl_object(NULL),
                              val_get(entry, "name"));
    if (val_failed(result))
        return result;
    val template = val_get(entry, "reply");
    val answer = fill(c, entry, template ? template : pawl_str("{{result}}"), result);
    val metadata = val_get(entry, "metadata");
    return pawl_reply(answer, metadata ? fill(c, entry, metadata, result) : NULL);
}

static val call_extension(pawl_ctx *c, val input)
{
    (void)input;
    return extensions_need(c, pawl_local(c, ENTRY))->fn(c, pawl_local(c, INPUT));
}

static val try_handler(pawl_ctx *c, val input)
{
    val entry = pawl_local(c, ENTRY);
    return is_written(entry) ? answer_as_written(c, entry) : call_extension(c, input);
}

static val ask(pawl_ctx *c, val entry)
{
    const char *name = pawl_get_str(entry, "name");
    if (is_written(entry) && !fill(c, entry, NULL, NULL))
        return pawl_null();
    pawl_set_local(c, ENTRY, entry);
    /* Its input is the run's, so it is not recorded again for each handler. */
    val reply = pawl_scope(c, pawl_as_str(pawl_strf(HANDLER_SCOPE "%s", name)), try_handler, NULL,
                           &(pawl_scope_opts){.thread = PAWL_THREAD_COPY});
    if (val_is_null(reply) || val_failed(reply))
        return reply;
    val answer = val_kind_of(reply) == VAL_STR ? reply : val_get(reply, "answer");
    if (val_is_null(answer) || val_failed(answer))
        return frame_fail(
            pawl_fail("handler", "handler \"%s\" must return a string, pawl_reply or null", name));
    return pawl_object("answer", answer, "handler", pawl_str(name), "guard_output",
                       val_get(entry, "guard_output"), NULL);
}

static void set_input(pawl_ctx *c, val message, val label)
{
    val session = val_get(turn_fact(c, "settings"), "session");
    pawl_set_local(c, INPUT,
                   pawl_object("message", message, "session", session ? session : pawl_null(), "label",
                               label ? label : pawl_null(), NULL));
}

val handlers_answer(pawl_ctx *c, val label)
{
    val handlers = val_get(turn_fact(c, "pipeline"), "handlers");
    val reply = pawl_null();
    set_input(c, turn_fact(c, "text"), label);
    for (size_t i = 0; i < val_len(handlers) && val_is_null(reply); i++)
        if (val_is_true(val_get(val_at(handlers, i), "enabled")))
            reply = ask(c, val_at(handlers, i));
    return reply;
}

val handlers_open(pawl_ctx *c, const char *name)
{
    val openers = val_get(turn_fact(c, "pipeline"), "openers");
    set_input(c, pawl_str(""), NULL);
    val reply = ask(c, val_at(openers, pipeline_find(openers, name)));
    val answer = val_get(reply, "answer");
    if (val_is_null(reply) || (val_kind_of(answer) == VAL_STR && val_len(answer) == 0))
        return pawl_fail("opener", "the opener \"%s\" gave no answer", name);
    return reply;
}
