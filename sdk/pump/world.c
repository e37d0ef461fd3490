#include "sdk/pump/world.h"

#include "engine/shared/status.h"
#include "sdk/app/plugins.h"
#include "sdk/flow/flow.h"
#include "sdk/flow/step.h"
#include "sdk/notify/notify.h"
#include "sdk/pump/outlet.h"

static int64_t now_ms(void *data)
{
    return host_now(data);
}

static uint64_t draw(void *data)
{
    pawl_host *h = data;
    return h->ops->random(h);
}

static void launch(void *data, effect *e)
{
    pawl_host *h = data;
    h->ops->launch(h, e);
}

static void stop(void *data, effect *e)
{
    pawl_host *h = data;
    h->ops->stop(h, e);
}

static void notify(void *data, const event *e)
{
    outlet_notify(data, e);
}

static void released(void *data, const char *root, run_status status)
{
    pawl_host *h = data;
    h->pump.claim_wanted |= status == RUN_QUEUED;
    if (h->ops->released)
        h->ops->released(h, root, status_ended(status));
    board_fire(&h->board, root);
}

static scope_fn find_workflow(void *data, const char *name)
{
    return app_workflow(&((pawl_host *)data)->app, name);
}

static bool find_step(void *data, const char *name, action *act)
{
    const pawl_step_def *step = plugins_find_step(&((pawl_host *)data)->app, name);
    if (step)
        *act = step_action(step);
    return step != NULL;
}

/* Returns what `read` gives, once the store is there to give it. */
#define RETURN_WHEN_BACK(s, read) \
    for (;;) { \
        store_result result = (read); \
        if (!outlook_waits_out(s, result)) \
            return result; \
    }

static store_result get_row(void *data, store_reader *r, const char *key, store_row *row)
{
    store *s = ((pawl_host *)data)->store;
    RETURN_WHEN_BACK(s, store_get_row(s, r, key, row));
}

static store_result read_blobs(void *data, store_reader *r, const digest *head, store_blob **blobs,
                               size_t *count)
{
    store *s = ((pawl_host *)data)->store;
    RETURN_WHEN_BACK(s, store_read_blobs(s, r, head, blobs, count));
}

static store_result list_rows(void *data, store_reader *r, const char *prefix, size_t limit, store_row **rows,
                              size_t *count)
{
    store *s = ((pawl_host *)data)->store;
    RETURN_WHEN_BACK(s, store_list_rows(s, r, prefix, limit, rows, count));
}

world world_of(pawl_host *h)
{
    return (world){
        .data = h,
        .now_ms = now_ms,
        .random = draw,
        .launch = launch,
        .stop = stop,
        .notify = notify,
        .released = released,
        .find_workflow = find_workflow,
        .find_step = find_step,
        .install_approvers = approval_use_run_policy,
        .get_row = get_row,
        .read_blobs = read_blobs,
        .list_rows = list_rows,
        .announce = notify_announce,
        .heard = h->app.heard,
    };
}
