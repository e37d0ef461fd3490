/* How an executor lets go of an effect. */
#pragma once

#include "engine/base/effect.h"

/* `result` is in the effect's arena, and `verdict` counts only if it is a failure. The effect may be gone
 * when this returns. */
static inline void finish_effect(effect *e, val result, effect_verdict verdict)
{
    e->result = result;
    e->verdict = verdict;
    e->stop = NULL;
    e->executor = NULL;
    e->finished(e);
}
