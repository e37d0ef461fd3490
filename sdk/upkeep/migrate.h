/* Moving a store. Seals see to it that at most one of the two copies can be written at any moment, whenever
 * the process ends:
 *
 *     step        source    target
 *     1 seal      moving    (empty)
 *     2 copy      moving    filling
 *     3 leave     moved     filling
 *     4 open      moved     (no seal)
 *
 * The seals of one move end in the same random mark, by which a second try knows its own target. */
#pragma once

#include "sdk/upkeep/copy.h"

typedef enum {
    MIGRATE_DONE,
    MIGRATE_REFUSED,    /* nothing has changed */
    MIGRATE_INTERRUPTED /* the source is sealed, and another try goes on from here */
} migrate_result;

/* Opens the stores itself. Of `copy`, it takes `progress` and `data`, and gives `counts`. */
migrate_result migrate_store(arena *a, const char *from, const char *to, store_copy *copy, problem *p);
/* Lets a source be written again. One whose move was finished needs `force`. */
bool migrate_unseal(arena *a, const char *location, bool force, problem *p);
