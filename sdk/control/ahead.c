#include "sdk/control/ahead.h"

#include "engine/shared/message.h"
#include "engine/shared/queues.h"
#include "engine/shared/sessions.h"

#include <string.h>

static val front_of_session(pawl_host *h, arena *a, const char *name)
{
    const char *key = arena_printf(a, SESSION_ROWS "%s", name);
    store_row row;
    if (!key || store_get_row(h->store, &(store_reader){a}, key, &row) != STORE_OK)
        return NULL;
    val front = val_at(val_at(record_field(a, row.body, SESSION_LINE), 0), 0);
    return front ? VAL_LIST_OF(a, front) : NULL;
}

static size_t list_rows(pawl_host *h, arena *a, const char *prefix, size_t limit, store_row **rows)
{
    size_t count = 0;
    if (prefix)
        store_list_rows(h->store, &(store_reader){a}, prefix, limit, rows, &count);
    return count;
}

static bool run_of_row(pawl_host *h, arena *a, const store_row *row, run_info *info)
{
    return store_get_run(h->store, &(store_reader){a}, strrchr(row->key, '/') + 1, info) == STORE_OK;
}

static val front_of_queue(pawl_host *h, arena *a, const char *name)
{
    store_row *held = NULL, *line = NULL;
    size_t holders = list_rows(h, a, arena_printf(a, QUEUE_HELD_ROWS "%s/", name), 0, &held);
    size_t waiters = list_rows(h, a, arena_printf(a, QUEUE_LINE_ROWS "%s/", name), 1, &line);
    run_info info;
    if (waiters > 0 && (int64_t)holders < line->count && run_of_row(h, a, line, &info)) {
        /* The run that made room owes it a wake-up, but may have lost its process just before. */
        store_command wake = message_wake(info.id);
        if (info.status == RUN_WAITING)
            host_submit(h, a, (store_submission){&wake, 1});
        return VAL_LIST_OF(a, val_str(a, info.id));
    }
    val ids = NULL;
    for (size_t i = 0; i < holders; i++) {
        if (!run_of_row(h, a, &held[i], &info))
            continue;
        if (info.owned)
            return VAL_LIST_OF(a, val_str(a, info.id));
        bool due = info.status == RUN_QUEUED || info.status == RUN_RUNNING;
        if (due && app_workflow(&h->app, info.workflow))
            return VAL_LIST_OF(a, val_str(a, info.id));
        ids = val_append(a, ids, val_str(a, info.id));
    }
    return ids;
}

val ahead_of(pawl_host *h, arena *a, const char *root)
{
    run_info *members = NULL;
    size_t count = 0;
    for (size_t i = host_list_family(h, a, root, &members, &count) ? count : 0; i < count; i++) {
        val waits = members[i].status == RUN_WAITING ? detail_unpack(a, members[i].detail).waiting : NULL;
        for (size_t j = 0; j < val_len(waits); j++) {
            val kind = val_get(val_at(waits, j), "kind");
            const char *name = val_str_or(val_get(val_at(waits, j), "name"), "");
            if (val_is_str(kind, "session"))
                return front_of_session(h, a, name);
            if (val_is_str(kind, "queue"))
                return front_of_queue(h, a, name);
        }
    }
    return NULL;
}
