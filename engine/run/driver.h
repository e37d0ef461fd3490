/* The driver holds the runs that one owner has claimed, and moves them on: claims, finished effects and
 * written commits go in, and commits and effects come out. One thread uses it. */
#pragma once

#include "engine/run/world.h"

typedef struct driver driver;

driver *driver_new(const world *w); /* borrows `w`; NULL if out of memory */
/* Abandons the runs that are left, as a crash would. No commit may be on its way. */
void driver_free(driver *d);

size_t driver_room(const driver *d); /* how many more runs it can take */
size_t driver_run_count(const driver *d);
/* Gives back the stacks that it keeps for the next scopes. */
void driver_shed(driver *d);
bool driver_holds(const driver *d, const char *id);
/* False if there was no memory even to hand the run back later. */
bool driver_adopt(driver *d, const claimed_run *claimed);
/* Takes the effect back, and frees it. */
void driver_finished(driver *d, effect *e);
/* The run, if it is here, has commands to fetch. */
void driver_poke(driver *d, const char *id);
/* The runs may have other owners by now. It stops their effects, and drops them unwritten. */
void driver_disown(driver *d);
/* From now on it starts nothing, and hands each run back once its effects have finished. */
void driver_drain(driver *d);

/* Gives up to `most_runs` runs their turn, and appends a `store_op *` to `ops` for each commit that is due.
 * Each stays the driver's, and comes back through driver_written. */
void driver_turn(driver *d, size_t most_runs, buf *ops);
void driver_written(driver *d, store_op *op);
/* When the next turn is due: 0 for never, and any past time for at once. */
int64_t driver_next_turn_ms(const driver *d);

/* From any thread. A number that stays the same while one scope runs without yielding, and is 0 if none runs;
 * and that scope's name, or NULL. */
uint64_t driver_running(driver *d);
const char *driver_name_running(driver *d, arena *a, const char **run_id);

/* Replays a whole history against the code, with no effects. Returns NULL, or a failure in `a`.
 * Any thread may call it. It appends to the list `warnings`. */
val driver_check(const world *w, arena *a, const claimed_run *history, val *warnings);
