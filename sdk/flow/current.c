/* The current run, as found through the ambient frame. */
#include "sdk/flow/flow.h"
#include "sdk/flow/step.h"
#include "sdk/value/frame.h"

static const frame *run_frame(void)
{
    const frame *f = frame_current();
    while (f && !f->scope && !f->io)
        f = f->outer;
    return f;
}

static val settings_of(const frame *f, arena *a)
{
    val settings = f->scope ? f->scope->run->settings
                            : record_field(a, val_slice(f->io->effect->context.packed_settings), 0);
    return val_is_null(settings) ? val_object_of(a, NULL, NULL, 0) : settings;
}

static val no_run(const char *function)
{
    arena *a = frame_arena();
    return a ? frame_fail(val_fail(a, "no_run", "%s was called outside any workflow or step body", function))
             : frame_missing();
}

pawl_val pawl_current_maybe(void)
{
    const frame *f = run_frame();
    if (!f)
        return NULL;
    arena *a = frame_arena();
    const scope *c = f->scope;
    const effect *e = c ? NULL : f->io->effect;
    spend spent = c ? scope_spent_so_far(c) : (spend){0};
    return val_object(a, "id", val_str(a, c ? c->run->id : e->run), "workflow",
                      val_str(a, c ? c->run->workflow : e->context.workflow), "cost",
                      val_int(a, c ? spent.cost : e->context.cost), "tokens",
                      val_int(a, c ? spend_tokens(spent) : e->context.tokens), "attempt",
                      val_int(a, c ? 1 : e->attempt), "settings", settings_of(f, a), NULL);
}

pawl_val pawl_current(void)
{
    val current = pawl_current_maybe();
    return current ? current : no_run(__func__);
}

pawl_val pawl_setting(const char *name)
{
    const frame *f = run_frame();
    if (!f)
        return no_run(__func__);
    val setting = name ? val_get(settings_of(f, frame_arena()), name) : NULL;
    return setting ? setting : val_null();
}
