/* Commands to runs: decisions, cancels and signals. The store settles which of several counts. */
#include "engine/calls/budget.h"
#include "engine/calls/meter.h"
#include "engine/scope/call.h"
#include "engine/shared/status.h"
#include "sdk/host/mask.h"
#include "sdk/report/report.h"
#include "sdk/schema/schema.h"
#include "sdk/value/reserved.h"
#include "sdk/value/text.h"

#include <string.h>

static val find_request(pawl_host *h, arena *a, const char *id, request *q)
{
    if (!id || !*id)
        return val_fail(a, "invalid", "a request's id is needed");
    store_reader reader = {a};
    store_row *rows = NULL;
    size_t count = 0;
    const char *prefix = arena_printf(a, REQUEST_ROWS "%s", id);
    if (!prefix)
        return val_out_of_memory();
    if (strlen(id) <= DERIVED_ID_LEN &&
        store_list_rows(h->store, &reader, prefix, 2, &rows, &count) != STORE_OK)
        return host_store_failure(a, reader.problem.message);
    if (count == 0)
        return val_fail(a, "not_found", "no request has the id \"%s\"", id);
    if (count > 1)
        return val_fail(a, "ambiguous", "more than one request's id starts with \"%s\", such as %s and %s",
                        id, rows[0].key + strlen(REQUEST_ROWS), rows[1].key + strlen(REQUEST_ROWS));
    *q = request_unpack(a, rows[0].body);
    return a->failed ? val_out_of_memory() : NULL;
}

static val stored_decision(pawl_host *h, arena *a, const request *q)
{
    store_row row;
    const char *key = request_decision_key(a, val_get_str(q->about, "id"));
    return key && store_get_row(h->store, &(store_reader){a}, key, &row) == STORE_OK
               ? record_field(a, row.body, 0)
               : NULL;
}

/* `decision` is NULL if a cancel has not yet got round to withdrawing the request. */
static val too_late(pawl_host *h, arena *a, const request *q, val decision)
{
    const char *id = val_get_str(q->about, "id");
    if (!decision)
        decision = val_object(a, "state", val_str(a, "withdrawn"), NULL);
    const char *state = val_get_str(decision, "state");
    const char *by = val_get_str(decision, "by");
    const char *reason = val_get_str(decision, "reason");
    val failure = NULL;
    if (strcmp(state, "expired") == 0)
        failure = val_fail(a, "too_late", "request %s has expired", id);
    else if (strcmp(state, "withdrawn") == 0)
        failure = val_fail(a, "too_late", "request %s was withdrawn, because what asked was cancelled", id);
    else
        failure = val_fail(a, "too_late", "request %s was already %s%s%s%s%s%s", id,
                           val_is_str(val_get(q->about, "kind"), "in_doubt") ? "resolved as " : "", state,
                           *by ? " by " : "", by, *reason ? ": " : "", reason);
    return val_fail_with(a, failure, mask_wait(h, a, request_view(a, q, decision)));
}

static store_op submit_decision(pawl_host *h, arena *a, const request *q, val decision)
{
    const char *run_id = val_get_str(q->about, "run");
    row_change changes[REQUEST_CHANGES];
    decision_record(a, run_id, val_get_str(q->about, "root"), decision, true, changes);
    store_command note =
        message_note(a, run_id, (uint64_t)val_int_or(val_get(q->about, "call"), 0), "decision", decision);
    note.unless_cancelled = !val_get(q->about, "shielded");
    return host_submit(h, a, (store_submission){&note, 1, changes, REQUEST_CHANGES});
}

/* The answer to a budget may be text with a unit, as in an agent file. It is recorded as a number. */
static val read_amount(arena *a, const char *measure_name, val answer)
{
    bool is_cost = strcmp(measure_name, MEASURE_NAMES[MEASURE_COST]) == 0;
    bool is_time = strcmp(measure_name, MEASURE_NAMES[MEASURE_TIME]) == 0;
    int64_t amount = val_int_or(answer, 0);
    if (amount > 0 || val_failed(answer) || val_kind_of(answer) == VAL_OBJECT)
        return answer;
    if (val_kind_of(answer) == VAL_STR) {
        slice text = val_slice(answer);
        /* Without its sign, "2" would be a million times as much as 2. */
        if (is_cost && val_str_or(answer, "")[0] == '$')
            text_parse_money(text, &amount);
        else if (is_time)
            text_parse_duration(text, &amount);
    }
    if (amount > 0)
        return val_int(a, amount);
    return val_fail(a, "invalid", "expected %s, but found %s",
                    is_cost   ? "text such as \"$0.50\", or a positive whole number of micro-dollars"
                    : is_time ? "text such as \"10m\", or a positive whole number of milliseconds"
                              : "a positive whole number of tokens",
                    text_describe(a, answer));
}

static val decide(pawl_host *h, arena *a, const request *q, const char *state, const pawl_command_opts *d)
{
    const char *id = val_get_str(q->about, "id");
    val earlier = stored_decision(h, a, q);
    if (earlier || report_is_withdrawn(h, a, q))
        return too_late(h, a, q, earlier);
    val schema = val_get(q->about, "schema");
    const char *measure_name = d->value ? budget_asked_for(a, q) : NULL;
    val value = measure_name ? read_amount(a, measure_name, d->value) : d->value;
    val misfit = val_failed(value) ? value : value && schema ? schema_validate(a, schema, value) : NULL;
    if (misfit)
        return val_fail(a, "invalid", "the value does not fit request %s: %s", id,
                        val_failure_message(misfit));
    bool late = report_is_overdue(h, q);
    val decision = late ? decision_new(a, id, "expired", NULL, NULL, NULL, host_now(h))
                        : decision_new(a, id, state, d->by, d->reason, value, host_now(h));
    if (val_failed(decision))
        return decision;
    store_op op = submit_decision(h, a, q, decision);
    if (op.result == STORE_FAILED || op.result == STORE_DAMAGED)
        return host_store_failure(a, op.why);
    if (op.result != STORE_OK || late)
        return too_late(h, a, q, stored_decision(h, a, q));
    return mask_wait(h, a, request_view(a, q, decision));
}

pawl_val pawl_decide(pawl_host *h, const char *id, pawl_verdict verdict, const pawl_command_opts *opts)
{
    const pawl_command_opts o = opts ? *opts : (pawl_command_opts){0};
    arena *a = NULL;
    request q = {0};
    val failure = host_enter(h, __func__, &a);
    if (failure || (failure = RESERVED_FAILURE(a, opts)) || (failure = find_request(h, a, id, &q)))
        return failure;
    val kind = val_get(q.about, "kind");
    if (verdict != PAWL_APPROVE && verdict != PAWL_REJECT)
        return val_fail(a, "invalid", "pawl_decide needs PAWL_APPROVE or PAWL_REJECT");
    if (val_is_str(kind, "in_doubt"))
        return val_fail(a, "invalid",
                        "request %s is about a step in doubt: resolve it as done, retry or fail",
                        val_get_str(q.about, "id"));
    if (o.value && (verdict != PAWL_APPROVE || !val_is_str(kind, "approval")))
        return val_fail(a, "invalid", "a value goes only with approving an approval");
    return decide(h, a, &q, verdict == PAWL_APPROVE ? "approved" : "rejected", &o);
}

static val find_doubt(pawl_host *h, arena *a, const char *id, request *q)
{
    run_info info;
    val failure = host_find_run(h, a, id, &info);
    if (val_failed_as(failure, "not_found")) {
        failure = find_request(h, a, id, q);
        return val_failed_as(failure, "not_found")
                   ? val_fail(a, "not_found", "no run or request has the id \"%s\"", id)
                   : failure;
    }
    val pending = failure ? failure : report_requests(h, a, &info, false);
    if (val_failed(pending))
        return pending;
    const char *found = NULL;
    for (size_t i = 0; i < val_len(pending); i++) {
        if (!val_is_str(val_get(val_at(pending, i), "kind"), "in_doubt"))
            continue;
        if (found)
            return val_fail(a, "ambiguous",
                            "run %s has several steps in doubt: give a request's id, such as %s or %s",
                            info.id, found, val_get_str(val_at(pending, i), "id"));
        found = val_get_str(val_at(pending, i), "id");
    }
    if (!found)
        return val_fail(a, "too_late", "run %s is %s, and has no step in doubt", info.id,
                        status_name(info.status));
    return find_request(h, a, found, q);
}

pawl_val pawl_resolve(pawl_host *h, const char *id, pawl_resolution resolution, const pawl_command_opts *opts)
{
    const pawl_command_opts o = opts ? *opts : (pawl_command_opts){0};
    static const char *const states[] = {
        [PAWL_RESOLVE_DONE] = "done", [PAWL_RESOLVE_RETRY] = "retry", [PAWL_RESOLVE_FAIL] = "fail"};
    arena *a = NULL;
    request q = {0};
    val failure = host_enter(h, __func__, &a);
    if (failure || (failure = RESERVED_FAILURE(a, opts)))
        return failure;
    if (resolution == PAWL_RESOLVE_UNKNOWN || (unsigned)resolution >= COUNT_OF(states))
        return val_fail(a, "invalid",
                        "pawl_resolve needs PAWL_RESOLVE_DONE, PAWL_RESOLVE_RETRY or PAWL_RESOLVE_FAIL");
    if (o.value && resolution != PAWL_RESOLVE_DONE)
        return val_fail(a, "invalid", "a value goes only with resolving a step as done");
    if ((failure = find_doubt(h, a, id, &q)))
        return failure;
    if (!val_is_str(val_get(q.about, "kind"), "in_doubt"))
        return val_fail(a, "invalid", "request %s is not about a step in doubt: approve or reject it",
                        val_get_str(q.about, "id"));
    return decide(h, a, &q, states[resolution], &o);
}

static val deliver(pawl_host *h, arena *a, const run_info *info, store_command command)
{
    store_op op = host_submit(h, a, (store_submission){&command, 1});
    run_info now = *info;
    if (op.result == STORE_OK)
        return val_str(a, info->id);
    if (op.result == STORE_CANCELLED)
        return val_fail(a, "too_late", "run %s was already cancelled", info->id);
    if (op.result == STORE_FAILED || op.result == STORE_DAMAGED)
        return host_store_failure(a, op.why);
    val failure = host_find_run(h, a, info->id, &now);
    return failure
               ? failure
               : val_fail(a, "too_late", "run %s has already ended, as %s", now.id, status_name(now.status));
}

static const char *cancel_message(arena *a, const pawl_command_opts *o)
{
    if (!o->by || !*o->by)
        return o->reason;
    return o->reason && *o->reason ? arena_printf(a, "%s (by %s)", o->reason, o->by)
                                   : arena_printf(a, "cancelled by %s", o->by);
}

pawl_val pawl_cancel(pawl_host *h, const char *run_id, const pawl_command_opts *opts)
{
    const pawl_command_opts o = opts ? *opts : (pawl_command_opts){0};
    arena *a = NULL;
    run_info info;
    val failure = host_enter(h, __func__, &a);
    if (failure || (failure = RESERVED_FAILURE(a, opts)) || (failure = host_find_run(h, a, run_id, &info)))
        return failure;
    if (o.value)
        return val_fail(a, "invalid", "a cancel takes no value");
    val result = deliver(h, a, &info, message_cancel(a, info.id, cancel_message(a, &o)));
    /* No command wakes a quarantined run. It is wound down from its records, without its workflow's code. */
    if (!host_find_run(h, a, info.id, &info) && info.status == RUN_QUARANTINED && info.cancel_requested &&
        !info.damage)
        host_requeue(h, a, &info, (store_commit){0});
    return result;
}

pawl_val pawl_signal(pawl_host *h, const char *run_id, const char *name, pawl_val value)
{
    arena *a = NULL;
    run_info info;
    val failure = host_enter(h, __func__, &a);
    if (failure || (failure = host_find_run(h, a, run_id, &info)))
        return failure;
    if (!call_name_is_valid(name))
        return val_fail(a, "invalid", "the signal's name is missing, too long or not UTF-8");
    if (val_failed(value))
        return val_fail(a, "invalid", "the signal's value: %s", val_failure_message(value));
    return deliver(h, a, &info, message_signal(a, info.id, name, value));
}
