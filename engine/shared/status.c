#include "engine/shared/status.h"

#include <strings.h>

enum { RESUMED = RUN_BIT(RUN_QUEUED) | RUN_BIT(RUN_RUNNING) };

static const struct {
    const char *name;
    unsigned moves;
} STATUSES[RUN_STATUS_COUNT] = {
    [RUN_QUEUED] = {"queued", RUN_BIT(RUN_RUNNING)},
    [RUN_RUNNING] = {"running", RUN_BIT(RUN_STATUS_COUNT) - 1},
    [RUN_WAITING] = {"waiting", RESUMED},
    [RUN_IN_DOUBT] = {"in_doubt", RESUMED},
    [RUN_DIVERGED] = {"diverged", RESUMED},
    [RUN_QUARANTINED] = {"quarantined", RUN_BIT(RUN_RUNNING)},
    [RUN_COMPLETED] = {"completed", 0},
    [RUN_FAILED] = {"failed", RUN_BIT(RUN_RUNNING)},
    [RUN_CANCELLED] = {"cancelled", 0},
};

const char *status_name(run_status status)
{
    return STATUSES[status].name;
}

bool status_parse(const char *name, run_status *status)
{
    for (run_status s = 0; s < RUN_STATUS_COUNT; s++) {
        if (strcasecmp(name, STATUSES[s].name) == 0) {
            *status = s;
            return true;
        }
    }
    return false;
}

bool status_ended(run_status status)
{
    return RUN_BIT(status) & RUN_ENDED;
}

bool status_may_move(run_status from, run_status to)
{
    return STATUSES[from].moves & RUN_BIT(to);
}
