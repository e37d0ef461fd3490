#include "engine/spend.h"

int64_t add_saturating(int64_t a, int64_t b)
{
    int64_t sum = 0;
    return __builtin_add_overflow(a, b, &sum) ? (b < 0 ? INT64_MIN : INT64_MAX) : sum;
}

void spend_add(spend *total, spend more)
{
    total->cost = add_saturating(total->cost, more.cost);
    total->input_tokens = add_saturating(total->input_tokens, more.input_tokens);
    total->output_tokens = add_saturating(total->output_tokens, more.output_tokens);
    total->estimated |= more.estimated;
}

int64_t spend_tokens(spend s)
{
    return add_saturating(s.input_tokens, s.output_tokens);
}

bool spend_is_zero(spend s)
{
    return s.cost == 0 && s.input_tokens == 0 && s.output_tokens == 0;
}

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
    return (spend){val_int_or(val_at(v, 0), 0), val_int_or(val_at(v, 1), 0), val_int_or(val_at(v, 2), 0),
                   val_is_true(val_at(v, 3))};
}
