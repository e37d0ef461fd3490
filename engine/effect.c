#include "engine/effect.h"

#include <stdlib.h>

void effect_free(effect *e)
{
    if (e)
        arena_free(&e->arena);
    free(e);
}
