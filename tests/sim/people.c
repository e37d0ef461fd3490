/* People, who use the public API from a process of their own. They tell the truth about steps in doubt. */
#include "engine/shared/status.h"
#include "tests/sim/sim.h"

static void resolve(val request, place *p)
{
    pawl_resolution said = sim_one_in(6) ? PAWL_RESOLVE_FAIL
                           : p->applied  ? PAWL_RESOLVE_DONE
                                         : PAWL_RESOLVE_RETRY;
    val answer = pawl_resolve(
        client, pawl_get_str(request, "id"), said,
        &(pawl_command_opts){.by = "first",
                             .value = said == PAWL_RESOLVE_DONE ? pawl_strf("#%s;", p->at) : NULL});
    if (pawl_failed(answer))
        return;
    tally(SAW_RESOLVED);
    p->barred &= said != PAWL_RESOLVE_RETRY;
    p->admitted |= said == PAWL_RESOLVE_FAIL;
}

static void decide(val request, shadow_call *call)
{
    const char *id = pawl_get_str(request, "id");
    bool approve = !sim_one_in(5);
    if (val_is_str(val_get(request, "name"), "budget"))
        tally(SAW_BUDGET_ASK);
    if (call->kind == CALL_APPROVAL)
        REQUIRE(val_equal(val_get(request, "payload"), call->input), "promise 4, the exact arguments",
                "request %s shows %s", id, pawl_json(val_get(request, "payload")));
    /* They may take so long over it that its deadline passes. */
    sim.now_ms += sim_one_in(8) ? sim_draw(5000) : 0;
    val answer =
        pawl_decide(client, id, approve ? PAWL_APPROVE : PAWL_REJECT, &(pawl_command_opts){.by = "first"});
    sim_trace("request %s is %s: %s", id, approve ? "approved" : "rejected", pawl_failure_message(answer));
    if (pawl_failed(answer))
        return;
    REQUIRE(sim.now_ms <= val_int_or(val_get(request, "deadline"), INT64_MAX), "promise 4, the deadline",
            "request %s was decided after its deadline", id);
    call->decided = approve ? "approved" : "rejected";
    val second =
        pawl_decide(client, id, approve ? PAWL_REJECT : PAWL_APPROVE, &(pawl_command_opts){.by = "second"});
    REQUIRE(val_failed_as(second, "too_late") && val_is_str(val_get(val_failure_data(second), "by"), "first"),
            "promise 4, one decision", "a second decision on %s gave %s", id, pawl_json(second));
}

static bool answer_a_request(void)
{
    val requests = pawl_requests(client, NULL);
    if (pawl_len(requests) == 0)
        return false;
    val request = pawl_at(requests, sim_draw((unsigned)pawl_len(requests)));
    shadow_call *call = map_get(&sim.requests, val_slice(val_get(request, "id")));
    if (!call)
        sim_violated("promise 4, a stored object", "no record has the request %s", pawl_json(request));
    else if (val_is_str(val_get(request, "kind"), "in_doubt"))
        resolve(request, call->place);
    else
        decide(request, call);
    return true;
}

/* Any command queues a diverged run again. No other run is sent what it does not wait for, since that would
 * make up for a lost wake-up. */
static bool send_a_signal(void)
{
    size_t first = sim_draw((unsigned)RUN_COUNT);
    for (size_t i = 0; i < RUN_COUNT; i++) {
        shadow_run *r = RUN_AT((first + i) % RUN_COUNT);
        bool diverged = r->status == RUN_DIVERGED;
        if ((r->receiving == 0 && !diverged) || r->signals_kept < r->signals_sent)
            continue;
        if (pawl_failed(pawl_signal(client, r->id, diverged ? "again" : "go", pawl_int(r->signals_sent + 1))))
            continue;
        r->signals_sent++;
        return true;
    }
    return false;
}

static bool release_a_run(void)
{
    for (size_t i = 0; i < RUN_COUNT; i++) {
        shadow_run *r = RUN_AT(i);
        if (r->status != RUN_QUARANTINED)
            continue;
        val queued = pawl_retry(client, r->id, NULL);
        REQUIRE(!pawl_failed(queued), "quarantine", "%s", pawl_failure_message(queued));
        tally(SAW_QUARANTINED);
        r->status = RUN_QUEUED;
        return true;
    }
    return false;
}

bool people_act(void)
{
    if (release_a_run())
        return true;
    return sim_one_in(2) ? answer_a_request() || send_a_signal() : send_a_signal() || answer_a_request();
}

void people_cancel(void)
{
    shadow_run *r = RUN_AT(sim_draw((unsigned)RUN_COUNT));
    bool accepted = !pawl_failed(pawl_cancel(client, r->id, &(pawl_command_opts){.reason = "enough"}));
    REQUIRE(!accepted || (!r->cancel_accepted && !status_ended(r->status)), "promise 5, permanent",
            "run %s took a cancel that came too late", r->id);
    /* Even a repeated cancel takes a run out of quarantine. */
    if (r->status == RUN_QUARANTINED)
        r->status = RUN_QUEUED;
    if (!accepted)
        return;
    sim_trace("run %s is cancelled", r->id);
    tally(FAULT_CANCEL);
    r->cancel_accepted = true;
}
