#include "workers/server/live/changes.h"

#include "engine/base/frame.h"
#include "workers/server/api/api.h"

#include <stdlib.h>

/* However large the store, surveys take a tenth of a core at most. */
enum { NAMED_RUNS = 100, LEAST_REST_MS = 100, REST_FOR_EACH_MS = 9 };

typedef struct {
    list_link link;
    exchange *exchange;
    bool ready;
} listener;

static val survey_inbox(server *s)
{
    changes *c = &s->changes;
    val requests = pawl_requests(s->host, NULL);
    int64_t stuck = c->survey.counts[RUN_DIVERGED] + c->survey.counts[RUN_QUARANTINED];
    uint64_t hash = (uint64_t)stuck;
    for (size_t i = 0; i < val_len(requests); i++)
        hash = hash_checksum(val_slice(val_get(val_at(requests, i), "id")), hash);
    c->inbox_changed = hash != c->inbox_hash;
    c->inbox_hash = hash;
    c->inbox_count = stuck + (int64_t)val_len(requests);
    return requests;
}

static void take_survey(void *data)
{
    server *s = data;
    changes *c = &s->changes;
    uint64_t began_ns = uv_hrtime();
    frame f = {&c->found};
    frame_enter(&f);
    c->runs = survey_take(s->host, &c->found, &c->survey, NAMED_RUNS);
    for (size_t i = 0; i < val_len(c->suspects) && !val_failed(c->runs); i++) {
        const char *id = val_str_or(val_at(c->suspects, i), "");
        if (!val_get(c->runs, id))
            c->runs =
                val_with(&c->found, c->runs, id, val_get(events_standing(s->host, &c->found, id), "status"));
    }
    val requests = survey_inbox(s);
    if (val_failed(requests))
        c->runs = requests;
    frame_leave(&f);
    c->took_ms = (uv_hrtime() - began_ns) / 1000000;
}

static void interrupt(void *data, val reason)
{
    listener *l = data;
    reply_event(l->exchange, NULL, "failure", reason);
    reply_flush(l->exchange, true);
}

static val name_runs(arena *a, val runs)
{
    val named = val_list(a, NULL, 0);
    for (size_t i = 0; i < val_len(runs) && i < NAMED_RUNS; i++)
        named = val_append(
            a, named, val_object(a, "id", val_strn(a, val_key_at(runs, i)), "status", val_at(runs, i), NULL));
    return val_object(a, "runs", named, "overflow", val_bool(val_len(runs) > NAMED_RUNS), NULL);
}

static void tell_listeners(changes *c)
{
    arena *a = &c->found;
    val runs = name_runs(a, c->runs), inbox = val_object(a, "inbox", val_int(a, c->inbox_count), NULL);
    LIST_EACH(&c->listeners, listener, link, l) {
        if (val_failed(c->runs)) {
            interrupt(l, c->runs);
        } else if (reply_is_backed_up(l->exchange)) {
            l->ready = false; /* it will start afresh */
        } else if (!l->ready) {
            l->ready = true;
            reply_event(l->exchange, NULL, "ready", inbox);
        } else {
            if (val_len(c->runs) > 0)
                reply_event(l->exchange, NULL, "runs", runs);
            if (c->inbox_changed)
                reply_event(l->exchange, NULL, "inbox", inbox);
        }
    }
}

static void survey_taken(void *data)
{
    server *s = data;
    changes *c = &s->changes;
    tell_listeners(c);
    arena_free(&c->found);
    c->surveying = false;
    c->rested_ms = uv_now(&s->loop) + LEAST_REST_MS + REST_FOR_EACH_MS * c->took_ms;
    if (c->due)
        changes_poll(s);
}

static void begin_survey(uv_timer_t *timer)
{
    server *s = timer->data;
    changes *c = &s->changes;
    c->due = false;
    c->surveying = true;
    c->found = c->heard;
    c->suspects = c->ended;
    c->heard = (arena){0};
    c->ended = NULL;
    crew_give(&s->followers, &c->job);
}

void changes_poll(server *s)
{
    changes *c = &s->changes;
    c->due = true;
    if (c->surveying || uv_is_active((uv_handle_t *)&c->timer))
        return;
    uint64_t now_ms = uv_now(&s->loop);
    if (c->listeners.count == 0)
        survey_free(&c->survey);
    else
        uv_timer_start(&c->timer, begin_survey, c->rested_ms > now_ms ? c->rested_ms - now_ms : 0, 0);
}

void changes_hear(server *s, const notice *n)
{
    changes *c = &s->changes;
    if (c->listeners.count == 0 || n->kind == PAWL_EVENT_DELTA || n->kind == PAWL_EVENT_PROGRESS)
        return;
    if (n->kind == PAWL_EVENT_RUN_ENDED && val_len(c->ended) <= NAMED_RUNS)
        c->ended = val_append(&c->heard, c->ended, val_str(&c->heard, n->run));
    changes_poll(s);
}

void changes_open(server *s)
{
    s->changes = (changes){.timer.data = s, .job = {.work = take_survey, survey_taken, s}};
    uv_timer_init(&s->loop, &s->changes.timer);
}

void changes_free(changes *c)
{
    survey_free(&c->survey);
    arena_free(&c->heard);
}

static void begin(exchange *x, void *data)
{
    listener *l = data;
    l->exchange = x;
    list_push(&x->server->changes.listeners, &l->link);
    reply_begin_stream(x);
    changes_poll(x->server);
}

static void release(void *data)
{
    list_remove(&((listener *)data)->link);
    free(data);
}

val api_changes(exchange *x)
{
    static const source LISTENER = {begin, NULL, interrupt, release};
    return reply_from(x, &LISTENER, calloc(1, sizeof(listener)));
}
