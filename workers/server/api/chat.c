/* OpenAI's chat completions. The request starts a turn and then only follows it, so a client that leaves
 * changes nothing. The protocol has no reset: if text that was sent is taken back, the stream ends with an
 * error. */
#include "engine/shared/status.h"
#include "engine/value/json.h"
#include "sdk/value/frame.h"
#include "workers/server/api/api.h"
#include "workers/server/live/follower.h"

typedef struct {
    val id, model, created;
    bool wants_usage;
    bool begun; /* the role has been sent */
} chat;

static val completion(const chat *c, arena *a, const char *object, val choice, val usage)
{
    return val_object(a, "id", c->id, "object", val_str(a, object), "created", c->created, "model", c->model,
                      "choices", val_list(a, &choice, choice != NULL), "usage", usage, NULL);
}

static val choice_of(arena *a, const char *key, val message, bool last)
{
    return val_object(a, "index", val_int(a, 0), key, message, "logprobs", val_null(), "finish_reason",
                      val_str(a, last ? "stop" : NULL), NULL);
}

static val usage_of(arena *a, val ended)
{
    int64_t in = val_int_or(val_get(ended, "input_tokens"), 0),
            out = val_int_or(val_get(ended, "output_tokens"), 0);
    return val_object(a, "prompt_tokens", val_int(a, in), "completion_tokens", val_int(a, out),
                      "total_tokens", val_int(a, add_saturating(in, out)), NULL);
}

/* The failure that this event brings, if any. */
static val failure_in(const char *type, val data)
{
    val failure = strcmp(type, "run.ended") == 0 ? val_get(data, "error") : data;
    return val_failed(failure) ? failure : NULL;
}

static void send_chunk(follower *f, arena *a, val text, bool last)
{
    chat *c = f->data;
    val delta = val_object(a, "role", c->begun ? NULL : val_str(a, "assistant"), "content", text, NULL);
    c->begun = true;
    reply_event(f->exchange, NULL, NULL,
                completion(c, a, "chat.completion.chunk", choice_of(a, "delta", delta, last), NULL));
}

static void stream_voice(follower *f, arena *a, const char *type, val data)
{
    chat *c = f->data;
    exchange *x = f->exchange;
    val failure = failure_in(type, data);
    if (strcmp(type, "reset") == 0 && val_is_str(val_get(data, "reason"), "void"))
        failure = val_fail(
            a, "reset",
            "the reply was taken back, because its model failed or a check matched; run %s has the outcome",
            f->reader.run);
    if (failure) {
        reply_event(x, NULL, NULL, reply_error(x, a, failure));
        reply_flush(x, true);
    } else if (strcmp(type, "reset") == 0) {
        send_chunk(f, a, val_str(a, "\n\n"), false);
    } else if (strcmp(type, "delta") == 0) {
        send_chunk(f, a, val_get(data, "text"), false);
    } else if (strcmp(type, "run.ended") == 0) {
        send_chunk(f, a, NULL, true);
        if (c->wants_usage)
            reply_event(x, NULL, NULL, completion(c, a, "chat.completion.chunk", NULL, usage_of(a, data)));
        buf_add_str(&x->out, "data: [DONE]\n\n");
        reply_flush(x, true);
    }
}

static void whole_voice(follower *f, arena *a, const char *type, val data)
{
    exchange *x = f->exchange;
    val failure = failure_in(type, data);
    if (failure) {
        reply_set(x, failure);
        x->status = failure == data ? x->status : MHD_HTTP_BAD_GATEWAY;
    } else if (strcmp(type, "run.ended") == 0) {
        val answer = val_get(data, "output");
        val message = val_object(a, "role", val_str(a, "assistant"), "content",
                                 val_kind_of(answer) == VAL_STR ? answer : json_text(a, answer), "refusal",
                                 val_null(), NULL);
        reply_set(x, completion(f->data, a, "chat.completion", choice_of(a, "message", message, true),
                                usage_of(a, data)));
    } else {
        return;
    }
    reply_flush(x, true);
}

static val text_of(val content, size_t index)
{
    if (val_kind_of(content) == VAL_STR || val_is_null(content))
        return val_is_null(content) ? pawl_str("") : content;
    buf joined = {0};
    bool plain = val_kind_of(content) == VAL_LIST;
    for (size_t i = 0; plain && i < val_len(content); i++) {
        val text = val_get(val_at(content, i), "text");
        plain = val_kind_of(text) == VAL_STR;
        buf_add_str(&joined, i > 0 ? "\n" : "");
        buf_add(&joined, val_slice(text).data, val_slice(text).len);
    }
    val text = !plain
                   ? pawl_fail("invalid",
                               "messages[%zu] has content that is not text, and agents read only text", index)
               : joined.failed ? val_out_of_memory()
                               : val_text(frame_arena(), buf_slice(&joined));
    buf_free(&joined);
    return text;
}

/* A client's system message has no more say than its user: the agent's instructions are the operator's. */
static val read_messages(val given)
{
    val messages = pawl_list(NULL, 0);
    for (size_t i = 0; i < val_len(given); i++) {
        val role = val_get(val_at(given, i), "role"), text = text_of(val_get(val_at(given, i), "content"), i);
        bool users = val_is_str(role, "user"), assistants = val_is_str(role, "assistant");
        if (!users && !assistants && !val_is_str(role, "system") && !val_is_str(role, "developer"))
            return pawl_fail("invalid",
                             "messages[%zu] must have the role user, assistant, system or developer", i);
        if (val_failed(text))
            return text;
        if (i + 1 == val_len(given) && (!users || val_len(text) == 0))
            return pawl_fail("invalid", "the last message must be the user's, and have text");
        if (val_len(text) > 0)
            messages = pawl_append(messages, pawl_object("role", pawl_str(assistants ? "assistant" : "user"),
                                                         "content", text, NULL));
    }
    return messages;
}

/* Ignoring one of these would give the client something that it cannot use. */
static val check_wishes(val body)
{
    val format = val_get(val_get(body, "response_format"), "type");
    if (val_len(val_get(body, "tools")) > 0 || val_len(val_get(body, "functions")) > 0)
        return pawl_fail("invalid", "an agent calls only its own tools; leave \"tools\" out");
    if (format && !val_is_str(format, "text"))
        return pawl_fail(
            "invalid",
            "the form of an answer is set by \"output\" in the agent file; leave \"response_format\" out");
    return val_int_or(val_get(body, "n"), 1) != 1
               ? pawl_fail("invalid", "a turn has one answer; leave \"n\" out")
               : NULL;
}

static val begin_turn(exchange *x)
{
    val messages = check_wishes(x->input);
    if (messages || val_failed(messages = read_messages(val_get(x->input, "messages"))))
        return messages;
    val session = val_get(x->parameters, "Pawl-Session"), history = NULL;
    for (size_t i = 0; !session && i + 1 < val_len(messages); i++)
        history = val_append(&x->arena, history, val_at(messages, i));
    return api_begin_turn(x, route_member(x, "model"),
                          val_get(val_at(messages, val_len(messages) - 1), "content"),
                          pawl_object("session", session ? val_text(&x->arena, val_slice(session)) : NULL,
                                      "history", history, NULL));
}

/* The follower comes first, so that a server with no room for it starts no run. */
val api_chat(exchange *x)
{
    bool streams = val_is_true(val_get(x->input, "stream"));
    val failure = NULL;
    follower *f = follower_new(x, streams ? stream_voice : whole_voice, &failure);
    if (!f)
        return failure;
    val id = begin_turn(x);
    run_info info = {0};
    if ((failure =
             val_failed(id) ? id : host_find_run(x->server->host, &x->arena, val_slice(id).data, &info)))
        return failure;
    arena *a = &f->kept;
    chat *c = f->data = ARENA_NEW(a, chat);
    if (c)
        *c = (chat){val_strf(a, "chatcmpl-%s", info.id), val_str(a, info.name),
                    val_int(a, info.created_ms / 1000),
                    val_is_true(val_get(val_get(x->input, "stream_options"), "include_usage"))};
    f->streams = streams;
    x->status = MHD_HTTP_OK;
    follower_aim(f, info.id, (client_place){info.position - status_ended(info.status)});
    return a->failed ? val_out_of_memory() : NULL;
}
