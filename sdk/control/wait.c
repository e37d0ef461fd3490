#include "sdk/control/wait.h"

#include "engine/shared/message.h"
#include "engine/shared/requests.h"
#include "engine/shared/status.h"
#include "sdk/control/ahead.h"
#include "sdk/report/report.h"
#include "sdk/value/reserved.h"

#include <stdio.h>
#include <string.h>

enum { MOST_HOPS = 4 };

static bool waits_for_someone(arena *a, const run_info *member)
{
    val waits = detail_unpack(a, member->detail).waiting;
    for (size_t i = 0; i < val_len(waits); i++) {
        val kind = val_get(val_at(waits, i), "kind");
        if (val_is_str(kind, "approval") || val_is_str(kind, "blocked") || val_is_str(kind, "signal"))
            return true;
    }
    return member->status != RUN_WAITING;
}

static bool has_pending_request(pawl_host *h, arena *a, const char *root)
{
    store_row *rows = NULL;
    size_t count = 0;
    const char *prefix = arena_printf(a, PENDING_ROWS "%s/", root);
    return prefix && store_list_rows(h->store, &(store_reader){a}, prefix, 1, &rows, &count) == STORE_OK &&
           count > 0;
}

/* NULL while the family moves or only time holds it up; null once it needs someone; or a failure. */
static val look_at_family(pawl_host *h, arena *a, const char *root)
{
    run_info *members = NULL;
    size_t count = 0;
    val failure = host_list_family(h, a, root, &members, &count);
    bool needs_someone = false;
    int64_t now_ms = host_now(h);
    for (size_t i = 0; i < count && !failure; i++) {
        const run_info *m = &members[i];
        bool due =
            m->status == RUN_QUEUED || m->status == RUN_RUNNING || (m->wake_ms != 0 && m->wake_ms <= now_ms);
        if (due && (m->owned || app_workflow(&h->app, m->workflow)))
            return NULL;
        if (due)
            failure = app_lacks(&h->app, a, m->workflow);
        needs_someone = needs_someone || waits_for_someone(a, m);
    }
    if (failure)
        return failure;
    return needs_someone || has_pending_request(h, a, root) ? val_null() : NULL;
}

void slot_init(slot *s, watcher *w)
{
    s->own = s->ahead = (lookout){{w}, s};
}

void slot_unwatch(pawl_host *h, slot *s)
{
    board_unwatch(&h->board, &s->own.watch);
    board_unwatch(&h->board, &s->ahead.watch);
}

static val watch_ahead(pawl_host *h, slot *s, const char *root)
{
    if (board_is_watching(&s->ahead.watch, root))
        return NULL;
    board_unwatch(&h->board, &s->ahead.watch);
    if (!board_watch(&h->board, &s->ahead.watch, root))
        return val_out_of_memory();
    host_look_for_work(h);
    return NULL;
}

/* As look_at_family, for the families that hold this one up: it needs someone only if all of them do. */
static val look_ahead(pawl_host *h, arena *a, slot *s, const char *root, int hops)
{
    val ids = hops < MOST_HOPS ? ahead_of(h, a, root) : NULL, seen = NULL;
    for (size_t i = 0; i < val_len(ids); i++) {
        run_info front;
        if (host_find_run(h, a, val_str_or(val_at(ids, i), NULL), &front) || strcmp(front.root, root) == 0)
            return NULL;
        seen = look_at_family(h, a, front.root);
        bool in_line = !seen && front.status == RUN_WAITING && ahead_of(h, a, front.root);
        if (in_line) {
            seen = look_ahead(h, a, s, front.root, hops + 1);
        } else if (!seen || i + 1 == val_len(ids)) {
            val failure = watch_ahead(h, s, front.root);
            seen = failure ? failure : look_at_family(h, a, front.root);
        }
        if (!seen)
            break;
    }
    return val_failed_as(seen, "no_workflow") ? val_null() : seen;
}

val slot_look(pawl_host *h, arena *out, slot *s, bool until_end)
{
    const char *id = s->id;
    if (store_stand(h->store).away)
        return NULL;
    arena a = {0};
    run_info info;
    val seen = host_find_run(h, &a, id, &info);
    if (!seen && !status_ended(info.status)) {
        seen = info.owned ? NULL : look_at_family(h, &a, info.root);
        if (!seen && info.status == RUN_WAITING)
            seen = look_ahead(h, &a, s, info.root, 0);
        /* The report must be of the state that was judged. */
        uint64_t epoch = info.epoch;
        run_status status = info.status;
        if (seen && !val_failed(seen) &&
            (until_end || host_find_run(h, &a, id, &info) || info.epoch != epoch || info.status != status))
            seen = NULL;
    } else if (!seen) {
        seen = val_null();
    }
    val result = !seen ? NULL : val_failed(seen) ? val_copy(out, seen) : report_of(h, out, &info);
    arena_free(&a);
    return val_failed_as(result, "store") && store_stand(h->store).away ? NULL : result;
}

static void retry_diverged(pawl_host *h, arena *a, const char *root)
{
    run_info *members = NULL;
    size_t count = 0;
    if (host_list_family(h, a, root, &members, &count))
        return;
    for (size_t i = 0; i < count; i++) {
        store_command wake = message_wake(members[i].id);
        if (members[i].status == RUN_DIVERGED && app_workflow(&h->app, members[i].workflow))
            host_submit(h, a, (store_submission){&wake, 1});
    }
}

val slot_attach(pawl_host *h, arena *a, slot *s, const char *id, bool until_end)
{
    run_info info;
    val failure = host_find_run(h, a, id, &info);
    if (failure)
        return failure;
    if (status_ended(info.status))
        return report_of(h, a, &info);
    snprintf(s->id, sizeof s->id, "%s", info.id);
    board_unwatch(&h->board, &s->own.watch);
    if (!board_watch(&h->board, &s->own.watch, info.root))
        return val_out_of_memory();
    if (info.status != RUN_QUEUED && info.status != RUN_RUNNING)
        retry_diverged(h, a, info.root);
    if (h->on_demand)
        host_look_for_work(h);
    return slot_look(h, a, s, until_end);
}

val wait_enter(pawl_host *h, const char *function, arena **a)
{
    val failure = host_enter(h, function, a);
    if (!failure && h->ops->is_pumping(h))
        failure = val_fail(*a, "invalid", "%s cannot be called from an observer", function);
    return failure;
}

val wait_stopped(arena *a)
{
    return val_fail(a, "stopped", "the host was stopped; what has not finished can be resumed");
}

pawl_val pawl_wait(pawl_host *h, const char *run_id, const pawl_wait_opts *opts)
{
    const pawl_wait_opts o = opts ? *opts : (pawl_wait_opts){0};
    arena *a = NULL;
    val result = wait_enter(h, __func__, &a);
    if (result || (result = RESERVED_FAILURE(a, opts)))
        return result;
    int64_t until_ms =
        o.timeout_ms != 0 ? add_saturating(host_now(h), o.timeout_ms > 0 ? o.timeout_ms : 0) : 0;
    watcher w;
    watcher_init(&w);
    slot s = {0};
    slot_init(&s, &w);
    result = slot_attach(h, a, &s, run_id, o.until_end);
    while (!result) {
        bool hopeful = h->ops->idle(h, &w, until_ms);
        while (board_next_fired(&h->board, &w))
            continue;
        result = slot_look(h, a, &s, o.until_end);
        if (!result && board_is_stopped(&h->board))
            result = wait_stopped(a);
        if (!result && (!hopeful || (until_ms != 0 && host_now(h) >= until_ms)))
            result = val_fail(a, "timeout", "run %s has not settled yet", s.id);
    }
    slot_unwatch(h, &s);
    watcher_free(&w);
    return result;
}
