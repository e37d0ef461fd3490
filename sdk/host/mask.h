/* Hiding, in whatever is shown of a run, the text that its checks match or have matched. */
#pragma once

#include "sdk/host/host.h"

typedef struct {
    pawl_host *host;
    const screen *screen; /* NULL if there is nothing to hide */
    val failure;          /* if the screen could not be made */
} mask;

/* `settings` are the run's, and `t`, which may be NULL, is its whole tree. */
mask mask_open(pawl_host *h, arena *a, val settings, const tree *t);
/* If the mask could not be made, this gives its failure, so that nothing is shown unmasked. */
val mask_apply(const mask *m, arena *a, val v);
void mask_close(const mask *m);
/* All three, for a run whose history is not at hand. */
val mask_for_run(pawl_host *h, arena *a, const run_info *info, val v);
/* The same two for a request, or an entry of a report's "waiting". An approval stays as it is. */
val mask_apply_to_wait(const mask *m, arena *a, val wait);
val mask_wait(pawl_host *h, arena *a, val wait);

val settings_of_start(arena *a, const store_record *start);
