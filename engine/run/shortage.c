#include "engine/run/shortage.h"

#include "engine/scope/scope.h"
#include "journal/base/limits.h"

enum { FIRST_REST_MS = 1000, SHORTAGES_BEFORE_ORPHANED = 3 };

void shortage_judge(run *r)
{
    if (r->checking || r->fate != FATE_GOING)
        return;
    /* Its code would not get as far as the cancel, which needs only the undo steps. */
    if (r->shortages >= SHORTAGES_BEFORE_ORPHANED && node_note(r->tree.root, "cancel"))
        r->orphaned = true;
    else if (run_now(r) < r->rest_until_ms)
        run_trouble(r, FATE_RESTING, NULL);
}

static void plan(run *r, int64_t shortages, int64_t until_ms)
{
    arena *a = &r->batch.arena;
    val wait =
        val_object(a, "kind", val_str(a, wait_name(WAIT_RETRY)), "name", val_str(a, r->workflow), "payload",
                   val_fail(a, "memory", "out of memory"), "until", val_int(a, until_ms), NULL);
    r->op.commit = (store_commit){
        .status = RUN_WAITING,
        .wake_ms = until_ms,
        .detail = detail_pack(a, &(run_detail){r->spent_written, VAL_LIST_OF(a, wait), .shortages = shortages,
                                               .rest_until_ms = until_ms})};
}

void shortage_plan_rest(run *r)
{
    plan(r, r->shortages, r->rest_until_ms);
}

static void plan_quarantine(run *r, int64_t shortages)
{
    arena *a = &r->batch.arena;
    val why = val_fail(a, "memory", "it ran out of memory %lld times with no progress", (long long)shortages);
    r->op.commit = (store_commit){
        .status = RUN_QUARANTINED,
        .detail = detail_pack(a, &(run_detail){r->spent_written, .error = why, .shortages = shortages})};
    run_announce(r, RUN_QUARANTINED, r->epoch, why);
}

void shortage_plan_drop(run *r)
{
    /* Only a shortage that follows a whole rest counts, so none that passes soon can quarantine a run. */
    if (val_failed_as(r->trouble, "store") || run_now(r) < r->rest_until_ms)
        return;
    /* They may hold all the memory that there is. */
    r->guard.scope = NULL;
    scope_abandon_all(r);
    const store_commit uncounted = r->op.commit;
    int64_t shortages = r->shortages + 1;
    if (shortages < LIMIT_SHORTAGES)
        plan(r, shortages, run_now(r) + ((int64_t)FIRST_REST_MS << r->shortages));
    else
        plan_quarantine(r, shortages);
    if (r->batch.arena.failed || r->batch.commands.failed) {
        run_clear_batch(r);
        r->op.commit = uncounted;
    }
}
