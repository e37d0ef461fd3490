#include "sdk/host/host.h"

#include "sdk/value/frame.h"
#include "sdk/value/reserved.h"

#include <stdlib.h>

static const char *store_location(const pawl_open_opts *opts)
{
    const char *location = opts->store ? opts->store : getenv("PAWL_STORE");
    return opts->store || (location && *location) ? location : ".pawl";
}

static val open_parts(pawl_host *h, pawl_setup_fn setup, const pawl_open_opts *opts)
{
    arena *a = &h->app.arena;
    val failure = reserved_failure(a, "pawl_open", RESERVED_FLAW(opts));
    if (failure || (failure = app_set_up(&h->app, setup, opts->state)))
        return failure;
    problem p;
    h->store = store_open(store_location(opts), &(store_options){.create = !opts->must_exist}, &p);
    if (!h->store)
        return host_store_failure(a, p.message);
    if (!pump_open(&h->pump, h))
        return val_out_of_memory();
    if (!h->on_demand)
        ticker_declare(&h->pump.ticker, h);
    return NULL;
}

bool host_init(pawl_host *h, const host_ops *ops, pawl_setup_fn setup, const pawl_open_opts *opts)
{
    hash_init();
    h->ops = ops;
    h->on_demand = opts->on_demand;
    board_init(&h->board);
    val failure = open_parts(h, setup, opts);
    if (failure && frame_arena())
        frame_fail(val_copy(frame_arena(), failure));
    return !failure;
}

void host_free(pawl_host *h)
{
    pump_close(&h->pump);
    if (h->store)
        store_close(h->store);
    board_free(&h->board);
    screens_free(&h->screens);
    app_free(&h->app);
}

void pawl_stop(pawl_host *h)
{
    if (!h)
        return;
    board_stop(&h->board);
    if (h->ops->nudge)
        h->ops->nudge(h);
}

void pawl_close(pawl_host *h)
{
    if (!h)
        return;
    pawl_stop(h);
    h->ops->close(h);
}

val host_enter(pawl_host *h, const char *function, arena **a)
{
    const frame *f = frame_current();
    *a = frame_arena();
    if (!f)
        return frame_missing();
    for (; f; f = f->outer)
        if (f->scope)
            return frame_fail(
                val_fail(*a, "invalid", "%s cannot be called from a workflow; use a step", function));
    return h ? NULL : val_fail(*a, "invalid", "%s: the host is NULL", function);
}

int64_t host_now(pawl_host *h)
{
    return h->ops->now_ms(h);
}

void host_write(pawl_host *h, store_op *const *ops, size_t count)
{
    if (count == 0)
        return;
    if (h->ops->nudge && !h->ops->is_pumping(h)) {
        submission s = {ops, count};
        board_submit(&h->board, &s);
        h->ops->nudge(h);
        board_await(&h->board, &s);
        return;
    }
    store_write(h->store, ops, count, host_now(h));
    board_set(&h->board, &h->board.written_directly);
    if (h->ops->nudge)
        h->ops->nudge(h);
}

store_op host_submit(pawl_host *h, arena *a, store_submission s)
{
    store_op op = {OP_SUBMIT, .submit = s, a, STORE_FAILED};
    if (!a->failed)
        host_write(h, &(store_op *){&op}, 1);
    return op;
}

void host_look_for_work(pawl_host *h)
{
    board_set(&h->board, &h->board.changed);
    if (h->ops->nudge)
        h->ops->nudge(h);
}

val host_store_failure(arena *a, const char *why)
{
    return why ? val_fail(a, "store", "%s", why) : val_out_of_memory();
}
