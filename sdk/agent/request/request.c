#include "sdk/agent/request/request.h"

#include "engine/calls/attempt.h"
#include "engine/scope/thread.h"
#include "journal/base/limits.h"
#include "sdk/agent/request/client.h"
#include "sdk/agent/request/trim.h"
#include "sdk/model/model.h"

enum {
    HASH_CHARS = 16,
    DENSE_BYTES_A_TOKEN = 3, /* fewer than prose has, to leave a margin for code and JSON */
    WINDOWS_AN_ANSWER = 4,   /* with no max_tokens, a quarter of the window is kept for the answer */
    LEAST_ROOM = 1
};

typedef struct {
    const request_plan *plan;
    val model;
    val author;   /* stands for this model in the thread */
    int64_t room; /* bytes of messages that the model is thought to take; 0 until it has refused some */
} request;

val request_hash(arena *a, const val *parts, size_t count)
{
    arena packed = {0};
    slice body = record_body(&packed, parts, count);
    digest d = hash_digest(&body, body.data ? 1 : 0);
    char text[HASH_CHARS + 1];
    digest_text(&d, text, HASH_CHARS);
    a->failed |= packed.failed;
    arena_free(&packed);
    return val_str(a, text);
}

val request_hook(scope *c, pawl_fn hook, val input)
{
    val result = hook ? hook(c, input) : NULL;
    return val_failed(result) ? scope_fail(c, result) : c->frame.error;
}

val request_model(const request_plan *plan, val state)
{
    val model = plan->model;
    for (int64_t i = val_int_or(val_get(state, "fallbacks"), 0); i > 0 && val_get(model, "fallback"); i--)
        model = val_get(model, "fallback");
    return model;
}

/* The messages */

static val author_of(arena *a, val model)
{
    const val parts[] = {val_get(model, "provider"), val_get(model, "base_url"), val_get(model, "client"),
                         val_get(model, "name")};
    return request_hash(a, parts, COUNT_OF(parts));
}

/* What one model wants back, such as signed reasoning, another would refuse, and has no business seeing. */
static val whole_conversation(scope *c, arena *a, const request *r)
{
    val thread = thread_read(c, a, NULL);
    val messages = r->plan->system ? VAL_LIST_OF(a, val_copy(a, r->plan->system)) : val_list(a, NULL, 0);
    val message = NULL;
    for (size_t i = 0; (message = val_at(thread, i)); i++) {
        val author = val_get(message, "by");
        if (author && !val_equal(author, r->author))
            message = val_with(a, message, "extra", NULL);
        messages = val_append(a, messages, author ? val_with(a, message, "by", NULL) : message);
    }
    return val_failed(thread) ? thread : messages;
}

static size_t room_for(const request *r)
{
    int64_t window = val_int_or(val_get(r->model, "context_window"), 0);
    int64_t answer = val_int_or(val_get(r->model, "max_tokens"), window / WINDOWS_AN_ANSWER);
    int64_t room = window == 0 ? INT64_MAX
                               : (window - answer) * DENSE_BYTES_A_TOKEN -
                                     (int64_t)(val_size(r->plan->tools) + val_size(r->plan->schema));
    if (r->room > 0 && r->room < room)
        room = r->room;
    return room > LEAST_ROOM ? (size_t)room : LEAST_ROOM;
}

static size_t count_opening(scope *c, arena *a, const request_plan *plan)
{
    if (!plan->opening)
        return 0;
    digest head = c->thread;
    thread_set_head(c, plan->opening);
    size_t count = val_len(thread_read(c, a, NULL));
    c->thread = head;
    return count + (plan->system != NULL);
}

static val messages_within(scope *c, arena *a, const request *r, size_t room)
{
    val messages = whole_conversation(c, a, r);
    if (val_failed(messages) || val_size(messages) <= room)
        return messages;
    return trim_messages(a, messages, count_opening(c, a, r->plan), room);
}

/* Halfway from what the model has just refused to the least that can be sent; 0 if that was the least. */
static int64_t less_room(scope *c, const request *r)
{
    size_t sent = val_size(messages_within(c, &c->scratch, r, room_for(r)));
    size_t least = val_size(messages_within(c, &c->scratch, r, LEAST_ROOM));
    scope_stop_if_troubled(c);
    arena_free(&c->scratch);
    return sent > least ? (int64_t)(least + (sent - least) / 2) : 0;
}

/* One model call */

static val build(scope *c, arena *a, const action *act)
{
    const request *r = act->data;
    return val_object(a, "model", val_copy(a, r->model), "messages", messages_within(c, a, r, room_for(r)),
                      "tools", val_copy(a, r->plan->tools), "schema", val_copy(a, r->plan->schema), NULL);
}

/* A fallback with no price is refused now, and not on the day that it is needed. */
static bool worst_case(val built, spend *worst)
{
    val model = val_get(built, "model");
    size_t bytes = val_size(val_get(built, "messages")) + val_size(val_get(built, "tools")) +
                   val_size(val_get(built, "schema"));
    *worst = model_worst_case(model, bytes);
    return !model_without_price(model);
}

static const char *name_of(val model)
{
    const char *name = val_str_or(val_get(model, "name"), NULL);
    return call_name_is_valid(name) ? name : val_str_or(val_get(model, "provider"), "model");
}

static val call_model(scope *c, const request *r)
{
    arena *a = &c->arena;
    const action act = {EFFECT_MODEL,
                        name_of(r->model),
                        client_find(c, r->model),
                        .has_fallback = val_get(r->model, "fallback") != NULL,
                        .attempts = val_int_or(val_get(r->model, "attempts"), MODEL_USUAL_ATTEMPTS),
                        .request = build,
                        .worst_case = worst_case,
                        .data = r};
    return attempt_call(c, &act,
                        val_object(a, "provider", val_get(r->model, "provider"), "thread", thread_head(c, a),
                                   "request", r->plan->hash, "room", r->room ? val_int(a, r->room) : NULL,
                                   NULL));
}

/* Several */

static bool is_too_long(val reply)
{
    return val_failed_as(reply, "model") && val_is_str(val_get(val_failure_data(reply), "reason"), "context");
}

/* The last try is as short as can be. That says little of the window, so later rounds do not inherit it. */
static val call_until_it_fits(scope *c, request *r, val *state)
{
    val reply = call_model(c, r);
    for (int trims = 1; trims <= LIMIT_MODEL_TRIMS && is_too_long(reply); trims++) {
        int64_t room = less_room(c, r);
        if (room == 0)
            break;
        c->frame.error = NULL;
        if (trims == 1 && !call_next(c))
            call_warn(c, "the conversation does not fit \"%s\", so part of it is left out; %s context_window",
                      name_of(r->model),
                      val_get(r->model, "context_window") ? "lower" : "to trim ahead, set");
        *state = val_with(&c->arena, *state, "room", val_int(&c->arena, room));
        r->room = trims < LIMIT_MODEL_TRIMS ? room : LEAST_ROOM;
        reply = call_model(c, r);
    }
    return reply;
}

static val signed_by(arena *a, val reply, val author)
{
    val said = val_get(reply, "message");
    return val_get(said, "extra") ? val_with(a, reply, "message", val_with(a, said, "by", author)) : reply;
}

val request_reply(scope *c, const request_plan *plan, val *state)
{
    arena *a = &c->arena;
    for (;;) {
        val model = request_model(plan, *state);
        request r = {plan, model, author_of(a, model), val_int_or(val_get(*state, "room"), 0)};
        if (request_hook(c, plan->before_request, model))
            return c->frame.error;
        val reply = call_until_it_fits(c, &r, state);
        val fallback = val_get(model, "fallback");
        if (!fallback || !val_failed_as(reply, ATTEMPT_UNAVAILABLE))
            return signed_by(a, reply, r.author);
        c->frame.error = NULL;
        if (!call_next(c))
            call_warn(c, "falling back to \"%s\", after: %s", name_of(fallback), val_failure_message(reply));
        val count = val_int(a, val_int_or(val_get(*state, "fallbacks"), 0) + 1);
        *state = val_with(a, val_with(a, *state, "room", NULL), "fallbacks", count);
    }
}
