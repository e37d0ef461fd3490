/* Delivering notifications from a host that is about to close. pawl_wait would stay for days of retries. */
#include "sdk/host/host.h"
#include "sdk/notify/notify.h"

enum { AT_ONCE = 64 };

bool notify_is_delivered(const run_info *info)
{
    return info->status == RUN_COMPLETED && strcmp(info->workflow, NOTIFY_WORKFLOW) == 0;
}

bool notify_may_have_any(pawl_host *h, arena *a)
{
    const run_filter filter = {.id_prefix = NOTIFY_WORKFLOW ":", .limit = 1};
    run_info *found = NULL;
    size_t count = 0;
    return store_list_runs(h->store, &(store_reader){a}, &filter, &found, &count) != STORE_OK || count > 0;
}

static bool is_owed(const run_info *info)
{
    return info->status != RUN_COMPLETED && info->status != RUN_CANCELLED;
}

val notify_undelivered(pawl_host *h, arena *a, const char *run_id, val ids)
{
    arena work = {0};
    store_reader reader = {&work};
    run_info info, *found = NULL;
    size_t count = 0;
    if (store_get_run(h->store, &reader, run_id, &info) == STORE_OK)
        store_list_runs(h->store, &reader, &(run_filter){.id_prefix = notify_id_prefix(&work, info.root)},
                        &found, &count);
    for (size_t i = 0; i < count; i++)
        if (is_owed(&found[i]))
            ids = val_append(a, ids, val_str(a, found[i].id));
    arena_free(&work);
    return ids;
}

typedef enum { SETTLED, DUE, OWED } standing;

static standing standing_of(pawl_host *h, val id)
{
    arena a = {0};
    run_info info;
    bool known = store_get_run(h->store, &(store_reader){&a}, val_str_or(id, ""), &info) == STORE_OK;
    arena_free(&a);
    if (!known || !is_owed(&info))
        return SETTLED;
    bool due = info.status == RUN_QUEUED || info.status == RUN_RUNNING ||
               (info.wake_ms != 0 && info.wake_ms <= host_now(h));
    return due ? DUE : OWED;
}

/* False if it lost patience, or the host has stopped. */
static bool attempt_some(pawl_host *h, val ids, size_t first, int64_t patience_ms)
{
    size_t count = val_len(ids) - first < AT_ONCE ? val_len(ids) - first : AT_ONCE, left = count;
    watcher w;
    watch watches[AT_ONCE];
    watcher_init(&w);
    for (size_t i = 0; i < count; i++) {
        watches[i] = (watch){&w};
        left -= !board_watch(&h->board, &watches[i], val_str_or(val_at(ids, first + i), ""));
    }
    host_look_for_work(h);
    for (int64_t until_ms = host_now(h) + patience_ms;;) {
        while (board_next_fired(&h->board, &w))
            continue;
        for (size_t i = 0; i < count; i++) {
            if (watches[i].family && standing_of(h, val_at(ids, first + i)) != DUE) {
                board_unwatch(&h->board, &watches[i]);
                left--;
                until_ms = host_now(h) + patience_ms;
            }
        }
        if (left == 0 || host_now(h) >= until_ms || board_is_stopped(&h->board))
            break;
        h->ops->idle(h, &w, until_ms);
    }
    for (size_t i = 0; i < count; i++)
        board_unwatch(&h->board, &watches[i]);
    watcher_free(&w);
    return left == 0;
}

val notify_deliver(pawl_host *h, arena *a, val ids, int64_t patience_ms)
{
    for (size_t first = 0; first < val_len(ids) && attempt_some(h, ids, first, patience_ms);)
        first += AT_ONCE;
    val left = NULL;
    for (size_t i = 0; i < val_len(ids); i++)
        if (standing_of(h, val_at(ids, i)) != SETTLED)
            left = val_append(a, left, val_at(ids, i));
    return left;
}
