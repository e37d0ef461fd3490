#include "sdk/pump/outlet.h"

#include "engine/calls/flight.h"
#include "sdk/agent/turn/extensions.h"
#include "sdk/agent/turn/pipeline.h"
#include "sdk/agent/turn/turn.h"
#include "sdk/host/mask.h"

typedef struct stream {
    mask mask;
    gate *gate; /* NULL outside a turn */
    bool shut, sent;
} stream;

/* True if the event holds text that a check has yet to see, and that no mask can stand in for. */
static bool is_premature(pawl_host *h, arena *a, const event *e)
{
    bool of_work =
        e->kind >= EVENT_STEP_STARTED && e->kind <= EVENT_RETRYING && e->kind != EVENT_MODEL_STARTED;
    val agent = val_get(e->settings, "agent");
    val checks = of_work ? pipeline_checks(a, agent, extensions_list(&h->app, a, agent)) : NULL;
    for (size_t i = 0; i < val_len(checks); i++) {
        val check = val_at(checks, i), hook = val_get(check, "hook"), origin = val_get(check, "origin");
        bool in_c = !val_is_str(origin, "built-in") && !val_is_str(origin, "file");
        if ((val_is_str(hook, "pre_response") && in_c) ||
            (val_is_str(hook, "post_tool") && (e->kind == EVENT_STEP_ENDED || e->kind == EVENT_RETRYING)) ||
            (val_is_str(val_get(check, "name"), "output_guard") && e->kind == EVENT_MODEL_ENDED))
            return true;
    }
    return val_failed(checks);
}

/* It keeps the shape that observers rely on. */
static val withheld(arena *a, event_kind kind, val v)
{
    static const char MARK[] = "[withheld until checked]";
    if (val_failed(v))
        return val_fail(a, val_failure_code(v), MARK);
    if (kind == EVENT_RETRYING)
        return val_with(a, v, "error", val_fail(a, val_failure_code(val_get(v, "error")), MARK));
    if (kind == EVENT_MODEL_ENDED)
        return val_with(a, v, "message",
                        val_object(a, "role", val_str(a, "assistant"), "content", val_str(a, MARK), NULL));
    return val_str(a, MARK);
}

void outlet_notify(pawl_host *h, const event *e)
{
    if (h->app.observers.len == 0)
        return;
    if (!val_get(e->settings, "agent") || val_is_null(e->value)) {
        app_notify(&h->app, h, e);
        return;
    }
    arena a = {0};
    mask m = mask_open(h, &a, e->settings, NULL);
    event masked = *e;
    if (is_premature(h, &a, e))
        masked.value = withheld(&a, e->kind, e->value);
    else if (e->kind == EVENT_ASKED)
        masked.value = mask_apply_to_wait(&m, &a, e->value);
    else
        masked.value = mask_apply(&m, &a, e->value);
    mask_close(&m);
    app_notify(&h->app, h, &masked);
    arena_free(&a);
}

static void emit(pawl_host *h, const effect *e, event_kind kind, slice text, val settings)
{
    arena a = {0};
    outlet_notify(
        h, &(event){kind, e->run, e->name, e->attempt, text.len ? val_text(&a, text) : NULL, settings});
    arena_free(&a);
}

static bool may_stream(const scope *c)
{
    return val_is_true(scope_local(c, TURN_STREAMS, true));
}

static stream *open_stream(pawl_host *h, effect *e)
{
    const scope *round = e->waiter->scope;
    val settings = round->run->settings;
    stream *s = ARENA_NEW(&e->arena, stream);
    if (!s || !val_get(settings, "agent"))
        return s;
    /* Guards, handlers and tools may ask models too, but what those say is not the answer. */
    if (may_stream(round) && val_is_true(scope_local(round->parent->parent, TURN_ANSWERS, false))) {
        arena a = {0};
        s->mask = mask_open(h, &a, settings, NULL);
        s->gate = s->mask.screen ? gate_new(s->mask.screen) : NULL;
        s->shut = !s->gate && (s->mask.screen || s->mask.failure);
        s->mask.failure = NULL;
        arena_free(&a);
    } else {
        s->shut = true;
    }
    return s;
}

static void take_back(pawl_host *h, const effect *e, stream *s)
{
    if (s->sent)
        emit(h, e, EVENT_RESET, slice_of(""), NULL);
    s->shut = true;
    s->sent = false;
}

static void pass(pawl_host *h, const effect *e, stream *s, slice text, bool last)
{
    buf safe = {0};
    bool clean = !s->gate || (gate_add(s->gate, text, last, &safe) && !safe.failed);
    if (s->gate)
        text = buf_slice(&safe);
    if (!clean) {
        take_back(h, e, s);
    } else if (text.len > 0) {
        s->sent = true;
        emit(h, e, EVENT_CHUNK, text, NULL);
    }
    buf_free(&safe);
}

void outlet_stream(pawl_host *h, effect *e, slice text)
{
    if (!e->waiter || !(h->app.heard & (EVENT_BIT(EVENT_CHUNK) | EVENT_BIT(EVENT_PROGRESS))))
        return;
    const scope *c = e->waiter->scope;
    if (e->kind != EFFECT_MODEL) {
        if (!val_get(c->run->settings, "agent") || may_stream(c))
            emit(h, e, EVENT_PROGRESS, text, c->run->settings);
        return;
    }
    if (!e->stream && !e->arena.failed)
        e->stream = open_stream(h, e);
    if (e->stream && !e->stream->shut)
        pass(h, e, e->stream, text, false);
}

void outlet_close(pawl_host *h, effect *e)
{
    stream *s = e->stream;
    if (!s)
        return;
    if (val_failed(e->result) || !e->waiter)
        take_back(h, e, s);
    else if (!s->shut)
        pass(h, e, s, slice_of(""), true);
    if (s->gate)
        gate_free(s->gate);
    mask_close(&s->mask);
    e->stream = NULL;
}
