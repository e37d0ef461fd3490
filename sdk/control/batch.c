/* pawl_batch: starts or follows many runs, a bounded number at a time. */
#include "sdk/control/wait.h"
#include "sdk/value/frame.h"
#include "sdk/value/reserved.h"

#include <stdio.h>
#include <stdlib.h>

enum { USUAL_PARALLEL = 256 };

typedef struct {
    pawl_host *host;
    pawl_batch_opts opts;
    run_template template; /* its workflow is NULL if the runs exist */
    watcher watcher;
    slot *slots;
    store_op **ops;
    list free, starting;
    arena starts;
    bool exhausted;
} batching;

typedef struct {
    arena arena;
    frame frame;
} callback_frame;

static arena *open_frame(callback_frame *f)
{
    *f = (callback_frame){.frame = {&f->arena}};
    frame_enter(&f->frame);
    return &f->arena;
}

static void close_frame(callback_frame *f)
{
    frame_leave(&f->frame);
    arena_free(&f->arena);
}

/* Does nothing for a NULL `report`. */
static void settle(batching *b, slot *s, val report)
{
    if (!report)
        return;
    slot_unwatch(b->host, s);
    list_push(&b->free, &s->link);
    if (b->opts.settled)
        b->opts.settled(s->tag, report, b->opts.data);
}

static val follow(batching *b, arena *a, slot *s, const char *id)
{
    return b->opts.detach ? pawl_report(b->host, id) : slot_attach(b->host, a, s, id, false);
}

static val prepare_start(batching *b, slot *s, const pawl_batch_item *job)
{
    pawl_host *h = b->host;
    val failure = start_prepare(h, &b->starts, &b->template, job->id, job->input, &s->start);
    if (failure)
        return failure;
    snprintf(s->id, sizeof s->id, "%s", s->start.command.run);
    if (!b->opts.detach && !board_watch(&h->board, &s->own.watch, s->id))
        return val_out_of_memory();
    b->ops[b->starting.count] = &s->start.op;
    list_push(&b->starting, &s->link);
    return NULL;
}

static void take_jobs(batching *b)
{
    for (size_t left = b->free.count; left > 0 && !b->exhausted && !board_is_stopped(&b->host->board);
         left--) {
        callback_frame f;
        arena *a = open_frame(&f);
        pawl_batch_item job = {0};
        b->exhausted = !b->opts.next(&job, b->opts.data);
        if (!b->exhausted) {
            slot *s = LIST_POP(&b->free, slot, link);
            s->tag = job.tag;
            val refusal = reserved_failure(a, "pawl_batch", RESERVED_FLAW(&job));
            settle(b, s,
                   refusal                ? refusal
                   : b->template.workflow ? prepare_start(b, s, &job)
                                          : follow(b, a, s, job.id));
        }
        close_frame(&f);
    }
}

static void write_starts(batching *b)
{
    host_write(b->host, b->ops, b->starting.count);
    for (slot *s = NULL; (s = LIST_POP(&b->starting, slot, link));) {
        if (s->start.op.result == STORE_OK && !b->opts.detach)
            continue;
        callback_frame f;
        arena *a = open_frame(&f);
        val failure = start_conclude(b->host, a, &s->start);
        settle(b, s, failure ? failure : follow(b, a, s, s->start.command.run));
        close_frame(&f);
    }
    arena_free(&b->starts);
}

static void look_at_fired(batching *b)
{
    for (watch *w = NULL; (w = board_next_fired(&b->host->board, &b->watcher));) {
        slot *s = ((lookout *)(void *)w)->slot;
        callback_frame f;
        settle(b, s, slot_look(b->host, open_frame(&f), s, false));
        close_frame(&f);
    }
}

static val run_batch(batching *b, arena *a)
{
    pawl_host *h = b->host;
    for (;;) {
        take_jobs(b);
        write_starts(b);
        look_at_fired(b);
        if (b->exhausted && b->free.count == b->opts.parallel)
            return val_null();
        if (board_is_stopped(&h->board))
            return wait_stopped(a);
        if ((b->exhausted || b->free.count == 0) && !h->ops->idle(h, &b->watcher, 0))
            return val_fail(a, "timeout", "some runs will never settle");
    }
}

pawl_val pawl_batch(pawl_host *h, const char *workflow, const pawl_batch_opts *opts)
{
    arena *a = NULL;
    val result = wait_enter(h, __func__, &a);
    if (result || (result = RESERVED_FAILURE(a, opts)))
        return result;
    if (!opts || !opts->next)
        return val_fail(a, "invalid", "pawl_batch needs a `next` function");
    batching b = {h, *opts};
    if (workflow && (result = start_template(h, a, workflow, opts->name, opts->settings, &b.template)))
        return result;
    size_t count = opts->parallel == 0                     ? USUAL_PARALLEL
                   : opts->parallel < LIMIT_BATCH_PARALLEL ? opts->parallel
                                                           : LIMIT_BATCH_PARALLEL;
    b.opts.parallel = count;
    b.slots = calloc(count, sizeof *b.slots);
    b.ops = calloc(count, sizeof *b.ops);
    watcher_init(&b.watcher);
    for (size_t i = 0; b.slots && i < count; i++) {
        slot_init(&b.slots[i], &b.watcher);
        list_push(&b.free, &b.slots[i].link);
    }
    result = b.slots && b.ops ? run_batch(&b, a) : val_out_of_memory();
    for (size_t i = 0; b.slots && i < count; i++)
        slot_unwatch(h, &b.slots[i]);
    watcher_free(&b.watcher);
    free(b.slots);
    free(b.ops);
    return result;
}
