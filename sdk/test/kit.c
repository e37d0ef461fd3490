#include "sdk/test/kit.h"

#include "engine/value/json.h"
#include "sdk/agent/request/client.h"
#include "sdk/flow/step.h"
#include "sdk/model/model.h"
#include "sdk/pump/outlet.h"
#include "sdk/value/frame.h"
#include "sdk/value/reserved.h"

#include <stdlib.h>

static const int64_t START_MS = 1767225600000; /* the first moment of 2026 */

typedef struct {
    int64_t due_ms;
    val chunks; /* that a model streamed */
} delivery;

static int64_t now_ms(pawl_host *h)
{
    return ((kit *)h)->now_ms;
}

/* SplitMix64 */
static uint64_t draw(pawl_host *h)
{
    uint64_t bits = ((kit *)h)->random += 0x9e3779b97f4a7c15;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
    return bits ^ bits >> 31;
}

static void launch(pawl_host *h, effect *e)
{
    list_push(&((kit *)h)->launched, &e->link);
}

static void stop(pawl_host *h, effect *e)
{
    if (e->code && e->kind != EFFECT_MODEL)
        return; /* a body is only told */
    list_remove(&e->link);
    e->result = val_fail(&e->arena, "cancelled", "it was stopped");
    e->verdict = EFFECT_FINAL;
    driver_finished(h->pump.driver, e);
}

static void keep_chunk(effect *e, val text)
{
    delivery *d = e->executor;
    if (val_slice(text).len > 0)
        d->chunks = val_append(&e->arena, d->chunks, text);
}

static void take_news(client_job *job)
{
    effect *e = job->data;
    keep_chunk(e, client_take(job, &e->arena));
}

static int64_t run_client(kit *k, effect *e)
{
    client_job *job = client_open(e, take_news, e);
    if (!job)
        return 0;
    pawl_io io = {&job->body, &k->host.app};
    step_perform(&io);
    client_conclude(job, e);
    take_news(job);
    client_free(job);
    return io.elapsed_ms;
}

static int64_t answer_as_model(kit *k, effect *e)
{
    arena *a = &e->arena;
    val asked = val_get(e->input, "model");
    if (val_is_str(val_get(asked, "provider"), "custom") && !k->opts.model)
        return run_client(k, e);
    if (!val_is_str(val_get(asked, "provider"), "script")) {
        val script = val_get(k->host.app.settings, "model");
        if (!k->opts.model) {
            e->result = val_fail(a, "model", "the test kit calls no real model: give pawl_test_opts.model");
            e->verdict = EFFECT_FINAL;
            return 0;
        }
        if (val_get(asked, "price"))
            script = val_with(a, script, "price", val_get(asked, "price"));
        e->input = val_with(a, e->input, "model", model_check_settings(a, script));
    }
    int64_t elapsed_ms = script_answer(e);
    keep_chunk(e, val_get(val_get(e->result, "message"), "content"));
    return elapsed_ms;
}

static pawl_val refuse_program(pawl_io *io, pawl_val program)
{
    return pawl_give_up(io, pawl_fail("command",
                                      "the test kit starts no programs, such as %s: give pawl_test_opts.exec",
                                      pawl_json(pawl_get(program, "command"))));
}

static int64_t run_body(kit *k, effect *e)
{
    const pawl_step_def program = {e->name, k->opts.exec ? k->opts.exec : refuse_program};
    const void *code = e->code;
    pawl_io io = {e, &k->host.app};
    e->code = code ? code : &program;
    step_perform(&io);
    e->code = code;
    return io.elapsed_ms;
}

static void remember_once(kit *k, effect *e)
{
    if (!e->once || e->kind == EFFECT_PROBE || val_failed(e->result))
        return;
    if (map_get(&k->once_results, slice_of(effect_key(e))))
        k->twice = arena_str(&k->arena, e->name);
    const char *key = arena_str(&k->arena, effect_key(e));
    if (key)
        map_put(&k->once_results, slice_of(key), (void *)val_copy(&k->arena, e->result));
}

static void perform(kit *k, effect *e)
{
    delivery *d = ARENA_NEW(&e->arena, delivery);
    e->executor = d;
    if (d) {
        *d = (delivery){0};
        d->due_ms =
            add_saturating(k->now_ms, e->kind == EFFECT_MODEL ? answer_as_model(k, e) : run_body(k, e));
    } else {
        e->result = val_out_of_memory();
    }
    remember_once(k, e);
    list_push(&k->performed, &e->link);
}

static int64_t due_of(const effect *e)
{
    return e->executor ? ((const delivery *)e->executor)->due_ms : 1;
}

static effect *next_due(const kit *k)
{
    effect *next = NULL;
    LIST_EACH(&k->performed, effect, link, e)
        if (!next || due_of(e) < due_of(next))
            next = e;
    return next;
}

static void deliver(kit *k, effect *e)
{
    const delivery *d = e->executor;
    list_remove(&e->link);
    for (size_t i = 0; d && i < val_len(d->chunks); i++)
        outlet_stream(&k->host, e, val_slice(val_at(d->chunks, i)));
    outlet_close(&k->host, e);
    driver_finished(k->host.pump.driver, e);
}

static void lose_memory(kit *k)
{
    pump_close(&k->host.pump);
    list_move_all(&k->performed, &k->launched);
    for (effect *e = NULL; (e = LIST_POP(&k->performed, effect, link));)
        effect_free(e);
}

static bool start_again(kit *k)
{
    pawl_host *h = &k->host;
    store *next = store_open_again(h->store, NULL);
    if (next) {
        store_close(h->store);
        h->store = next;
    }
    board_fire(&h->board, NULL);
    return pump_open(&h->pump, h) && next;
}

static void restart(kit *k)
{
    lose_memory(k);
    INVARIANT(start_again(k));
}

/* True if the host crashed here. */
static bool pass_position(kit *k)
{
    if (++k->position != k->fault_at)
        return false;
    if (k->fault == FAULT_CRASH) {
        restart(k);
        return true;
    }
    k->host.pump.draining = true;
    driver_drain(k->host.pump.driver);
    return false;
}

/* False if nothing can be done until time passes. */
static bool tick(kit *k)
{
    pump *p = &k->host.pump;
    effect *e = NULL;
    if (pump_turn(p)) {
        bool commits = p->commit_count > 0;
        if (commits && pass_position(k))
            return true;
        pump_write(p);
        if (!commits || !pass_position(k))
            pump_written(p);
    } else if ((e = LIST_POP(&k->launched, effect, link))) {
        perform(k, e);
        pass_position(k);
    } else if ((e = next_due(k)) && due_of(e) <= k->now_ms) {
        deliver(k, e);
    } else if (p->draining && pump_is_empty(p) && !board_is_stopped(&k->host.board)) {
        restart(k);
    } else {
        int64_t due_ms = pump_next_turn_ms(p);
        return due_ms != 0 && due_ms <= k->now_ms;
    }
    return true;
}

static void do_all_now(kit *k)
{
    k->pumping = true;
    while (tick(k))
        continue;
    k->pumping = false;
}

static int64_t next_time_ms(const kit *k)
{
    const effect *e = next_due(k);
    return time_earlier(e ? due_of(e) : 0, pump_next_turn_ms(&k->host.pump));
}

/* Schedules alone are no reason to go on, or no wait would ever give up. */
static bool has_work(const kit *k)
{
    return k->performed.count > 0 || pump_next_work_ms(&k->host.pump) != 0;
}

static bool skip_to(kit *k, int64_t next_ms)
{
    if (next_ms > k->now_ms)
        k->now_ms = next_ms;
    do_all_now(k);
    return next_ms != 0;
}

bool kit_skip_ahead(kit *k)
{
    return skip_to(k, has_work(k) ? next_time_ms(k) : 0);
}

static bool idle(pawl_host *h, watcher *w, int64_t until_ms)
{
    kit *k = (kit *)h;
    do_all_now(k);
    while ((!w || w->fired.count == 0) && !(w && board_is_stopped(&h->board))) {
        int64_t next_ms = next_time_ms(k);
        if (until_ms != 0 && (next_ms == 0 || next_ms > until_ms)) {
            k->now_ms = until_ms;
            return true;
        }
        if (until_ms != 0 ? !skip_to(k, next_ms) : !kit_skip_ahead(k))
            return false;
    }
    return true;
}

static bool is_pumping(pawl_host *h)
{
    return ((kit *)h)->pumping;
}

static void free_kit(kit *k)
{
    lose_memory(k);
    host_free(&k->host);
    map_free(&k->once_results);
    arena_free(&k->arena);
    free(k);
}

static void close_kit(pawl_host *h)
{
    kit *k = (kit *)h;
    do_all_now(k);
    while (!pump_is_empty(&h->pump) && kit_skip_ahead(k))
        continue;
    free_kit(k);
}

static const host_ops OPS = {now_ms, draw, launch, stop, NULL, is_pumping, idle, close_kit};

kit *kit_of(pawl_host *h)
{
    return h && h->ops == &OPS ? (kit *)h : NULL;
}

static val install_model(kit *k)
{
    pawl_app *app = &k->host.app;
    if (!k->opts.model)
        return NULL;
    val script = val_with(&app->arena, k->opts.model, "provider", val_str(&app->arena, "script"));
    val checked = val_failed(script) ? script : model_check_settings(&app->arena, script);
    if (val_failed(checked))
        return val_fail(&k->arena, "invalid", "pawl_test_opts.model: %s", val_failure_message(checked));
    app->settings = val_with(&app->arena, app->settings, "model", script);
    k->host.pump.ticker.declared = false; /* schedules keep a copy of the settings */
    return NULL;
}

pawl_host *pawl_test_open(pawl_setup_fn setup, const pawl_test_opts *opts)
{
    kit *k = calloc(1, sizeof *k);
    if (!k) {
        frame_fail(val_out_of_memory());
        return NULL;
    }
    k->opts = opts ? *opts : (pawl_test_opts){0};
    k->opts.model = val_copy(&k->arena, k->opts.model);
    k->opts.answers = val_copy(&k->arena, k->opts.answers);
    k->now_ms = START_MS;
    k->random = k->opts.seed;
    bool opened = host_init(&k->host, &OPS, setup, &(pawl_open_opts){"memory:", k->opts.state});
    val failure = opened ? RESERVED_FAILURE(&k->arena, opts) : NULL;
    if (opened && !failure)
        failure = install_model(k);
    if (opened && !failure && !val_is_null(k->opts.answers) && val_kind_of(k->opts.answers) != VAL_LIST)
        failure = val_fail(&k->arena, "invalid", "pawl_test_opts.answers must be a list, not %s",
                           json_excerpt(&k->arena, k->opts.answers));
    if (opened && !failure)
        return &k->host;
    if (failure && frame_arena())
        frame_fail(val_copy(frame_arena(), failure));
    free_kit(k);
    return NULL;
}

void pawl_test_advance(pawl_host *h, int64_t duration_ms)
{
    kit *k = kit_of(h);
    if (k && !k->pumping)
        idle(h, NULL, add_saturating(k->now_ms, duration_ms > 0 ? duration_ms : 0));
}

pawl_val pawl_test_crash(pawl_host *h, int64_t downtime_ms, pawl_setup_fn setup)
{
    arena *a = NULL;
    kit *k = kit_of(h);
    val failure = host_enter(h, __func__, &a);
    if (failure || !k || k->pumping)
        return failure ? failure
                       : val_fail(a, "invalid", "pawl_test_crash needs a test host that is at rest");
    lose_memory(k);
    k->now_ms = add_saturating(k->now_ms, downtime_ms > 0 ? downtime_ms : 0);
    if (setup) {
        app_free(&h->app);
        h->app = (pawl_app){0};
        failure = app_set_up(&h->app, setup, k->opts.state);
        failure = failure ? failure : install_model(k);
    }
    INVARIANT(start_again(k));
    return failure ? val_copy(a, failure) : val_null();
}

int64_t pawl_test_now(pawl_host *h)
{
    return host_now(h);
}

void pawl_test_elapse(pawl_io *io, int64_t duration_ms)
{
    io->elapsed_ms = add_saturating(io->elapsed_ms, duration_ms > 0 ? duration_ms : 0);
}
