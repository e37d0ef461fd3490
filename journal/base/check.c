#include "journal/base/check.h"

#include <stdio.h>
#include <stdlib.h>

void invariant_broken(const char *file, int line, const char *condition)
{
    (void)fprintf(stderr, "pawl: internal error at %s:%d: %s\n", file, line, condition);
    abort();
}
