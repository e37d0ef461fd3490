/* Keeping a store in order: removing what is old, and copying it. These are functions of a host, and follow
 * the rules of <pawl/host.h>. Others may use the store meanwhile. */
#ifndef PAWL_UPKEEP_H
#define PAWL_UPKEEP_H

#include <pawl/host.h>

typedef struct {
    int64_t older_than_ms; /* since any run of the family last changed; 0 means 30 days, and -1 any age */
    const char *status;    /* of the family's root: "completed", "failed" or "cancelled"; NULL for any */
    bool dry_run;          /* remove nothing */
    /* Told of each family that goes, on the caller's thread. May be NULL. */
    void (*removed)(const char *root, size_t runs, void *data);
    void *data;
    PAWL_RESERVED;
} pawl_gc_opts;

/* Removes each family (a run and its children) that has wholly ended, unless it holds a session's last turn.
 * Returns {"families", "runs", "kept": families that are old enough but still needed, "damaged"}.
 * If it fails part of the way, each family is whole or gone. */
PAWL_API pawl_val pawl_gc(pawl_host *host, const pawl_gc_opts *opts);
/* Deletes a session, and the families of its turns, as pawl_gc would. Returns as that does. Fails with
 * "refused" while a turn is under way or waits. */
PAWL_API pawl_val pawl_forget(pawl_host *host, const char *session);

/* Copies the store into a folder that is missing or empty, which is then a store. Returns null. */
PAWL_API pawl_val pawl_backup(pawl_host *host, const char *folder);

#endif
