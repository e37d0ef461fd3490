/* The one path of every turn:
 *
 *   in its session:  input screen -> handlers -> model -> response checks -> the head moves
 *                    or an opener -------------------------^
 *   if any of that fails or is cancelled:  response checks on what the caller will be told */
#include "sdk/agent/turn/turn.h"

#include "engine/calls/meter.h"
#include "engine/value/json.h"
#include "sdk/agent/agent.h"
#include "sdk/agent/turn/extensions.h"
#include "sdk/agent/turn/pipeline.h"
#include "sdk/model/model.h"
#include "sdk/value/frame.h"

#include <string.h>

static const char USUAL_REFUSAL[] = "I can't help with that.";

val turn_fact(pawl_ctx *c, const char *key)
{
    return val_get(pawl_local(c, TURN), key);
}

val turn_agent(pawl_ctx *c, const char *key)
{
    return val_get(val_get(turn_fact(c, "settings"), "agent"), key);
}

val turn_text(val content)
{
    if (val_failed(content)) {
        val data = val_failure_data(content);
        return pawl_strf("%s%s%s", val_failure_message(content), data ? "\n" : "",
                         data ? val_str_or(turn_text(data), "") : "");
    }
    return val_kind_of(content) == VAL_STR ? content : json_text(frame_arena(), content);
}

static val refusal(pawl_ctx *c)
{
    return pawl_str(val_str_or(turn_agent(c, "refusal"), USUAL_REFUSAL));
}

static val unheard_text(val messages)
{
    size_t first = val_len(messages);
    while (first > 0 && !message_is(val_at(messages, first - 1), "assistant"))
        first--;
    buf text = {0};
    for (size_t i = first; i < val_len(messages); i++) {
        slice content = val_slice(val_get(val_at(messages, i), "content"));
        buf_add_str(&text, i > first ? "\n" : "");
        buf_add(&text, content.data, content.len);
    }
    val joined = text.failed ? frame_fail(val_out_of_memory()) : pawl_strn(buf_slice(&text).data, text.len);
    buf_free(&text);
    return joined;
}

static val blocked_at(const char *hook, val found)
{
    if (!val_get(found, "check"))
        return NULL;
    return pawl_fail_with(pawl_fail("blocked", "check \"%s\" blocked it", pawl_get_str(found, "check")),
                          pawl_str(hook));
}

static val before_request(pawl_ctx *c, val model)
{
    val subject = checks_subject("pre_model", unheard_text(pawl_messages(c)), false);
    return blocked_at("pre_model", checks_run(c, pawl_with(subject, "model", model), false));
}

/* What the model says on the way is streamed and kept, so it is checked as an answer is. */
static val after_reply(pawl_ctx *c, val message)
{
    val text = val_get(message, "content");
    return val_len(text) > 0
               ? blocked_at("pre_remark", checks_run(c, checks_subject("pre_remark", text, false), false))
               : NULL;
}

static bool has_hook(pawl_ctx *c, const char *hook)
{
    val checks = val_get(turn_fact(c, "pipeline"), "checks");
    for (size_t i = 0; i < val_len(checks); i++)
        if (val_is_str(val_get(val_at(checks, i), "hook"), hook))
            return true;
    return false;
}

/* "in_thread" marks a reply whose exchange is in the thread already, and "forget" one whose message stays
 * out. */
static val ask_model(pawl_ctx *c)
{
    val schema = turn_agent(c, "output_schema");
    pawl_llm_opts opts = {.system = val_str_or(turn_agent(c, "system"), NULL),
                          .input = turn_fact(c, "text"),
                          .schema = schema ? pawl_json(schema) : NULL,
                          .max_rounds = val_int_or(turn_agent(c, "max_rounds"), 0),
                          .before_request = has_hook(c, "pre_model") ? before_request : NULL,
                          .after_reply = after_reply};
    opts.tools = toolset_offer(c, &opts.tool_count);
    /* JSON can spell any text with escapes, which a check on the stream would not see through. */
    pawl_set_local(c, TURN_ANSWERS, pawl_bool(!schema));
    val answer = pawl_llm(c, val_str_or(turn_agent(c, "name"), "agent"), &opts);
    if (!val_failed_as(answer, "blocked"))
        return val_failed(answer) ? answer
                                  : pawl_object("answer", answer, "in_thread", pawl_bool(true),
                                                "guard_output", pawl_bool(true), NULL);
    pawl_catch(c);
    return pawl_object("answer", refusal(c), "forget",
                       pawl_bool(val_is_str(val_failure_data(answer), "pre_model")), NULL);
}

static val answer_message(pawl_ctx *c)
{
    val found = checks_run(c, checks_subject("pre_turn", turn_fact(c, "text"), true), true);
    if (val_get(found, "check") || !earlier_admit(c, refusal(c)))
        return pawl_object("answer", refusal(c), "forget", pawl_bool(true), NULL);
    val label = val_get(found, "label");
    val reply = handlers_answer(c, label);
    if (val_is_null(reply))
        return ask_model(c);
    bool barred = checks_bar(c, label, val_get(turn_fact(c, "settings"), "model"));
    return barred && !val_failed(reply) ? pawl_with(reply, "forget", pawl_bool(true)) : reply;
}

/* The model should know of tools that ran. Anything else that a broken turn leaves has not been checked. */
static val abandon(pawl_ctx *c, val failure)
{
    val messages = pawl_messages(c);
    if (val_failed_as(failure, "blocked") || !message_is(val_at(messages, val_len(messages) - 1), "tool"))
        pawl_unsay(c);
    return failure;
}

static val take_turn(pawl_ctx *c, val input)
{
    (void)input;
    const char *opener = val_str_or(val_get(turn_fact(c, "settings"), "opener"), NULL);
    val reply = opener ? handlers_open(c, opener) : answer_message(c);
    if (val_failed(reply) || pawl_error())
        return abandon(c, reply);
    val answer = val_get(reply, "answer");
    bool in_thread = val_is_true(val_get(reply, "in_thread"));
    val subject =
        pawl_with(checks_subject("pre_response", answer, !in_thread), "handler", val_get(reply, "handler"));
    bool blocked =
        val_get(checks_run(c, subject, val_is_true(val_get(reply, "guard_output"))), "check") != NULL;
    if (blocked)
        answer = refusal(c);
    if (in_thread && !blocked && !pawl_error())
        return answer;
    pawl_unsay(c);
    if (val_is_true(val_get(reply, "forget")))
        return answer;
    pawl_say(c, PAWL_USER, pawl_as_str(turn_fact(c, "text")));
    pawl_say(c, PAWL_ASSISTANT, pawl_as_str(turn_text(answer)));
    return answer;
}

static val check_failure(pawl_ctx *c, val failure)
{
    pawl_catch(c);
    if (!val_get(checks_run(c, checks_subject("pre_response", failure, false), false), "check"))
        return failure;
    return pawl_fail(val_failure_code(failure), "%s", pawl_as_str(refusal(c)));
}

pawl_val agent_workflow(pawl_ctx *c, pawl_val message)
{
    val settings = pawl_get(pawl_current(), "settings");
    val agent = val_get(settings, "agent");
    if (val_kind_of(agent) != VAL_OBJECT)
        return pawl_fail("invalid", "%s needs the setting \"agent\"; see pawl_agent_file", PAWL_AGENT);
    val extensions = extensions_of_turn(c, agent);
    val pipeline = val_get(settings, "opener") && !val_is_null(message)
                       ? pawl_fail("invalid", "a turn has a message or an opener, and not both")
                       : pipeline_resolve(frame_arena(), settings, extensions);
    val failure = val_failed(pipeline) ? pawl_fail("invalid", "%s", val_failure_message(pipeline)) : NULL;
    if (failure)
        pipeline = pawl_object("checks", pipeline_checks(frame_arena(), agent, extensions), NULL);
    val text = val_is_null(message) ? pawl_str(MODEL_OPENING) : turn_text(message);
    pawl_set_local(
        c, TURN,
        pawl_object("settings", settings, "pipeline", pipeline, "message", message, "text", text, NULL));
    pawl_set_local(c, TURN_STREAMS, pawl_bool(checks_can_stream(pipeline)));
    /* The run's budget lies outside the response checks, so a draft would leave unchecked. */
    if (c->budget)
        c->budget->keeps_no_draft = true;
    const pawl_scope_opts opts = {.session = val_str_or(val_get(settings, "session"), NULL)};
    val answer = failure ? failure : pawl_scope(c, TURN_SCOPE, take_turn, NULL, &opts);
    return val_failed(answer) ? check_failure(c, answer) : answer;
}
