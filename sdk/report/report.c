#include "sdk/report/report.h"

#include "engine/shared/status.h"
#include "sdk/host/mask.h"
#include "sdk/notify/notify.h"
#include "sdk/value/reserved.h"

#include <pawl/agent.h>
#include <stdlib.h>
#include <string.h>

/* Walks from the run `id` up to its root, and stops at `top`, or for NULL at one that is being cancelled. */
static bool leads_to(pawl_host *h, arena *a, const char *id, const char *top)
{
    for (run_info info; id; id = info.parent) {
        if (top && strcmp(id, top) == 0)
            return true;
        if (store_get_run(h->store, &(store_reader){a}, id, &info) != STORE_OK)
            return false;
        if (!top && info.cancel_requested)
            return true;
    }
    return false;
}

bool report_is_withdrawn(pawl_host *h, arena *a, const request *q)
{
    return !val_get(q->about, "shielded") && leads_to(h, a, val_get_str(q->about, "run"), NULL);
}

bool report_is_overdue(pawl_host *h, const request *q)
{
    return host_now(h) >= val_int_or(val_get(q->about, "deadline"), INT64_MAX);
}

static int by_age(const void *x, const void *y)
{
    static const char *const keys[] = {"created", "call"};
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        int64_t a = val_int_or(val_get(((const request *)x)->about, keys[i]), 0);
        int64_t b = val_int_or(val_get(((const request *)y)->about, keys[i]), 0);
        if (a != b)
            return a < b ? -1 : 1;
    }
    return strcmp(val_get_str(((const request *)x)->about, "id"),
                  val_get_str(((const request *)y)->about, "id"));
}

val report_requests(pawl_host *h, arena *a, const run_info *of, bool overdue)
{
    store_reader reader = {a};
    store_row *rows = NULL;
    size_t count = 0;
    const char *prefix = of ? arena_printf(a, PENDING_ROWS "%s/", of->root) : PENDING_ROWS;
    store_result result =
        prefix ? store_list_rows(h->store, &reader, prefix, 0, &rows, &count) : STORE_FAILED;
    request *found = arena_array(a, count + 1, sizeof *found);
    if (!found || (result != STORE_OK && result != STORE_DAMAGED))
        return host_store_failure(a, a->failed ? NULL : reader.problem.message);
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        const char *key = arena_printf(a, REQUEST_ROWS "%s", strrchr(rows[i].key, '/') + 1);
        store_row row;
        result = key ? store_get_row(h->store, &reader, key, &row) : STORE_FAILED;
        if (result == STORE_FAILED)
            return host_store_failure(a, key ? reader.problem.message : NULL);
        if (result != STORE_OK)
            continue;
        request q = request_unpack(a, row.body);
        if ((overdue || !report_is_overdue(h, &q)) && !report_is_withdrawn(h, a, &q) &&
            (!of || !of->parent || leads_to(h, a, val_get_str(q.about, "run"), of->id)))
            found[kept++] = q;
    }
    qsort(found, kept, sizeof *found, by_age);
    val views = val_list(a, NULL, 0);
    for (size_t i = 0; i < kept; i++) {
        val expired =
            report_is_overdue(h, &found[i]) ? val_object(a, "state", val_str(a, "expired"), NULL) : NULL;
        views = val_append(a, views, mask_wait(h, a, request_view(a, &found[i], expired)));
    }
    return a->failed ? val_out_of_memory() : views;
}

static bool is_request(val wait)
{
    val kind = val_get(wait, "kind");
    return val_is_str(kind, "approval") || val_is_str(kind, "in_doubt") || val_is_str(kind, "blocked");
}

/* What a queued run last waited for may be over. */
static val add_waits(pawl_host *h, arena *a, val waits, const run_info *info, bool with_requests)
{
    val own = info->status == RUN_QUEUED ? NULL : detail_unpack(a, info->detail).waiting;
    for (size_t i = 0; i < val_len(own); i++) {
        val wait = val_at(own, i);
        if (!val_get(wait, "payload"))
            wait = val_with(a, wait, "payload", val_null());
        if (with_requests || !is_request(wait))
            waits = val_append(a, waits, mask_wait(h, a, val_with(a, wait, "run", val_str(a, info->id))));
    }
    return waits;
}

/* `output` and `error` are NULL in lists. */
static val describe(arena *a, const run_info *info, val waits, val output, val error)
{
    spend spent = detail_unpack(a, info->detail).spent;
    return val_object(a, "id", val_str(a, info->id), "workflow", val_str(a, info->workflow), "name",
                      val_str(a, info->name), "status", val_str(a, status_name(info->status)), "parent",
                      info->parent ? val_str(a, info->parent) : NULL, "created", val_int(a, info->created_ms),
                      "updated", val_int(a, info->updated_ms), "cost", val_int(a, spent.cost), "tokens",
                      val_int(a, spend_tokens(spent)), "estimated", spent.estimated ? val_bool(true) : NULL,
                      "driven", val_bool(info->owned), "cancelling",
                      val_bool(info->cancel_requested && !status_ended(info->status)), "waiting", waits,
                      "output", output, "error", error, NULL);
}

static val family_waits(pawl_host *h, arena *a, const run_info *info)
{
    run_info *members = NULL;
    size_t count = 0;
    val waits = report_requests(h, a, info, true);
    val failure = val_failed(waits) ? waits : host_list_family(h, a, info->root, &members, &count);
    for (size_t i = 0; i < count && !failure; i++)
        if (!info->parent || leads_to(h, a, members[i].id, info->id))
            waits = add_waits(h, a, waits, &members[i], false);
    return failure ? failure : waits;
}

static val trouble_of(arena *a, const run_info *info)
{
    val error = detail_unpack(a, info->detail).error;
    if (info->status == RUN_QUARANTINED && (info->damage || !error))
        return val_fail(a, "damaged", "%s", info->damage ? info->damage : "its records cannot be read");
    return info->status == RUN_DIVERGED || info->status == RUN_QUARANTINED ? error : NULL;
}

val report_of(pawl_host *h, arena *a, const run_info *info)
{
    val result = trouble_of(a, info);
    val waits = status_ended(info->status) ? val_list(a, NULL, 0) : family_waits(h, a, info);
    if (val_failed(waits))
        return waits;
    if (status_ended(info->status)) {
        store_reader reader = {a};
        store_record *last = NULL;
        size_t count = 0;
        if (store_read(h->store, &reader, info->id, info->position, 1, &last, &count) != STORE_OK ||
            count == 0)
            return host_store_failure(a, reader.problem.message);
        result = record_field(a, last->body, END_RESULT);
    }
    /* A turn's answer has been checked. What a child gives to its handler has not. */
    if (result && (info->parent || (val_failed(result) && strcmp(info->workflow, PAWL_AGENT) == 0)))
        result = mask_for_run(h, a, info, result);
    val output = result && !val_failed(result) ? value_for_report(a, result) : val_null();
    return val_unless_starved(a, describe(a, info, waits, output, error_for_report(a, result)));
}

pawl_val pawl_report(pawl_host *h, const char *run_id)
{
    arena *a = NULL;
    run_info info;
    val failure = host_enter(h, __func__, &a);
    if (!failure)
        failure = host_find_run(h, a, run_id, &info);
    return failure ? failure : report_of(h, a, &info);
}

pawl_val pawl_requests(pawl_host *h, const char *run_id)
{
    arena *a = NULL;
    run_info info;
    val failure = host_enter(h, __func__, &a);
    if (!failure && run_id)
        failure = host_find_run(h, a, run_id, &info);
    return failure ? failure : report_requests(h, a, run_id ? &info : NULL, false);
}

static val choose_statuses(arena *a, const pawl_runs_opts *opts, unsigned *statuses)
{
    run_status status = RUN_QUEUED;
    if (opts->status && !status_parse(opts->status, &status))
        return val_fail(
            a, "invalid",
            "\"%s\" is no status; there are queued, running, waiting, in_doubt, diverged, quarantined, "
            "completed, failed and cancelled",
            opts->status);
    *statuses = opts->status ? RUN_BIT(status) : RUN_BIT(RUN_STATUS_COUNT) - 1;
    if (opts->unfinished)
        *statuses &= ~RUN_ENDED;
    return NULL;
}

static val add_listed(pawl_host *h, arena *a, val runs, const run_info *infos, size_t count, size_t limit)
{
    val none = val_list(a, NULL, 0);
    for (size_t i = 0; i < count && (limit == 0 || val_len(runs) < limit); i++) {
        if (notify_is_delivered(&infos[i]))
            continue;
        val waits = add_waits(h, a, NULL, &infos[i], true);
        runs = val_append(a, runs, describe(a, &infos[i], waits ? waits : none, NULL, NULL));
    }
    return runs;
}

pawl_val pawl_runs(pawl_host *h, const pawl_runs_opts *opts)
{
    const pawl_runs_opts o = opts ? *opts : (pawl_runs_opts){0};
    arena *a = NULL;
    run_filter filter = {.newest_first = true, .limit = o.limit};
    run_info last = {0};
    val failure = host_enter(h, __func__, &a);
    if (failure || (failure = RESERVED_FAILURE(a, opts)) ||
        (failure = choose_statuses(a, &o, &filter.statuses)) ||
        (o.before && (failure = host_find_run(h, a, o.before, &last))))
        return failure;
    filter.after = last.number;
    val runs = val_list(a, NULL, 0);
    /* Delivered notifications are left out, so a full page may take several reads. */
    for (size_t count = o.limit; filter.statuses != 0 && count == filter.limit;) {
        store_reader reader = {a};
        run_info *infos = NULL;
        if (store_list_runs(h->store, &reader, &filter, &infos, &count) != STORE_OK)
            return host_store_failure(a, reader.problem.message);
        runs = add_listed(h, a, runs, infos, count, o.limit);
        if (count == 0 || val_len(runs) == o.limit || val_failed(runs))
            break;
        filter.after = infos[count - 1].number;
    }
    return val_unless_starved(a, runs);
}
