/* Copies all of one store into another, a page at a time. Both must be sealed. */
#pragma once

#include "journal/store.h"

typedef struct {
    uint64_t runs, records, rows;
} copy_counts;

typedef struct {
    store *from, *to;
    bool resumes; /* `to` holds the start of a copy of the same state */
    void (*progress)(const copy_counts *so_far, void *data); /* may be NULL */
    void *data;
    copy_counts counts; /* result */
} store_copy;

/* Afterwards it checks that `to` is whole, and that each run there has the chain that it has in `from`. */
bool copy_store(store_copy *copy, problem *p);
