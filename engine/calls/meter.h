/* What the two halves of budgets share: meter.c draws on a budget's rows, and budget.c is its keeper.
 * The rows are budget/ID/WHAT for what is left, budget/ID/WHAT-held for what is reserved, and
 * budget/ID/refused once it has been refused more. A limit whose row is gone limits nothing. */
#pragma once

#include "engine/calls/budget.h"

/* These numbers are stored. */
typedef enum { MEASURE_COST = 0, MEASURE_TOKENS = 1, MEASURE_TIME = 2, MEASURE_COUNT } measure;

extern const char *const MEASURE_NAMES[MEASURE_COUNT];

typedef struct budget {
    struct budget *outer;
    const char *id, *name;
    const char *run; /* the run and call of its keeper */
    uint64_t call;
    unsigned limited; /* a bit for each measure */
    bool keeps_no_draft;
    scope *keeper; /* NULL if that is in another run */
    size_t at_work;
    int64_t since_ms;
} budget;

int64_t meter_amount(spend s, measure m); /* 0 for time */
/* The key lives in the batch's arena. */
const char *meter_key(run *r, const char *id, const char *what, const char *suffix);
/* What is left, counting what is reserved as left. */
int64_t meter_unspent(run *r, const budget *b, measure m);
/* False once it has ended, and before it has begun in this run. */
bool meter_has_rows(run *r, const budget *b);
bool meter_was_refused(run *r, const budget *b);
