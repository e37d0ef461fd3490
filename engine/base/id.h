/* Ids that a run derives, which are the same on every replay. */
#pragma once

#include <stdint.h>

enum { DERIVED_ID_LEN = 20 };

typedef struct {
    int64_t created_ms; /* tells apart two runs that had the same id, before and after a purge */
    uint64_t call;
    char purpose;
    uint64_t round;
} id_source;

void id_derive(const char *run_id, id_source source, char id[DERIVED_ID_LEN + 1]);
