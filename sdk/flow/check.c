#include "sdk/flow/check.h"

#include "sdk/flow/flow.h"
#include "sdk/value/frame.h"

typedef struct {
    pawl_fn fn;
    val subject;
} checking;

val check_verdict(arena *a, val result)
{
    val decision = val_get(result, "decision");
    if (val_is_str(decision, "allow") || val_is_str(decision, "block"))
        return result;
    if (val_is_null(result))
        return val_object(a, "decision", val_str(a, "allow"), NULL);
    val reason = val_failed(result) ? val_strf(a, "the check failed: %s", val_failure_message(result))
                                    : val_str(a, "the check returned neither null nor pawl_block");
    return val_object(a, "decision", val_str(a, "block"), "reason", reason, NULL);
}

pawl_val pawl_block(const char *reason, const char *match)
{
    arena *a = frame_arena();
    if (!a)
        return frame_missing();
    return val_object(a, "decision", val_str(a, "block"), "reason",
                      val_text(a, slice_of(reason ? reason : "")), "matches",
                      match && *match ? VAL_LIST_OF(a, val_text(a, slice_of(match))) : NULL, NULL);
}

/* What a check matched is to be hidden, so its record says what that is. At these hooks it is the whole text,
 * unless the check says which part. */
static bool hides(val hook)
{
    return val_is_str(hook, "pre_response") || val_is_str(hook, "pre_remark") ||
           val_is_str(hook, "post_tool");
}

static val run_check(scope *c, val recorded)
{
    (void)recorded;
    const checking *k = c->data;
    arena *a = &c->arena;
    val result = k->fn(c, k->subject);
    val caught = pawl_catch(c);
    result = c->halt ? c->halt : caught ? caught : result;
    if (val_is_null(result) || failure_unwinds(result))
        return result;
    val verdict = check_verdict(a, result);
    if (!val_is_str(val_get(verdict, "decision"), "block"))
        verdict = val_with(a, verdict, "matches", NULL);
    else if (!val_get(verdict, "matches") && hides(val_get(k->subject, "hook")))
        verdict = val_with(a, verdict, "matches", VAL_LIST_OF(a, val_get(k->subject, "text")));
    if (c->halt)
        c->halt = verdict;
    return verdict;
}

static val check(scope *c, const char *name, pawl_fn fn, val subject, bool uses_model)
{
    arena *a = &c->arena;
    val hook = val_get(subject, "hook");
    val text = val_get(subject, "text");
    if (!fn || val_kind_of(hook) != VAL_STR || val_kind_of(text) != VAL_STR)
        return flow_refuse(c, "pawl_check",
                           "it needs a function, and a subject with the strings \"hook\" and \"text\"");
    slice bytes = val_slice(text);
    digest d = hash_digest(&bytes, 1);
    val recorded = VAL_LIST_OF(a, hook, val_bytes(a, digest_slice(&d)),
                               val_bool(!uses_model && val_is_true(val_get(subject, "deterministic"))),
                               val_get(subject, "handler"));
    checking k = {fn, subject};
    bool always = !uses_model && val_is_str(hook, "pre_response");
    node *n =
        nest_spawn(c, &(nested){{CALL_CHECK, name, recorded, .always = always}, run_check, &k, THREAD_COPY});
    if (!n)
        return c->frame.error;
    nest_join(c, n);
    val result = call_adopt(c, n, a).result;
    return val_failed_as(result, "cancelled") ? scope_fail(c, result) : check_verdict(a, result);
}

val check_with_model(scope *c, const char *name, scope_fn fn, val subject)
{
    return check(c, name, fn, subject, true);
}

pawl_val pawl_check(pawl_ctx *c, const char *name, pawl_fn fn, pawl_val subject)
{
    val bad = flow_misuse(c, __func__);
    return bad ? bad : check(c, name, fn, subject, false);
}
