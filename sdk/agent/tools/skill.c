#include "sdk/agent/tools/skill.h"

#include "engine/calls/attempt.h"
#include "engine/value/json.h"
#include "journal/base/limits.h"
#include "sdk/flow/flow.h"
#include "sdk/flow/secret_names.h"
#include "sdk/value/text.h"

enum { USUAL_TIMEOUT_MS = 60000, USUAL_KEEP_ALIVE_MS = 120000, EXPIRY_MARGIN_MS = 5000 };

static int64_t keep_alive_ms(val tool)
{
    return val_int_or(val_get(tool, "keep_alive_ms"), USUAL_KEEP_ALIVE_MS);
}

static val slug(arena *a, const char *name)
{
    char *text = arena_str(a, name);
    for (char *at = text; at && *at; at++)
        *at = (char)(*at >= 'A' && *at <= 'Z' ? *at - 'A' + 'a' : *at == ' ' || *at == '/' ? '-' : *at);
    return val_str(a, text);
}

/* The agent stands for AnythingLLM's workspace, and the session for its thread. */
static val invocation(const scope *c, arena *a)
{
    const scope *top = c;
    while (top->parent)
        top = top->parent;
    const char *name = val_str_or(val_get(val_get(c->run->settings, "agent"), "name"), c->run->workflow);
    val session = val_get(c->run->settings, "session"), id = val_int(a, 1);
    val prompt = val_is_null(top->input)              ? val_str(a, "")
                 : val_kind_of(top->input) == VAL_STR ? val_copy(a, top->input)
                                                      : json_text(a, top->input);
    return val_object(a, "uuid", val_str(a, c->run->id), "prompt", prompt, "workspace_id", id, "workspace",
                      val_object(a, "id", id, "name", val_str(a, name), "slug", slug(a, name), NULL),
                      "user_id", val_null(), "thread_id", session ? val_copy(a, session) : val_null(), NULL);
}

typedef struct {
    val tool, arguments, answers, key;
} leg;

static val leg_request(scope *c, arena *a, const action *act)
{
    const leg *l = act->data;
    int64_t keep_ms = keep_alive_ms(l->tool);
    /* A skill that is kept for as long as its request is open should also hear that it has expired. */
    if (val_int_or(val_get(l->tool, "approval_timeout_ms"), 0) == keep_ms)
        keep_ms = add_saturating(keep_ms, EXPIRY_MARGIN_MS);
    val request = val_with(a, val_copy(a, l->tool), "keep_alive_ms", val_int(a, keep_ms));
    if (!val_get(request, "timeout_ms"))
        request = val_with(a, request, "timeout_ms", val_int(a, USUAL_TIMEOUT_MS));
    request = val_with(a, request, "arguments", val_copy(a, l->arguments));
    request = val_with(a, request, "invocation", invocation(c, a));
    request = val_with(a, request, "hide", val_copy(a, secret_names(a, c->run->settings)));
    request = val_with(a, request, "answers", val_copy(a, l->answers));
    return val_with(a, request, "key", val_copy(a, l->key));
}

static val request_text(arena *a, val tool, val question)
{
    const char *description = val_str_or(val_get(question, "description"), "");
    buf time = {0};
    text_add_duration(&time, keep_alive_ms(tool));
    val text =
        val_strf(a,
                 "%s%sThe skill is kept waiting for %s, while Pawl runs. After that, either decision runs "
                 "it again from the top, which repeats what it has done so far.",
                 description, *description ? "\n" : "", buf_slice(&time).data);
    a->failed |= time.failed;
    buf_free(&time);
    return text;
}

/* What requestToolApproval resolves to, or a failure that ends the call. */
static val ask(scope *c, const char *name, val tool, val question)
{
    arena *a = &c->arena;
    val payload = val_get(question, "payload");
    const pawl_approve_opts opts = {val_slice(request_text(a, tool, question)).data,
                                    val_int_or(val_get(tool, "approval_timeout_ms"), 0)};
    /* The skill hears only yes or no, and would act on its own payload in place of an edited one. */
    val decision = approval_ask(c, name, payload, &opts, val_object(a, "const", payload, NULL));
    bool refused = val_failed_as(decision, "rejected") || val_failed_as(decision, "expired");
    if (val_failed(decision) && !(refused && pawl_catch(c)))
        return decision;
    return val_object(a, "approved", val_bool(!refused), "message",
                      val_str(a, refused ? val_failure_message(decision) : "approved"), NULL);
}

static val end_process(scope *c, val key)
{
    arena *a = &c->arena;
    return attempt_call(c, &(action){EFFECT_COMMAND, c->name},
                        val_object(a, "via", val_str(a, "skill"), "key", key, "end", val_bool(true), NULL));
}

static val take_legs(scope *c, leg *l, bool once)
{
    arena *a = &c->arena;
    const char *name = val_str_or(val_get(l->tool, "name"), "");
    const action act = {EFFECT_COMMAND, name, .once = once, .request = leg_request, .data = l};
    for (;;) {
        val told = val_at(l->answers, val_len(l->answers) - 1);
        val result =
            attempt_call(c, &act,
                         val_object(a, "skill", val_get(l->tool, "directory"), "input",
                                    told ? NULL : l->arguments, "answer", val_get(told, "answer"), NULL));
        val question = val_get(result, SKILL_ASKS);
        if (!question)
            return result;
        l->key = val_get(result, "key");
        if (val_len(l->answers) == LIMIT_SKILL_QUESTIONS)
            return scope_fail(c, val_fail(a, "limit",
                                          "skill %s asked for approval more than %d times in one call", name,
                                          LIMIT_SKILL_QUESTIONS));
        val answer = ask(c, name, l->tool, question);
        if (val_failed(answer))
            return answer;
        l->answers = val_append(a, l->answers, val_object(a, "question", question, "answer", answer, NULL));
    }
}

pawl_val skill_run(pawl_ctx *c, pawl_val tool, pawl_val arguments, bool once)
{
    leg l = {tool, arguments};
    val result = take_legs(c, &l, once);
    if (val_failed(result) && l.key)
        pawl_scope(c, "stop skill", end_process, l.key, &(pawl_scope_opts){.always = true});
    val direct = val_get(result, SKILL_DIRECT);
    arena *a = &c->arena;
    bool typed = val_get(val_get(c->run->settings, "agent"), "output_schema") != NULL;
    /* A queued message is in the tool's END, so a replay finds it, and a check that fails the tool drops it.
     */
    if (val_len(direct) > 0 && c->in_tool && !typed)
        c->queued = val_append(a, c->queued,
                               val_object(a, "role", val_str(a, "assistant"), "content", direct, SKILL_DIRECT,
                                          val_bool(true), NULL));
    return direct ? direct : result;
}

void skill_conclude(pawl_ctx *c)
{
    val last = val_at(c->queued, val_len(c->queued) - 1);
    if (val_get(last, SKILL_DIRECT))
        nest_halt(c, val_get(last, "content"));
}
