/* The workflows or roots that a claim is limited to. Set its first two members and zero the rest. */
#pragma once

#include "journal/base/map.h"

typedef struct {
    const char *const *names; /* NULL for any */
    size_t count;
    size_t tests; /* so far; a few are cheaper than building the index */
    map index;
    bool failed; /* memory ran out, so its answers do not count */
} name_set;

bool name_set_has(name_set *set, slice name);
void name_set_free(name_set *set);
