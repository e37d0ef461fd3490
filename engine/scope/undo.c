#include "engine/scope/undo.h"

#include "engine/calls/attempt.h"
#include "engine/scope/nest.h"

val undo_entry(arena *a, uint64_t call_id, const char *step, val input)
{
    /* Packed, so that an input that is as deep as a value may be still fits. */
    val packed = val_bytes(a, record_body(a, &input, 1));
    return VAL_LIST_OF(a, VAL_LIST_OF(a, val_int(a, (int64_t)call_id), val_str(a, step), packed));
}

val undo_list(scope *c)
{
    if (c->undo.len == 0 || (!c->parent && !c->run->parent))
        return NULL;
    return val_list(&c->arena, BUF_ITEMS(&c->undo, val), BUF_COUNT(&c->undo, val));
}

static val undo_all(scope *c, val input)
{
    (void)input;
    const world *w = c->run->world;
    const buf *steps = &c->parent->undo;
    val first = NULL;
    size_t failures = 0;
    c->undoing = true;
    for (size_t i = BUF_COUNT(steps, val); i > 0; i--) {
        val step = BUF_ITEMS(steps, val)[i - 1];
        const char *name = val_str_or(val_at(step, 1), "");
        action act = {0};
        if (!w->find_step(w->data, name, &act))
            call_diverge(c, c->node, "has no undo step \"%s\"; register it with pawl_add_step", name);
        act.undo = NULL;
        val result = attempt_call(c, &act, record_field(&c->arena, val_slice(val_at(step, 2)), 0));
        c->frame.error = NULL;
        if (val_failed(result) && failures++ == 0)
            first =
                val_fail(&c->arena, "undo", "undo step \"%s\" failed: %s", name, val_failure_message(result));
    }
    if (failures > 1)
        return val_fail(&c->arena, "undo", "%s, and so did %zu more", val_failure_message(first),
                        failures - 1);
    return first;
}

static val describe(scope *c, val failure)
{
    arena *a = &c->arena;
    val calls = val_list(a, NULL, 0);
    for (size_t i = 0; i < BUF_COUNT(&c->undo, val); i++)
        calls = val_append(a, calls, val_at(BUF_ITEMS(&c->undo, val)[i], 0));
    return val_object(a, "calls", calls, "because", val_bytes(a, record_body(a, &failure, 1)), NULL);
}

val undo_run(scope *c, val *failure)
{
    nested what = {{CALL_UNDO, "undo", .always = true}, undo_all, .thread = THREAD_COPY};
    if (!c->node->undo) {
        what.call.input = describe(c, *failure);
        scope_stop_if_troubled(c);
        call_begin(c, 0, &what.call);
    }
    node *n = c->node->undo;
    *failure = record_field(&c->arena, val_slice(val_get(node_input(&c->arena, n), "because")), 0);
    if (!n->end)
        nest_start(c, n, &what);
    nest_join(c, n);
    buf_truncate(&c->undo, 0);
    val result = call_adopt(c, n, &c->arena).result;
    return val_failed(result) ? result : NULL;
}

val undo_explain(scope *c, val failure, val undo_failure)
{
    if (!undo_failure)
        return failure;
    arena *a = &c->arena;
    /* Starting over would do again what still stands. */
    const char *code = val_failed_as(failure, "restore") ? "refused" : val_failure_code(failure);
    val longer =
        val_fail(a, code, "%s (and %s)", val_failure_message(failure), val_failure_message(undo_failure));
    val data = val_failure_data(failure);
    return data ? val_fail_with(a, longer, data) : longer;
}
