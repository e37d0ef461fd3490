/* Chooses a back end by the location. No other file here knows which there are. */
#include "journal/backend.h"
#include "journal/location.h"
#include "journal/runs/runs.h"
#ifdef PAWL_POSTGRES
#include "journal/postgres/postgres.h"
#endif

#include <string.h>

store *store_open(const char *location, const store_options *options, problem *p)
{
    static const store_options defaults = {0};
    hash_init();
    if (!location || !*location) {
        problem_set(p, "the store's location is empty; name a folder");
        return NULL;
    }
    if (strcmp(location, "memory:") == 0)
        return runs_open(kv_open_memory(p), p);
    options = options ? options : &defaults;
    if (store_is_folder(location))
        return runs_open(kv_open_lmdb(location, options, p), p);
    if (!location_is_postgres(location)) { /* not shown, since it may hold a password */
        problem_set(p, "the store's location is of an unknown kind; name a folder, or a postgres:// URL");
        return NULL;
    }
#ifdef PAWL_POSTGRES
    return postgres_open(location, options, p);
#else
    problem_set(p, "this Pawl was built without PostgreSQL; install libpq's headers and build it again");
    return NULL;
#endif
}

bool store_compact(const char *location, uint64_t *bytes_before, uint64_t *bytes_after, problem *p)
{
    if (location && location_is_postgres(location))
        return problem_set(p, "PostgreSQL reuses free space by itself; VACUUM FULL gives it back");
    return store_is_folder(location) ? kv_compact_lmdb(location, bytes_before, bytes_after, p)
                                     : problem_set(p, "only a store in a folder can be compacted; name one");
}
