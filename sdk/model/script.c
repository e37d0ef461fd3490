/* The script provider: the first rule that holds gives the answer. */
#include "engine/value/json.h"
#include "sdk/model/model.h"
#include "sdk/model/script_match.h"

static val failure(arena *a, const char *cause)
{
    return val_fail(a, "model", "the script provider: %s", cause);
}

/* For a rule or a setting that is at fault, or a lack of memory. */
static void refuse(effect *e, val why)
{
    e->result = failure(&e->arena, val_failure_message(why));
    e->verdict = val_failed_as(why, "memory") ? EFFECT_MAY_RETRY : EFFECT_FINAL;
}

static bool is_attempt(val attempts, uint32_t attempt)
{
    for (size_t i = 0; i < val_len(attempts); i++)
        if (val_int_or(val_at(attempts, i), 0) == attempt)
            return true;
    return !attempts;
}

static void fail_as_told(effect *e, val rule)
{
    arena *a = &e->arena;
    val kind = val_get(rule, "fail_as");
    e->result = failure(a, val_slice(val_get(rule, "fail")).data);
    if (val_is_str(kind, "quota") || val_is_str(kind, "context"))
        e->result = val_fail_with(a, e->result, val_object(a, "reason", kind, NULL));
    e->verdict = val_is_str(kind, "quota")            ? EFFECT_NEEDS_PERSON
                 : !kind || val_is_str(kind, "retry") ? EFFECT_MAY_RETRY
                                                      : EFFECT_FINAL;
    e->retry_after_ms = val_int_or(val_get(rule, "retry_after_ms"), 0);
}

static val as_text(arena *a, val v)
{
    return !v ? val_str(a, "") : val_kind_of(v) == VAL_STR ? v : json_text(a, v);
}

static val message_of(const script_match *m, const field_place *at, val rule)
{
    arena *a = at->arena;
    val said = script_fill(m, FIELD_AT(at, "say"), val_get(rule, "say"));
    val wanted = script_fill(m, FIELD_AT(at, "call"), val_get(rule, "call")), calls = NULL, call = NULL;
    if (val_failed(said) || val_failed(wanted))
        return val_failed(said) ? said : wanted;
    for (size_t i = 0; (call = val_at(wanted, i)) && !val_failed(calls); i++) {
        val arguments = as_text(a, val_get(call, "arguments"));
        calls = val_failed(arguments)
                    ? arguments
                    : model_add_call(a, m->messages, calls, slice_of(""), val_slice(val_get(call, "name")),
                                     val_slice(arguments));
    }
    return val_object(a, "role", val_str(a, "assistant"), "content", as_text(a, said), "calls", calls, NULL);
}

static void charge(effect *e, val settings, val given, val message)
{
    model_usage usage = {.input = val_int_or(val_get(given, "input"), 0),
                         .output = val_int_or(val_get(given, "output"), 0)};
    if (!given && message)
        usage = (model_usage){.input = model_estimate_tokens(val_size(val_get(e->input, "messages"))),
                              .output = model_estimate_tokens(val_size(message)),
                              .estimated = true};
    e->spent = model_spend(settings, usage);
}

static void follow(effect *e, val settings, const script_match *m, const field_place *at, val rule)
{
    arena *a = &e->arena;
    val message = val_get(rule, "fail") ? NULL : message_of(m, at, rule);
    if (val_failed(message)) {
        refuse(e, message);
        return;
    }
    charge(e, settings, val_get(rule, "usage"), message);
    if (!message) {
        fail_as_told(e, rule);
        return;
    }
    e->result =
        val_object(a, "message", message, "finish", val_str(a, val_get(message, "calls") ? "tools" : "stop"),
                   "scripted", val_bool(true), NULL);
    e->verdict = EFFECT_MAY_RETRY; /* it can only have failed for want of memory */
}

static val no_rule(arena *a, val messages)
{
    val last = val_at(messages, val_len(messages) - 1);
    const char *text = json_excerpt(a, val_get(last, "content"));
    if (val_is_str(val_get(last, "role"), "tool"))
        return val_fail(a, "invalid", "no rule matches the result %s of the tool %s; add one", text,
                        val_slice(val_get(last, "name")).data);
    return val_fail(a, "invalid", "no rule matches the message %s; add one", text);
}

int64_t script_answer(effect *e)
{
    arena *a = &e->arena;
    val settings = model_check_settings(a, val_get(e->input, "model")), rule = NULL;
    val messages = val_get(e->input, "messages"), why = val_failed(settings) ? settings : NULL;
    const field_place top = {a}, rules = {a, &top, "rules"};
    for (size_t i = 0; !why && (rule = val_at(val_get(settings, "rules"), i)); i++) {
        if (!is_attempt(val_get(rule, "attempt"), e->attempt))
            continue;
        const field_place at = {a, &rules, NULL, i};
        script_match match;
        why = script_match_open(&match, &at, rule, messages);
        bool holds = !why && match.holds;
        if (holds)
            follow(e, settings, &match, &at, rule);
        script_match_close(&match);
        if (holds)
            return val_int_or(val_get(rule, "delay_ms"), 0);
    }
    refuse(e, why ? why : no_rule(a, messages));
    return 0;
}
