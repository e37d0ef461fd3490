/* Schedules start runs at set times. They are kept in the store, and any host that is not `on_demand` starts
 * the runs that are due: each time gets one run, with the id NAME@TIME, however many hosts there are. */
#ifndef PAWL_SCHEDULE_H
#define PAWL_SCHEDULE_H

#include <pawl/host.h>

/* Which of the times that passed while nothing could start a run still get one. */
typedef enum {
    PAWL_CATCH_UP_LATEST, /* the last of them */
    PAWL_CATCH_UP_NONE,   /* the last of them, unless it is more than a minute late */
    PAWL_CATCH_UP_ALL     /* each, in order. It cannot go with PAWL_OVERLAP_SKIP. */
} pawl_catch_up;

/* What becomes of a time at which the schedule's last run has not ended. */
typedef enum {
    PAWL_OVERLAP_SKIP, /* it gets no run */
    PAWL_OVERLAP_WAIT, /* it is caught up with once that run ends */
    PAWL_OVERLAP_ALLOW
} pawl_overlap;

typedef struct {
    const char *cron; /* five fields, such as "30 8 * * mon-fri" */
    const char *zone; /* of `cron`, such as "America/New_York"; NULL means UTC */
    int64_t every_ms; /* in place of `cron`: at each multiple of this since 1970. At least 1,000. */
    const char *workflow;
    pawl_val input;    /* NULL gives a workflow {"schedule": NAME, "time": MS}, and an agent no message */
    pawl_val settings; /* as for pawl_start */
    pawl_catch_up catch_up;
    pawl_overlap overlap;
    PAWL_RESERVED;
} pawl_schedule_opts;

/* During setup. A name is 1 to 160 letters, digits and `-_.:@+=`. A host that is not `on_demand` stores these
 * as it opens, and removes those that an earlier setup added for its workflows and this one does not. */
PAWL_API void pawl_add_schedule(pawl_app *app, const char *name, const pawl_schedule_opts *opts);
/* Likewise for the `schedules:` of an agent, given the settings from pawl_agent_file. */
PAWL_API void pawl_add_agent_schedules(pawl_app *app, pawl_val settings);

/* Durable calls. The first creates the schedule or replaces it, and returns it as pawl_schedules does. With
 * no `workflow` it starts this run's, and `settings` are laid over this run's but for "opener". The second
 * returns whether there was one. */
PAWL_API pawl_val pawl_set_schedule(pawl_ctx *c, const char *name, const pawl_schedule_opts *opts);
PAWL_API pawl_val pawl_unset_schedule(pawl_ctx *c, const char *name);

/* The stored schedules, by name. docs/objects.md gives their members. */
PAWL_API pawl_val pawl_schedules(pawl_host *host);
/* Runs that it has started go on. Returns its name, or fails with "not_found". */
PAWL_API pawl_val pawl_unschedule(pawl_host *host, const char *name);

#endif
