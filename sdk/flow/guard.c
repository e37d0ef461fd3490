/* <pawl/guard.h>: checks the arguments, and leaves the rest to the engine. */
#include "engine/calls/budget.h"
#include "engine/calls/interrupt.h"
#include "sdk/agent/schema.h"
#include "sdk/flow/flow.h"
#include "sdk/flow/policy.h"
#include "sdk/frame.h"

val guard_approve(scope *c, const char *name, val payload, const pawl_approve_opts *opts, val schema)
{
    question q = {WAIT_APPROVAL, name, opts->message, payload, schema, opts->timeout_ms};
    val answer = nest_result(c, interrupt_spawn(c, &q));
    /* A person's value was checked when it was given, and a handler's was not. */
    val misfit = schema && !val_failed(answer) && !val_equal(answer, payload)
                     ? schema_validate(&c->arena, schema, answer)
                     : NULL;
    if (!misfit)
        return answer;
    return scope_fail(c, val_fail(&c->arena, "invalid", "the value with which \"%s\" was approved: %s", name,
                                  val_failure_message(misfit)));
}

pawl_val pawl_approve(pawl_ctx *c, const char *name, pawl_val payload, const pawl_approve_opts *opts)
{
    const pawl_approve_opts o = opts ? *opts : (pawl_approve_opts){0};
    val bad = flow_misuse(c, __func__);
    if (bad)
        return bad;
    val schema = flow_schema(&c->arena, o.schema, name ? name : "");
    if (val_failed(schema))
        return flow_refuse(c, __func__, "%s", val_failure_message(schema));
    if (o.timeout_ms < 0 || val_failed(payload))
        return flow_refuse(c, __func__, "its timeout is negative, or its payload is a failure");
    return guard_approve(c, name, payload, &o, schema);
}

void pawl_handle(pawl_ctx *c, const char *name, pawl_fn handler)
{
    if (flow_misuse(c, __func__))
        return;
    if (handler && call_name_is_valid(name))
        interrupt_handle(c, name, handler, NULL);
    else
        scope_fail(c, val_fail(&c->arena, "invalid", "pawl_handle: a handler needs a name and a function"));
}

pawl_val pawl_answer(pawl_verdict v, pawl_val value)
{
    arena *a = frame_arena();
    if (!a)
        return frame_missing();
    if ((unsigned)v >= VERDICT_COUNT)
        return frame_fail(val_fail(a, "invalid", "pawl_answer: %d is no pawl_verdict", (int)v));
    return interrupt_answer(a, (verdict)v, value);
}

static bool names_budget(val effects)
{
    for (size_t i = 0; val_at(effects, i); i++)
        if (val_is_str(val_at(effects, i), "budget"))
            return true;
    return val_is_str(effects, "budget");
}

/* A rule that approves every tool is not meant to lift the budget as well, again and again. */
static val rules_for(arena *a, val rules, val raised)
{
    if (!val_is_str(val_get(raised, "effect"), "budget"))
        return rules;
    val kept = NULL;
    for (size_t i = 0; i < val_len(rules); i++) {
        val rule = val_at(rules, i);
        if (!val_is_str(val_get(rule, "action"), "approve") || names_budget(val_get(rule, "effect")))
            kept = val_append(a, kept, rule);
    }
    return kept;
}

static val apply_policy(scope *c, val raised)
{
    arena *a = &c->arena;
    val rule = policy_match(a, rules_for(a, c->data, raised), val_str_or(val_get(raised, "effect"), ""),
                            val_get(raised, "data"));
    val does = val_get(rule, "action");
    if (!rule || val_failed(rule))
        return rule;
    if (val_is_str(does, "reject"))
        return interrupt_answer(a, VERDICT_REJECT, val_get(rule, "reason"));
    return interrupt_answer(a, val_is_str(does, "approve") ? VERDICT_APPROVE : VERDICT_PROPAGATE, NULL);
}

void pawl_policy(pawl_ctx *c, const char *name, pawl_val rules)
{
    if (flow_misuse(c, __func__))
        return;
    val flaw = call_name_is_valid(name) ? policy_check(&c->arena, rules)
                                        : val_fail(&c->arena, "invalid", "it needs a name");
    if (flaw)
        scope_fail(c, val_fail(&c->arena, "invalid", "pawl_policy: %s", val_failure_message(flaw)));
    else
        interrupt_handle(c, name, apply_policy, (void *)rules);
}

void guard_install(scope *top)
{
    val rules = val_get(top->run->settings, "policy");
    if (val_len(rules) > 0)
        interrupt_handle(top, "policy", apply_policy, (void *)rules);
}

static val limit(arena *a, int64_t amount)
{
    return amount > 0 ? val_int(a, amount) : NULL;
}

pawl_val pawl_budget(pawl_ctx *c, const char *name, pawl_fn fn, pawl_val input,
                     const pawl_budget_opts *limits)
{
    const pawl_budget_opts o = limits ? *limits : (pawl_budget_opts){0};
    val bad = flow_misuse(c, __func__);
    if (bad)
        return bad;
    if (!fn || o.cost < 0 || o.tokens < 0 || o.time_ms < 0)
        return flow_refuse(c, __func__, "it needs a function, and limits that are not negative");
    arena *a = &c->arena;
    return budget_call(c, name, fn, input,
                       val_object(a, "cost", limit(a, o.cost), "tokens", limit(a, o.tokens), "time_ms",
                                  limit(a, o.time_ms), NULL));
}

pawl_val pawl_draft(pawl_ctx *c, pawl_val draft)
{
    val bad = flow_misuse(c, __func__);
    return bad ? bad : budget_draft(c, draft);
}

pawl_val pawl_spend(pawl_ctx *c, int64_t cost, int64_t tokens)
{
    val bad = flow_misuse(c, __func__);
    if (!bad && (cost < 0 || tokens < 0))
        bad = flow_refuse(c, __func__, "cost and tokens cannot be negative");
    return bad ? bad : budget_spend(c, (spend){cost, tokens});
}
