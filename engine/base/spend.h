/* What work costs. */
#pragma once

#include "engine/value/value.h"
#include "journal/base/saturating.h"

typedef struct {
    int64_t cost; /* micro-dollars */
    int64_t input_tokens, output_tokens;
    bool estimated;
} spend;

static inline void spend_add(spend *total, spend more)
{
    total->cost = add_saturating(total->cost, more.cost);
    total->input_tokens = add_saturating(total->input_tokens, more.input_tokens);
    total->output_tokens = add_saturating(total->output_tokens, more.output_tokens);
    total->estimated |= more.estimated;
}

static inline int64_t spend_tokens(spend s)
{
    return add_saturating(s.input_tokens, s.output_tokens);
}

static inline bool spend_is_zero(spend s)
{
    return s.cost == 0 && s.input_tokens == 0 && s.output_tokens == 0;
}

/* As records hold it: [cost, input tokens, output tokens, estimated], or NULL for nothing. */
val spend_value(arena *a, spend s);
spend spend_of(val v);
