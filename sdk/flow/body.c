/* A step from the inside: running its body or probe, and what those may ask of their pawl_io. */
#include "sdk/flow/step.h"

#include "engine/base/frame.h"

#include <pawl/pawl.h>

static val probe(pawl_io *io, const pawl_step_def *step)
{
    effect *e = io->effect;
    val result = NULL;
    pawl_resolution resolution = step->probe(io, e->input, &result);
    if (frame_current()->error)
        resolution = PAWL_RESOLVE_UNKNOWN;
    e->verdict = resolution == PAWL_RESOLVE_DONE || resolution == PAWL_RESOLVE_FAIL ? EFFECT_FINAL
                 : resolution == PAWL_RESOLVE_RETRY                                 ? EFFECT_MAY_RETRY
                                                                                    : EFFECT_UNKNOWN;
    if (resolution == PAWL_RESOLVE_FAIL && !val_failed(result))
        return val_fail(&e->arena, "in_doubt", "step \"%s\" was in doubt, and its probe failed it", e->name);
    return result;
}

void step_perform(pawl_io *io)
{
    effect *e = io->effect;
    const pawl_step_def *step = e->code;
    if (atomic_load(&e->stopping)) {
        e->result = val_fail(&e->arena, "cancelled", "step \"%s\" was stopped before it began", e->name);
        e->verdict = e->kind == EFFECT_PROBE ? EFFECT_UNKNOWN : EFFECT_FINAL;
        return;
    }
    frame f = {&e->arena, .io = io};
    frame_enter(&f);
    val result = e->kind == EFFECT_PROBE ? probe(io, step) : step->fn(io, e->input);
    frame_leave(&f);
    /* A misread value would be misread again. */
    if (f.error && e->verdict != EFFECT_UNKNOWN)
        e->verdict = EFFECT_FINAL;
    e->result = f.error ? f.error : result ? result : val_null();
    if (val_failed_as(f.error, "limit"))
        e->result = val_fail(&e->arena, "limit", "step \"%s\": %s", e->name, val_failure_message(f.error));
}

const char *pawl_idempotency_key(pawl_io *io)
{
    return effect_key(io->effect);
}

bool pawl_stopping(pawl_io *io)
{
    return atomic_load(&io->effect->stopping);
}

pawl_val pawl_give_up(pawl_io *io, pawl_val failure)
{
    io->effect->verdict = EFFECT_FINAL;
    return failure;
}

pawl_val pawl_retry_after(pawl_io *io, int64_t delay_ms, pawl_val failure)
{
    io->effect->verdict = EFFECT_MAY_RETRY;
    io->effect->retry_after_ms = delay_ms;
    return failure;
}

pawl_val pawl_unsure(pawl_io *io, pawl_val failure)
{
    io->effect->verdict = EFFECT_UNKNOWN;
    return failure;
}

static void add_to_bill(_Atomic int64_t *total, int64_t more)
{
    int64_t before = atomic_load(total);
    while (more > 0 && !atomic_compare_exchange_weak(total, &before, add_saturating(before, more)))
        continue;
}

void pawl_bill(pawl_io *io, int64_t cost, int64_t tokens)
{
    add_to_bill(&io->effect->billed_cost, cost);
    add_to_bill(&io->effect->billed_tokens, tokens);
}
