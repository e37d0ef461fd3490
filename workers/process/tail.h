/* The end of what a program has written to standard error, with secrets hidden, for a failure to quote. A
 * zeroed tail is empty. */
#pragma once

#include "workers/base/secrets.h"

typedef struct {
    buf unfiltered, text;
    bool cut;
} tail;

void tail_add(tail *t, const secrets *hidden, slice piece);
/* Once no more will come: ": TEXT" in `a`, or "" if there is none. */
const char *tail_quote(tail *t, const secrets *hidden, arena *a);
void tail_free(tail *t);
