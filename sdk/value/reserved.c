#include "sdk/value/reserved.h"

#include <string.h>

const char *reserved_flaw(const void *given, size_t bytes, size_t reserved_bytes)
{
    static const struct {
        PAWL_RESERVED;
    } ZEROED;
    return !given ||
                   memcmp((const char *)given + bytes - reserved_bytes, ZEROED.reserved_, reserved_bytes) == 0
               ? NULL
               : "a struct's reserved space is not zero; give it "
                 "an initialiser, or if the code was built for a "
                 "later Pawl than " PAWL_VERSION ", use that";
}

val reserved_failure(arena *a, const char *function, const char *flaw)
{
    return flaw ? val_fail(a, "invalid", "%s: %s", function, flaw) : NULL;
}
