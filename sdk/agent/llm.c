/* pawl_llm: a scope of rounds, each of which is one request and the tool calls of its reply. A round hands
 * the next {"round", "repairs"?, "calls"?: a hash of its calls, "repeats"?}, and what
 * request_reply has learnt. */
#include "engine/calls/repeat.h"
#include "engine/scope/thread.h"
#include "engine/value/json.h"
#include "journal/base/limits.h"
#include "sdk/agent/llm_tools.h"
#include "sdk/agent/request/request.h"
#include "sdk/model/model.h"
#include "sdk/schema/schema.h"

#include <string.h>

enum { USUAL_ROUNDS = 25, USUAL_REPAIRS = 2 };

typedef struct {
    pawl_llm_opts opts;
    const char *name;
    toolbox box;
    request_plan plan;
} talk;

static int64_t count_of(val state, const char *key)
{
    return val_int_or(val_get(state, key), 0);
}

static val hash_of_calls(arena *a, val calls)
{
    val parts = NULL;
    for (size_t i = 0; i < val_len(calls); i++)
        parts = val_append(a, parts, val_with(a, val_at(calls, i), "id", NULL));
    return request_hash(a, &parts, 1);
}

static val out_of_rounds(arena *a, const talk *t)
{
    return val_fail(a, "max_rounds",
                    "\"%s\" had no answer after %lld requests; raise max_rounds if it needs more", t->name,
                    (long long)t->opts.max_rounds);
}

static val use_tools(scope *c, const talk *t, val state, val calls)
{
    arena *a = &c->arena;
    val hash = hash_of_calls(a, calls);
    bool again = val_equal(hash, val_get(state, "calls")) && !toolbox_only_polls(&t->box, calls);
    int64_t repeats = again ? count_of(state, "repeats") + 1 : 1;
    val failure = NULL;
    if (repeats >= LIMIT_REPEATED_ROUNDS)
        failure =
            val_fail(a, "repeating",
                     "the model called \"%s\" the same way %d times in a row; mark the tool as `polling` if "
                     "that is meant",
                     val_str_or(val_get(val_at(calls, 0), "name"), ""), LIMIT_REPEATED_ROUNDS);
    else if (count_of(state, "round") >= t->opts.max_rounds)
        failure = out_of_rounds(a, t);
    val shown = val_get(request_model(&t->plan, state), "max_result_chars");
    /* Calls that have begun are seen through, even if the limits have since been lowered. */
    if (failure && !call_next(c))
        toolbox_decline(c, calls, failure);
    else
        failure = toolbox_run(c, &t->box, calls, (size_t)val_int_or(shown, LIMIT_TOOL_RESULT_CHARS));
    return failure ? failure : val_with(a, val_with(a, state, "calls", hash), "repeats", val_int(a, repeats));
}

/* Models that are not held to a schema by their server like to put JSON in a code block. */
static slice without_fence(slice text)
{
    const char *start = text.data + strspn(text.data, " \t\r\n");
    const char *body = strncmp(start, "```", 3) == 0 ? strchr(start, '\n') : NULL;
    const char *end = text.data + text.len;
    while (body && end - 3 > body && strncmp(end - 3, "```", 3) != 0 && strchr(" \t\r\n", end[-1]))
        end--;
    if (!body || end - 3 <= body || strncmp(end - 3, "```", 3) != 0)
        return text;
    return (slice){body, (size_t)(end - 3 - body)};
}

static val take_typed_answer(scope *c, const talk *t, val state, val said)
{
    arena *a = &c->arena;
    val text = val_get(said, "content");
    val answer = json_parse(a, without_fence(val_slice(text)));
    val misfit = val_failed(answer)
                     ? val_fail(a, "invalid", "it is not JSON: %s", val_failure_message(answer))
                     : schema_validate(a, t->plan.schema, answer);
    if (!misfit)
        return nest_halt(c, answer);
    if (request_hook(c, t->opts.after_reply, said))
        return c->frame.error;
    int64_t repairs = count_of(state, "repairs");
    if (repairs >= t->opts.max_repairs || count_of(state, "round") >= t->opts.max_rounds)
        return val_fail_with(a,
                             val_fail(a, "bad_answer",
                                      "the answer to \"%s\" misfits its schema after %lld repairs: %s",
                                      t->name, (long long)repairs, val_failure_message(misfit)),
                             text);
    thread_add(
        c, message_new(
               a, "user",
               val_strf(a, "That answer does not fit the schema: %s\nReply with the corrected JSON alone.",
                        val_failure_message(misfit))));
    return val_with(a, state, "repairs", val_int(a, repairs + 1));
}

static val play_round(scope *c, val state)
{
    const talk *t = c->data;
    arena *a = &c->arena;
    state = val_is_null(state) ? NULL : state;
    val reply = request_reply(c, &t->plan, &state);
    if (val_failed(reply))
        return reply;
    val said = val_get(reply, "message");
    val text = val_get(said, "content");
    val finish = val_get(reply, "finish");
    val calls = val_get(said, "calls");
    /* A reply that the hook stops stays out of the thread, so its calls need no results. */
    if (val_len(calls) > 0 && request_hook(c, t->opts.after_reply, said))
        return c->frame.error;
    thread_add(c, said);
    state = val_with(a, state, "round", val_int(a, count_of(state, "round") + 1));
    if (val_len(calls) > 0)
        return use_tools(c, t, state, calls);
    if (val_is_str(finish, "refusal"))
        return val_fail(a, "refusal", "the model refused \"%s\": %s", t->name, val_str_or(text, ""));
    if (t->plan.schema)
        return take_typed_answer(c, t, state, said);
    if (val_is_str(finish, "length") && c->fresh)
        call_warn(c, "the answer to \"%s\" was cut off at the model's limit; raise max_tokens", t->name);
    return nest_halt(c, text);
}

static val prepare(talk *t, arena *a, val settings)
{
    const pawl_llm_opts *opts = &t->opts;
    val model = val_is_null(opts->model) ? val_get(settings, "model") : opts->model;
    if (val_is_null(model))
        return val_fail(a, "model", "\"%s\" has no model: pass --model, or give the setting \"model\"",
                        t->name);
    request_plan *plan = &t->plan;
    plan->model = model_check_settings(a, model);
    if (val_failed(plan->model))
        return val_fail(a, "invalid", "the model of \"%s\": %s", t->name, val_failure_message(plan->model));
    plan->schema = flow_schema(a, opts->schema, t->name);
    plan->system = opts->system && *opts->system ? message_new(a, "system", val_str(a, opts->system)) : NULL;
    if (val_failed(plan->schema) || val_failed(plan->system))
        return val_failed(plan->schema) ? plan->schema : plan->system;
    val failure = toolbox_open(&t->box, a, opts->tools, opts->tool_count);
    plan->tools = failure ? NULL : t->box.offered;
    plan->hash = request_hash(a, (const val[]){plan->system, plan->schema, plan->tools}, 3);
    plan->before_request = opts->before_request;
    return failure;
}

static val converse(scope *c, val question)
{
    talk *t = c->data;
    val failure = prepare(t, &c->arena, c->run->settings);
    if (failure)
        return failure;
    if (!val_is_null(question))
        thread_add(c, message_new(&c->arena, "user", question));
    t->plan.opening = thread_head(c, &c->arena);
    return repeat_until_halt(c, CALL_ROUND, play_round, t, NULL);
}

static val compose(arena *a, const char *prompt, val input)
{
    val text = val_is_null(input) ? NULL : val_kind_of(input) == VAL_STR ? input : json_text(a, input);
    if (!prompt || !text || val_failed(text))
        return text ? text : val_str(a, prompt);
    buf joined = {0};
    buf_printf(&joined, "%s\n\n", prompt);
    buf_add(&joined, val_slice(text).data, val_len(text));
    a->failed |= joined.failed;
    text = val_strn(a, buf_slice(&joined));
    buf_free(&joined);
    return text;
}

pawl_val pawl_llm(pawl_ctx *c, const char *name, const pawl_llm_opts *opts)
{
    val bad = FLOW_ENTER(c, opts);
    if (bad)
        return bad;
    talk t = {opts ? *opts : (pawl_llm_opts){0}, name};
    if (t.opts.max_rounds <= 0)
        t.opts.max_rounds = USUAL_ROUNDS;
    if (t.opts.max_repairs == 0)
        t.opts.max_repairs = USUAL_REPAIRS;
    val question = c->frame.error ? NULL : compose(&c->arena, t.opts.prompt, t.opts.input);
    return nest_call(c, &(nested){{CALL_LLM, name, question, .lenient = true}, converse, &t});
}

static void say(scope *c, const char *function, pawl_role role, const char *text, bool may_queue)
{
    static const char *const roles[] = {"system", "user", "assistant"};
    if (flow_misuse(c, function) || c->frame.error)
        return;
    arena *a = &c->arena;
    val said = (unsigned)role < COUNT_OF(roles) && text
                   ? message_new(a, roles[role], val_str(a, text))
                   : val_fail(a, "invalid", "%s needs a pawl_role and a text", function);
    if (val_failed(said))
        scope_fail(c, said);
    else if (may_queue && c->in_tool)
        c->queued = val_append(a, c->queued, said);
    else
        thread_add(c, said);
}

void pawl_say(pawl_ctx *c, pawl_role role, const char *text)
{
    say(c, __func__, role, text, false);
}

void pawl_say_after(pawl_ctx *c, pawl_role role, const char *text)
{
    say(c, __func__, role, text, true);
}

void pawl_unsay(pawl_ctx *c)
{
    if (!flow_misuse(c, __func__))
        c->thread = c->first_thread;
}

pawl_val pawl_messages(pawl_ctx *c)
{
    val bad = flow_misuse(c, __func__);
    return bad ? bad : thread_read(c, &c->arena, NULL);
}
