/* <pawl/approval.h>: checks the arguments, and leaves the rest to the engine. */
#include "engine/calls/interrupt.h"
#include "sdk/flow/flow.h"
#include "sdk/policy/policy.h"
#include "sdk/schema/schema.h"
#include "sdk/value/frame.h"

val approval_ask(scope *c, const char *name, val payload, const pawl_approve_opts *opts, val schema)
{
    question q = {WAIT_APPROVAL, name, opts->message, payload, schema, opts->timeout_ms};
    val answer = nest_result(c, interrupt_spawn(c, &q));
    /* A person's value was checked when it was given, and an approver's was not. */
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
    val bad = FLOW_ENTER(c, opts);
    if (bad)
        return bad;
    val schema = flow_schema(&c->arena, o.schema, name ? name : "");
    if (val_failed(schema))
        return flow_refuse(c, __func__, "%s", val_failure_message(schema));
    if (o.timeout_ms < 0 || val_failed(payload))
        return flow_refuse(c, __func__, "its timeout is negative, or its payload is a failure");
    return approval_ask(c, name, payload, &o, schema);
}

void pawl_use_approver(pawl_ctx *c, const char *name, pawl_fn approver)
{
    if (flow_misuse(c, __func__))
        return;
    if (approver && call_name_is_valid(name))
        interrupt_use_approver(c, name, approver, NULL);
    else
        scope_fail(
            c, val_fail(&c->arena, "invalid", "pawl_use_approver: an approver needs a name and a function"));
}

pawl_val pawl_vote(pawl_verdict v, pawl_val value)
{
    arena *a = frame_arena();
    if (!a)
        return frame_missing();
    if ((unsigned)v >= VERDICT_COUNT)
        return frame_fail(val_fail(a, "invalid", "pawl_vote: %d is no pawl_verdict", (int)v));
    return interrupt_vote(a, (verdict)v, value);
}

static bool names_budget(val requests)
{
    return val_holds_str(requests, "budget") || val_is_str(requests, "budget");
}

/* A rule that approves every tool is not meant to lift the budget as well, again and again. */
static val rules_for(arena *a, val rules, val raised)
{
    if (!val_is_str(val_get(raised, "name"), "budget"))
        return rules;
    val kept = NULL;
    for (size_t i = 0; i < val_len(rules); i++) {
        val rule = val_at(rules, i);
        if (!val_is_str(val_get(rule, "action"), "approve") || names_budget(val_get(rule, "request")))
            kept = val_append(a, kept, rule);
    }
    return kept;
}

static val apply_policy(scope *c, val raised)
{
    arena *a = &c->arena;
    val rule = policy_match(a, rules_for(a, c->data, raised), val_str_or(val_get(raised, "name"), ""),
                            val_get(raised, "payload"));
    val does = val_get(rule, "action");
    if (!rule || val_failed(rule))
        return rule;
    if (val_is_str(does, "reject"))
        return interrupt_vote(a, VERDICT_REJECT, val_get(rule, "reason"));
    return interrupt_vote(a, val_is_str(does, "approve") ? VERDICT_APPROVE : VERDICT_PROPAGATE, NULL);
}

void pawl_use_policy(pawl_ctx *c, const char *name, pawl_val rules)
{
    if (flow_misuse(c, __func__))
        return;
    val flaw = call_name_is_valid(name) ? policy_check(&c->arena, rules)
                                        : val_fail(&c->arena, "invalid", "it needs a name");
    if (flaw)
        scope_fail(c, val_fail(&c->arena, "invalid", "pawl_use_policy: %s", val_failure_message(flaw)));
    else
        interrupt_use_approver(c, name, apply_policy, (void *)rules);
}

void approval_use_run_policy(scope *top)
{
    val rules = val_get(top->run->settings, "policy");
    if (val_len(rules) > 0)
        interrupt_use_approver(top, "policy", apply_policy, (void *)rules);
}
