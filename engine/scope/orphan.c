#include "engine/scope/orphan.h"

#include "engine/calls/attempt.h"
#include "engine/calls/budget.h"
#include "engine/calls/child.h"
#include "engine/calls/request.h"
#include "engine/scope/nest.h"

val orphan_wind_down(scope *c, val input)
{
    (void)input;
    if (c->node->kind == CALL_CHILD)
        return child_await(c);
    scope_go_live(c);
    request_withdraw(c, c->node);
    if (c->node->kind == CALL_BUDGET)
        budget_discard(c);
    for (node *n = NULL; (n = call_next(c));) {
        call_pass(c, n);
        if (!n->end && CALL_TRAITS[n->kind].scope)
            nest_start(c, n, &(nested){{n->kind, node_name(&c->arena, n)}, .thread = THREAD_COPY});
        else if (!n->end)
            attempt_close(c, n);
    }
    scope_wait_for_children(c);
    LIST_EACH(&c->node->children, node, link, n)
        call_adopt(c, n, &c->arena);
    return c->cancelled;
}
