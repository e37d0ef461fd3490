/* <pawl/budget.h>: checks the arguments, and leaves the rest to the engine. */
#include "engine/calls/budget.h"
#include "sdk/flow/flow.h"

#include <pawl/budget.h>

static val limit(arena *a, int64_t amount)
{
    return amount > 0 ? val_int(a, amount) : NULL;
}

pawl_val pawl_budget(pawl_ctx *c, const char *name, pawl_fn fn, pawl_val input, const pawl_budget_opts *opts)
{
    const pawl_budget_opts o = opts ? *opts : (pawl_budget_opts){0};
    val bad = FLOW_ENTER(c, opts);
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
