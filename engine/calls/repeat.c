#include "engine/calls/repeat.h"

#include <string.h>

val repeat_until_halt(scope *c, call_kind kind, scope_fn fn, void *data, val state)
{
    for (;;) {
        node *n = call_next(c);
        if (n && n->end && n->kind == kind && !c->run->checking) {
            call_pass(c, n);
        } else {
            /* The state is the result of the call before, so it is not recorded again. */
            n = nest_spawn(c, &(nested){{kind, c->name}, fn, data});
            if (!n)
                return c->frame.error;
            if (n->waiter && state)
                n->waiter->input = state;
            nest_join(c, n);
        }
        scope_stop_if_troubled(c);
        arena_free(&c->scratch);
        outcome o = call_adopt(c, n, &c->scratch);
        if (o.flags & (ENDED_FAILED | ENDED_HALTED))
            return o.result;
        state = o.result;
    }
}

typedef struct {
    scope_fn fn;
    int64_t restores, max_restores;
    bool repeat_once;
} repetition;

static val loop(scope *c, val state)
{
    const repetition *rep = c->data;
    return repeat_until_halt(c, CALL_ITERATION, rep->fn, NULL, state);
}

val repeat_loop(scope *c, const char *name, scope_fn fn, val state)
{
    repetition rep = {fn};
    return nest_call(c, &(nested){{CALL_LOOP, name, state}, loop, &rep});
}

/* NULL if the checkpoint may start over. */
static val refusal(arena *a, const scope *checkpoint, bool passes_once)
{
    const repetition *rep = checkpoint->data;
    if (rep->restores >= rep->max_restores)
        return val_fail(a, "refused", "checkpoint \"%s\" was restored %lld times, which is its cap",
                        checkpoint->name, (long long)rep->restores);
    if (passes_once && !rep->repeat_once)
        return val_fail(a, "refused",
                        "restoring checkpoint \"%s\" would repeat a `once` step; set repeat_once to allow it",
                        checkpoint->name);
    return NULL;
}

static val keep_checkpoint(scope *c, val input)
{
    repetition *rep = c->data;
    for (;; rep->restores++) {
        node *n = nest_spawn(c, &(nested){{CALL_SCOPE, c->name, input}, rep->fn});
        if (!n)
            return c->frame.error;
        nest_join(c, n);
        val result = call_adopt(c, n, &c->arena).result;
        val asked = val_failure_data(result);
        if (!val_failed_as(result, "restore") || !val_is_str(val_get(asked, "checkpoint"), c->name))
            return result;
        /* Again, because other branches may have run a `once` step that the restoring one could not see. */
        val refused = refusal(&c->arena, c, n->flags & ENDED_ONCE);
        if (refused)
            return refused;
        input = val_get(asked, "input");
    }
}

val repeat_checkpoint(scope *c, const char *name, scope_fn fn, val input, int64_t max_restores,
                      bool repeat_once)
{
    repetition rep = {fn, 0, max_restores, repeat_once};
    return nest_call(c, &(nested){{CALL_CHECKPOINT, name, input}, keep_checkpoint, &rep});
}

val repeat_restore(scope *c, const char *name, val input)
{
    arena *a = &c->arena;
    if (c->frame.error)
        return c->frame.error;
    bool passes_once = false;
    const scope *outer = c;
    for (; outer && (outer->node->kind != CALL_CHECKPOINT || strcmp(outer->name, name) != 0);
         outer = outer->parent)
        passes_once |= outer->once;
    if (!outer)
        return scope_fail(
            c, val_fail(a, "invalid", "there is no checkpoint \"%s\" around \"%s\"", name, c->name));
    val refused = refusal(a, outer, passes_once);
    if (refused)
        return scope_fail(c, refused);
    val asked = val_object(a, "checkpoint", val_str(a, name), "input", input, NULL);
    return scope_fail(
        c, val_fail_with(a, val_fail(a, "restore", "going back to checkpoint \"%s\"", name), asked));
}
