/* A run's audit is not kept beside its journal but read out of it, in the order of the records. So a row is
 * committed with what it describes, replay cannot add one, and rows that exist never change. */
#pragma once

#include "sdk/host/mask.h"

typedef struct {
    pawl_host *host;
    arena arena;
    run_info info;
    claimed_run history;
    tree tree;
    val settings;
    mask mask;
    const void *data; /* the caller's */
} dossier;

/* Loads the run, and gives what `read` makes of it, in the caller's frame. */
val dossier_read(pawl_host *h, const char *function, const char *run, val (*read)(dossier *d),
                 const void *data);
val audit_rows(dossier *d);
val audit_hex(arena *a, slice bytes);
