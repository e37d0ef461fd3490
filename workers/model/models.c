#include "workers/model/models.h"

#include "sdk/model/model.h"
#include "workers/base/finish.h"
#include "workers/model/call.h"
#include "workers/model/custom.h"

#include <stdlib.h>

struct models {
    uv_loop_t *loop;
    http_client *client; /* NULL until the first request */
    lanes lanes;
    body_runner runner;
};

static bool is_custom(val settings)
{
    return val_is_str(val_get(settings, "provider"), "custom");
}

static void start_call(void *owner, effect *e, val settings, lane *place)
{
    const models *m = owner;
    if (is_custom(settings))
        custom_start(m->loop, &m->runner, e, place);
    else
        model_call_start(m->client, e, settings, place);
}

models *models_open(uv_loop_t *loop, body_runner runner)
{
    models *m = calloc(1, sizeof *m);
    if (m)
        *m = (models){.loop = loop, .lanes = {start_call, m}, .runner = runner};
    return m;
}

void models_close(models *m)
{
    if (!m)
        return;
    http_close(m->client);
    map_free(&m->lanes.by_model);
    free(m);
}

/* The script provider */

static void free_timer(uv_handle_t *timer)
{
    free(timer);
}

static void give_answer(effect *e)
{
    slice text = val_slice(val_get(val_get(e->result, "message"), "content"));
    e->executor = NULL;
    if (e->streamed && text.len > 0)
        e->streamed(e, text);
    finish_effect(e, e->result, e->verdict);
}

static void on_delay_over(uv_timer_t *timer)
{
    uv_close((uv_handle_t *)timer, free_timer);
    give_answer(timer->data);
}

static void on_stop(effect *e)
{
    if (!e->executor)
        return;
    uv_close(e->executor, free_timer);
    finish_effect(e, val_fail(&e->arena, "cancelled", "the request to the model was stopped"), EFFECT_FINAL);
}

static void start_script(models *m, effect *e)
{
    int64_t delay_ms = script_answer(e);
    uv_timer_t *timer = delay_ms > 0 ? malloc(sizeof *timer) : NULL;
    if (!timer) {
        give_answer(e);
        return;
    }
    uv_timer_init(m->loop, timer);
    timer->data = e;
    e->executor = timer;
    e->stop = on_stop;
    uv_update_time(m->loop);
    uv_timer_start(timer, on_delay_over, (uint64_t)delay_ms, 0);
}

void models_start(models *m, effect *e)
{
    val settings = val_get(e->input, "model");
    if (!val_is_str(val_get(settings, "provider"), "script"))
        settings = model_check_settings(&e->arena, settings);
    if (val_failed(settings)) {
        finish_effect(e,
                      val_fail(&e->arena, "model", "the model's settings: %s", val_failure_message(settings)),
                      val_failed_as(settings, "memory") ? EFFECT_MAY_RETRY : EFFECT_FINAL);
    } else if (val_is_str(val_get(settings, "provider"), "script")) {
        start_script(m, e);
    } else if (is_custom(settings) || m->client || (m->client = http_open(m->loop))) {
        lanes_enter(&m->lanes, e, settings);
    } else {
        finish_effect(e, val_fail(&e->arena, "model", "libcurl could not be set up"), EFFECT_MAY_RETRY);
    }
}
