#include "engine/base/effect.h"

#include <stdlib.h>

const char *effect_key(effect *e)
{
    while (atomic_flag_test_and_set(&e->derived.busy))
        continue;
    if (!e->key) {
        id_derive(e->run, e->derived.source, e->derived.text);
        e->key = e->derived.text;
    }
    atomic_flag_clear(&e->derived.busy);
    return e->key;
}

effect_context effect_context_copy(arena *a, effect_context context)
{
    return (effect_context){arena_str(a, context.workflow), context.cost, context.tokens,
                            val_copy(a, context.packed_settings)};
}

void effect_free(effect *e)
{
    if (e)
        arena_free(&e->arena);
    free(e);
}
