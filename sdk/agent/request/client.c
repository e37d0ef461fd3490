#include "sdk/agent/request/client.h"

#include "engine/value/json.h"
#include "engine/value/utf8.h"
#include "journal/base/limits.h"
#include "sdk/agent/request/shape.h"
#include "sdk/app/plugins.h"
#include "sdk/host/host.h"
#include "sdk/model/fields.h"
#include "sdk/value/frame.h"
#include "sdk/value/reserved.h"

#include <pawl/client.h>
#include <stdlib.h>

/* Registering */

void pawl_add_model_client(pawl_app *app, const char *name, pawl_model_fn fn)
{
    arena *a = &app->arena;
    if (!fn || !call_name_is_valid(name)) {
        app_note_mistake(app, val_fail(a, "invalid", "pawl_add_model_client needs a name and a function"));
        return;
    }
    const pawl_step_def *earlier = map_get(&app->clients, slice_of(name));
    if (earlier && earlier->fn != fn) {
        app_note_mistake(app, val_fail(a, "invalid", "two model clients are registered as \"%s\"", name));
        return;
    }
    pawl_step_def *client = ARENA_NEW(a, pawl_step_def);
    if (client)
        *client = (pawl_step_def){arena_str(a, name), fn};
    if (!client || !client->name || !map_put(&app->clients, slice_of(client->name), client))
        app_note_mistake(app, val_out_of_memory());
}

const pawl_step_def *client_find(scope *c, val model)
{
    slice name = val_slice(val_get(model, "client"));
    if (name.len == 0)
        return NULL;
    pawl_app *app = &((pawl_host *)c->run->world->data)->app;
    const pawl_step_def *client = map_get(&app->clients, name);
    val paths = val_get(val_get(c->run->settings, "agent"), "plugins");
    for (size_t i = 0; !client && i < val_len(paths); i++) {
        const pawl_app *plugin = plugins_get(app, val_str_or(val_at(paths, i), ""), NULL);
        client = plugin ? map_get(&plugin->clients, name) : NULL;
    }
    return client;
}

/* In the body */

static client_job *job_of(pawl_io *io, const char *function)
{
    if (io->effect->kind == EFFECT_MODEL)
        return io->effect->executor;
    frame_fail(val_fail(&io->effect->arena, "invalid", "%s belongs in a model client", function));
    return NULL;
}

bool pawl_model_stream(pawl_io *io, const char *text, size_t len)
{
    client_job *job = job_of(io, __func__);
    if (!job || pawl_stopping(io))
        return false;
    pthread_mutex_lock(&job->mutex);
    bool fits = len <= (size_t)LIMIT_VALUE_BYTES - job->streamed.len;
    bool added = fits && buf_add(&job->streamed, text, len);
    pthread_mutex_unlock(&job->mutex);
    if (added)
        job->has_news(job);
    else
        frame_fail(fits ? val_out_of_memory()
                        : val_fail(&io->effect->arena, "limit", "the answer is too large; end it sooner"));
    return added;
}

void pawl_model_usage(pawl_io *io, const pawl_usage *usage)
{
    client_job *job = job_of(io, __func__);
    if (!job || !usage)
        return;
    val failure = RESERVED_FAILURE(&io->effect->arena, usage);
    if (failure) {
        frame_fail(failure);
        return;
    }
    pthread_mutex_lock(&job->mutex);
    job->usage = (model_usage){usage->input, usage->cache_read, usage->cache_write, usage->output};
    job->counted = true;
    pthread_mutex_unlock(&job->mutex);
}

pawl_val pawl_model_error(pawl_io *io, pawl_model_fault fault, pawl_val failure)
{
    static const char *const REASONS[] = {"context", "quota", "key"};
    arena *a = &io->effect->arena;
    if (!job_of(io, __func__))
        return failure;
    if ((unsigned)fault >= COUNT_OF(REASONS) || !val_failed(failure))
        return frame_fail(val_fail(a, "invalid", "pawl_model_error needs a pawl_model_fault and a failure"));
    io->effect->verdict = fault == PAWL_CONTEXT_FULL ? EFFECT_FINAL : EFFECT_NEEDS_PERSON;
    return val_fail_with(a, failure, val_object(a, "reason", val_str(a, REASONS[fault]), NULL));
}

/* Around it */

static val failure_of(effect *e, const char *cause)
{
    return val_fail(&e->arena, "model", "the model client \"%s\": %s",
                    val_slice(val_get(val_get(e->input, "model"), "client")).data, cause);
}

static val request_for(arena *a, val input)
{
    input = val_copy(a, input);
    input = val_with(a, input, "model", val_with(a, val_get(input, "model"), "fallback", NULL));
    return val_with(a, input, "messages", shape_messages(a, val_get(input, "messages")));
}

client_job *client_open(effect *e, void (*has_news)(client_job *job), void *data)
{
    if (!e->code) {
        e->result = failure_of(
            e, "this program has none of that name; is a --plugin or pawl_add_model_client missing?");
        e->verdict = EFFECT_NEEDS_PERSON;
        return NULL;
    }
    client_job *job = calloc(1, sizeof *job);
    if (!job) {
        e->result = val_out_of_memory();
        return NULL;
    }
    *job = (client_job){{EFFECT_MODEL, .attempt = e->attempt, .code = e->code, .executor = job},
                        has_news,
                        data,
                        PTHREAD_MUTEX_INITIALIZER};
    effect *body = &job->body;
    arena *a = &body->arena;
    body->run = arena_str(a, e->run);
    body->name = arena_str(a, e->name);
    body->key = arena_str(a, e->key);
    body->context = effect_context_copy(a, e->context);
    body->input = request_for(a, e->input);
    if (!a->failed && !val_failed(body->input))
        return job;
    e->result = a->failed ? val_out_of_memory() : val_copy(&e->arena, body->input);
    e->verdict = EFFECT_FINAL;
    client_free(job);
    return NULL;
}

void client_free(client_job *job)
{
    pthread_mutex_destroy(&job->mutex);
    buf_free(&job->streamed);
    arena_free(&job->body.arena);
    free(job);
}

/* A token may end inside a character. */
static slice without_open_character(slice text)
{
    for (size_t back = 1; back < 4 && back <= text.len; back++) {
        slice tail = slice_from(text, text.len - back);
        if ((tail.data[0] & 0xC0) != 0x80)
            return (tail.data[0] & 0x80) && utf8_character_len(tail) == 0
                       ? (slice){text.data, text.len - back}
                       : text;
    }
    return text;
}

val client_take(client_job *job, arena *a)
{
    pthread_mutex_lock(&job->mutex);
    slice news = without_open_character(slice_from(buf_slice(&job->streamed), job->taken));
    val text = val_text(a, news);
    job->taken += val_failed(text) ? 0 : news.len;
    pthread_mutex_unlock(&job->mutex);
    return text;
}

/* `message` is NULL if the attempt gave none. One that streamed nothing either is taken as turned down. */
static spend spent_on(client_job *job, const effect *e, val message)
{
    pthread_mutex_lock(&job->mutex);
    size_t bytes = message ? val_size(message) : job->streamed.len;
    model_usage usage = job->usage;
    if (!job->counted && bytes > 0)
        usage = (model_usage){.input = model_estimate_tokens(val_size(job->body.input)),
                              .output = model_estimate_tokens(bytes),
                              .estimated = true};
    pthread_mutex_unlock(&job->mutex);
    return model_spend(val_get(e->input, "model"), usage);
}

void client_stop(client_job *job, effect *e)
{
    atomic_store(&job->body.stopping, true);
    e->spent = spent_on(job, e, NULL);
    e->result = val_fail(&e->arena, "cancelled", "the request to the model was stopped");
    e->verdict = EFFECT_FINAL;
}

/* What the body returned */

static val check_string(const field_place *at, val v)
{
    return val_kind_of(v) == VAL_STR ? v : field_expected(at, "text", v);
}

static val check_call(const field_place *at, val v)
{
    static const field FIELDS[] = {
        {"name", check_string, "the tool's name"}, {"arguments", field_any}, {"id", check_string}, {0}};
    return field_object(at, v, FIELDS);
}

static val check_calls(const field_place *at, val v)
{
    if (val_len(v) > LIMIT_MODEL_PARTS)
        return field_fail(at, "there are too many; the most is %d", LIMIT_MODEL_PARTS);
    return val_kind_of(v) == VAL_LIST && val_len(v) == 0 ? v : field_list(at, v, check_call);
}

static val check_finish(const field_place *at, val v)
{
    static const char *const WORDS[] = {"stop", "tools", "length", "refusal", NULL};
    return field_word(at, v, WORDS);
}

static val check_reply(arena *a, val returned)
{
    static const field FIELDS[] = {{"content", check_string},
                                   {"calls", check_calls},
                                   {"extra", field_any},
                                   {"finish", check_finish},
                                   {0}};
    if (val_is_null(returned) || val_kind_of(returned) == VAL_STR)
        returned = val_object(a, "content", returned, NULL);
    return field_object(&(field_place){a}, returned, FIELDS);
}

static val calls_of(arena *a, val messages, val wanted)
{
    val calls = NULL;
    val each = NULL;
    for (size_t i = 0; (each = val_at(wanted, i)) && !val_failed(calls); i++) {
        val arguments = val_get(each, "arguments");
        if (arguments && val_kind_of(arguments) != VAL_STR)
            arguments = json_text(a, arguments);
        calls = val_failed(arguments)
                    ? arguments
                    : model_add_call(a, messages, calls, val_slice(val_get(each, "id")),
                                     val_slice(val_get(each, "name")), val_slice(arguments));
    }
    return calls;
}

/* Observers must come to hear the very text that is recorded, so whatever it has beyond the stream is added.
 */
static val complete_stream(client_job *job, arena *a, val given)
{
    slice heard = buf_slice(&job->streamed);
    val content = given ? given : val_text(a, heard);
    slice text = val_slice(content);
    if (given && (text.len < heard.len || !slice_equal(heard, (slice){text.data, heard.len})))
        return val_fail(a, "invalid", "its text does not begin with what was streamed; return null for that");
    val rest = val_text(a, slice_from(given ? text : heard, job->taken));
    buf_truncate(&job->streamed, job->taken);
    return buf_add(&job->streamed, val_slice(rest).data, val_slice(rest).len) ? content : val_out_of_memory();
}

static val reply_of(client_job *job, effect *e)
{
    arena *a = &e->arena;
    val given = check_reply(a, val_copy(a, job->body.result));
    if (val_failed(given))
        return given;
    val finish = val_get(given, "finish");
    val content = complete_stream(job, a, val_get(given, "content"));
    val calls = val_is_str(finish, "refusal")
                    ? NULL
                    : calls_of(a, val_get(e->input, "messages"), val_get(given, "calls"));
    if (val_failed(content) || val_failed(calls))
        return val_failed(content) ? content : calls;
    if (calls || !finish || val_is_str(finish, "tools"))
        finish = val_str(a, calls ? "tools" : "stop");
    val message = val_object(a, "role", val_str(a, "assistant"), "content", content, "calls", calls, "extra",
                             val_get(given, "extra"), NULL);
    return val_object(a, "message", message, "finish", finish, NULL);
}

void client_conclude(client_job *job, effect *e)
{
    arena *a = &e->arena;
    const effect *body = &job->body;
    a->failed |= body->arena.failed || val_failed_as(body->result, "memory");
    if (val_failed(body->result)) {
        val reason = val_copy(a, val_get(val_failure_data(body->result), "reason"));
        e->result = failure_of(e, val_failure_message(body->result));
        e->result = reason ? val_fail_with(a, e->result, val_object(a, "reason", reason, NULL)) : e->result;
        e->verdict = body->verdict;
        e->retry_after_ms = body->retry_after_ms;
    } else if (val_failed(e->result = reply_of(job, e))) {
        a->failed |= val_failed_as(e->result, "memory");
        e->result =
            failure_of(e, val_str_or(val_strf(a, "its reply: %s", val_failure_message(e->result)), ""));
        e->verdict = EFFECT_FINAL;
    }
    e->spent = spent_on(job, e, val_get(e->result, "message"));
    spend_add(&e->spent, body->spent);
}
