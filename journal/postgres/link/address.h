/* What a postgres:// URL says: libpq's settings, and our own. No message here quotes the URL, since a
 * password with a bare `@`, `/` or `&` in it ends up in other parts. */
#pragma once

#include "journal/base/arena.h"
#include "journal/base/problem.h"

#include <stdint.h>

typedef struct {
    arena arena;     /* holds all of this */
    const char *url; /* as it was given */
    const char *schema;
    int64_t lease_ms, patience_ms, connect_ms;
    /* For PQconnectStartParams. Each host is tried alone, so that a silent one is left after connect_ms. */
    const char **keywords;
    const char ***values; /* of each host */
    size_t host_count;
} pg_address;

/* Free the arena whatever this returns. */
bool pg_address_parse(pg_address *address, const char *url, problem *p);
