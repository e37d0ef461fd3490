#include "workers/model/custom.h"

#include "sdk/agent/request/client.h"
#include "workers/base/finish.h"

#include <stdlib.h>

typedef struct {
    uv_async_t news;
    effect *effect; /* NULL once it was stopped */
    client_job *job;
    lane *place;
} attempt;

static void signal_news(client_job *job)
{
    uv_async_send(&((attempt *)job->data)->news);
}

static void pass_on(attempt *t)
{
    arena scratch = {0};
    val text = t->effect ? client_take(t->job, &scratch) : NULL;
    if (t->effect && val_slice(text).len > 0 && t->effect->streamed)
        t->effect->streamed(t->effect, val_slice(text));
    arena_free(&scratch);
}

static void on_news(uv_async_t *handle)
{
    pass_on(handle->data);
}

static void finish(attempt *t)
{
    effect *e = t->effect;
    t->effect = NULL;
    if (e)
        finish_effect(e, e->result, e->verdict);
}

static void on_stop(effect *e)
{
    attempt *t = e->executor;
    if (!t)
        return;
    client_stop(t->job, e);
    finish(t);
}

static void on_closed(uv_handle_t *handle)
{
    attempt *t = handle->data;
    client_free(t->job);
    free(t);
}

static void on_returned(effect *body)
{
    attempt *t = body->host;
    if (t->effect)
        client_conclude(t->job, t->effect);
    pass_on(t);
    lane_leave(t->place);
    finish(t);
    uv_close((uv_handle_t *)&t->news, on_closed);
}

void custom_start(uv_loop_t *loop, const body_runner *runner, effect *e, lane *place)
{
    attempt *t = calloc(1, sizeof *t);
    client_job *job = t ? client_open(e, signal_news, t) : NULL;
    if (!job || uv_async_init(loop, &t->news, on_news) != 0) {
        if (job)
            client_free(job);
        free(t);
        lane_leave(place);
        finish_effect(e, e->result ? e->result : val_out_of_memory(), e->verdict);
        return;
    }
    t->news.data = t;
    t->effect = e;
    t->job = job;
    t->place = place;
    e->executor = t;
    e->stop = on_stop;
    job->body.host = t;
    job->body.finished = on_returned;
    runner->run(runner->data, &job->body);
}
