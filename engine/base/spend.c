#include "engine/base/spend.h"

val spend_value(arena *a, spend s)
{
    if (spend_is_zero(s))
        return NULL;
    val members[] = {val_int(a, s.cost), val_int(a, s.input_tokens), val_int(a, s.output_tokens),
                     val_bool(s.estimated)};
    return val_list(a, members, COUNT_OF(members));
}

spend spend_of(val v)
{
    if (val_is_null(v))
        return (spend){0};
    return (spend){val_int_or(val_at(v, 0), 0), val_int_or(val_at(v, 1), 0), val_int_or(val_at(v, 2), 0),
                   val_is_true(val_at(v, 3))};
}
