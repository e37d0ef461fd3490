/* What work costs. */
#pragma once

#include "engine/value/value.h"

typedef struct {
    int64_t cost; /* micro-dollars */
    int64_t input_tokens, output_tokens;
    bool estimated;
} spend;

int64_t add_saturating(int64_t a, int64_t b);
void spend_add(spend *total, spend more);
int64_t spend_tokens(spend s);
bool spend_is_zero(spend s);
/* As records hold it: [cost, input tokens, output tokens, estimated], or NULL for nothing. */
val spend_value(arena *a, spend s);
spend spend_of(val v);
