/* Chat completions. The servers that speak it differ most in how they stream tool calls, so a fragment is
 * placed by all that it says about itself, and by what has come so far. */
#include "engine/value/json.h"
#include "workers/model/wire/output_schema.h"
#include "workers/model/wire/wire.h"

#include <string.h>
#include <strings.h>

/* The request */

static val call_to_send(arena *a, val call, val kept)
{
    /* Servers parse the calls in a conversation, and would refuse it for ever over one broken call. */
    val arguments = val_get(call, "arguments");
    val function = val_object(a, "name", val_get(call, "name"), "arguments",
                              arguments ? json_text(a, arguments) : val_str(a, "{}"), NULL);
    return val_object(a, "id", val_get(call, "id"), "type", val_str(a, "function"), "function", function,
                      "extra_content", val_is_null(kept) ? NULL : kept, NULL);
}

static val message_to_send(arena *a, val message)
{
    val role = val_get(message, "role"), content = val_get(message, "content");
    if (!content)
        content = val_str(a, "");
    if (val_is_str(role, "tool")) {
        /* The format has no flag for it. */
        if (val_is_true(val_get(message, "error")) && strncasecmp(val_slice(content).data, "error", 5) != 0)
            content = val_strf(a, "Error: %s", val_slice(content).data);
        return val_object(a, "role", role, "tool_call_id", val_get(message, "call"), "content", content,
                          NULL);
    }
    val extra = val_get(val_get(message, "extra"), "openai"), calls = val_get(message, "calls"), sent = NULL;
    for (size_t i = 0; i < val_len(calls); i++)
        sent = val_append(a, sent, call_to_send(a, val_at(calls, i), val_at(val_get(extra, "calls"), i)));
    return val_object(a, "role", role, "content", sent && val_len(content) == 0 ? val_null() : content,
                      "tool_calls", sent, "reasoning_content", val_get(extra, "reasoning_content"),
                      "reasoning_details", val_get(extra, "reasoning_details"), NULL);
}

static val tool_to_send(arena *a, val tool)
{
    val function = val_object(a, "name", val_get(tool, "name"), "description", wire_description(tool),
                              "parameters", output_schema_with_items(a, wire_parameters(a, tool)), NULL);
    return val_object(a, "type", val_str(a, "function"), "function", function, NULL);
}

static val response_format(arena *a, val schema)
{
    val strict = output_schema_for_openai(a, schema);
    val format = val_object(a, "name", val_str(a, "answer"), "schema", strict ? strict : schema, "strict",
                            val_bool(strict != NULL), NULL);
    return val_object(a, "type", val_str(a, "json_schema"), "json_schema", format, NULL);
}

static val request(arena *a, val input)
{
    val settings = val_get(input, "model"), schema = val_get(input, "schema"),
        more = val_get(settings, "body");
    val messages = val_list(a, NULL, 0), tools = NULL, each = NULL;
    for (size_t i = 0; (each = val_at(val_get(input, "messages"), i)); i++)
        messages = val_append(a, messages, message_to_send(a, each));
    for (size_t i = 0; (each = val_at(val_get(input, "tools"), i)); i++)
        tools = val_append(a, tools, tool_to_send(a, each));
    bool streams = !val_get(more, "stream") || val_is_true(val_get(more, "stream"));
    val body = val_object(a, "model", val_get(settings, "name"), "messages", messages, "tools", tools,
                          "response_format", schema ? response_format(a, schema) : NULL, "temperature",
                          val_get(settings, "temperature"),
                          val_str_or(val_get(settings, "max_tokens_field"), "max_tokens"),
                          val_get(settings, "max_tokens"), "stream", val_bool(true), "stream_options",
                          streams ? val_object(a, "include_usage", val_bool(true), NULL) : NULL, NULL);
    return wire_merge(a, body, more);
}

/* Tool calls in the reply */

typedef struct {
    int64_t index;
    val id, name; /* NULL if absent or empty */
    val arguments;
} fragment;

static val text_or_none(val v)
{
    return val_kind_of(v) == VAL_STR && val_len(v) > 0 ? v : NULL;
}

static bool opens_object(val arguments)
{
    const char *text = val_slice(arguments).data;
    return val_kind_of(arguments) == VAL_OBJECT || text[strspn(text, " \t\r\n")] == '{';
}

/* Whether `more` is the rest of a name that came in pieces, judging by the tools on offer. */
static bool extends_name(const reply *r, const reply_part *call, val more)
{
    slice start = val_slice(call->name), rest = val_slice(more);
    bool extends = false;
    val tool = NULL;
    for (size_t i = 0; (tool = val_at(val_get(r->input, "tools"), i)); i++) {
        slice name = val_slice(val_get(tool, "name"));
        if (slice_equal(name, start))
            return false;
        extends |= name.len >= start.len + rest.len && memcmp(name.data, start.data, start.len) == 0 &&
                   memcmp(name.data + start.len, rest.data, rest.len) == 0;
    }
    return extends && call->text.text.len == 0;
}

static reply_part *latest_call(const reply *r, int64_t index, val id)
{
    for (size_t i = reply_part_count(r); i > 0; i--) {
        reply_part *part = reply_part_at(r, i - 1);
        if (part->kind == PART_CALL && (index < 0 || part->index == index) &&
            (!id || val_equal(part->id, id)))
            return part;
    }
    return NULL;
}

/* The call that a fragment continues, or NULL if it starts one. */
static reply_part *continued_call(const reply *r, const fragment *f)
{
    reply_part *call = latest_call(r, f->index, f->id);
    if (!call && f->id && !f->name)
        call = latest_call(r, -1, f->id);
    if (!call && f->id) {
        /* A new id starts a call, except from servers that send the id late or a new one each time. */
        call = latest_call(r, f->index, NULL);
        bool continues =
            call && (!call->id || (!f->name && val_len(f->arguments) > 0 && !reply_call_is_whole(r, call)));
        if (!continues)
            return NULL;
    }
    if (!call && !f->name && !opens_object(f->arguments))
        call = latest_call(r, -1, NULL); /* the index counts fragments */
    if (call && f->name && call->name && !val_equal(f->name, call->name) && !extends_name(r, call, f->name))
        return NULL;
    return call;
}

/* A second object has begun where a whole one is already. Returns the call that it belongs to, if any. */
static reply_part *start_over(reply *r, reply_part *call, const fragment *f)
{
    slice before = buf_slice(&call->text.text);
    if (f->id && slice_equal(before, val_slice(f->arguments)))
        return NULL; /* a summary of what was streamed */
    if (!f->name && slice_equal(before, slice_of("{}"))) {
        buf_truncate(&call->text.text, 0); /* a placeholder */
        return call;
    }
    val name = call->name;
    call = reply_add_part(r, PART_CALL, f->index);
    if (call)
        call->name = name;
    return call;
}

static void read_call(reply *r, val json, bool whole)
{
    val function = val_get(json, "function"), kept = val_get(json, "extra_content");
    fragment f = {val_int_or(val_get(json, "index"), -1), text_or_none(val_get(json, "id")),
                  text_or_none(val_get(function, "name")), val_get(function, "arguments")};
    reply_part *call = whole ? NULL : continued_call(r, &f);
    if (!call && (f.id || f.name || val_len(f.arguments) > 0))
        call = reply_add_part(r, PART_CALL, f.index);
    else if (call && opens_object(f.arguments) && reply_call_is_whole(r, call))
        call = start_over(r, call, &f);
    if (!call)
        return;
    if (!call->id)
        call->id = val_copy(r->arena, f.id);
    if (f.name && !val_equal(f.name, call->name))
        call->name = val_strf(r->arena, "%s%s", val_slice(call->name).data, val_slice(f.name).data);
    if (!val_is_null(kept))
        call->kept = val_copy(r->arena, kept);
    reply_add(r, &call->text, f.arguments);
}

/* The rest of the reply */

static const char *detail_text_key(val detail)
{
    return val_get(detail, "summary") ? "summary" : "text";
}

/* Routers pass on a model's signed reasoning in pieces, and want each entry back whole. */
static void read_reasoning_detail(reply *r, val detail)
{
    reply_part *part = reply_last_part(r, PART_OTHER);
    int64_t index = val_int_or(val_get(detail, "index"), -1);
    if (!part || part->index != index || val_get(detail, "data") ||
        !val_equal(val_get(part->kept, "type"), val_get(detail, "type")))
        part = reply_add_part(r, PART_OTHER, index);
    for (size_t i = 0; part && val_key_at(detail, i).data; i++) {
        const char *key = val_key_at(detail, i).data;
        val member = val_at(detail, i), known = val_get(part->kept, key);
        bool is_text = strcmp(key, detail_text_key(detail)) == 0;
        if (is_text)
            reply_add(r, &part->text, member);
        if (!known || (!is_text && text_or_none(member) && !val_equal(known, member)))
            part->kept = val_with(r->arena, part->kept, key, val_copy(r->arena, member));
    }
}

static void read_message(reply *r, val message, bool whole)
{
    val content = val_get(message, "content"), each = NULL;
    if (val_kind_of(content) != VAL_LIST)
        reply_add(r, &r->text, content);
    else
        for (size_t i = 0; (each = val_at(content, i)); i++)
            if (val_is_str(val_get(each, "type"), "text"))
                reply_add(r, &r->text, val_get(each, "text"));
    if (text_or_none(val_get(message, "refusal"))) {
        reply_add(r, &r->text, val_get(message, "refusal"));
        r->refused = true;
    }
    reply_add(r, &r->reasoning, val_get(message, "reasoning_content"));
    if (!val_get(message, "reasoning_content") && !val_get(message, "reasoning_details"))
        r->output_bytes += val_slice(val_get(message, "reasoning")).len;
    for (size_t i = 0; (each = val_at(val_get(message, "reasoning_details"), i)); i++)
        read_reasoning_detail(r, each);
    for (size_t i = 0; (each = val_at(val_get(message, "tool_calls"), i)); i++)
        read_call(r, each, whole);
}

static void read_finish(reply *r, val reason)
{
    if (val_is_str(reason, "error") || val_is_str(reason, "abort") ||
        val_is_str(reason, "insufficient_system_resource"))
        reply_reject(r, "the server gave up in the middle of the answer");
    r->refused |= val_is_str(reason, "content_filter");
    if (text_or_none(reason))
        r->finish =
            val_is_str(reason, "length") || val_is_str(reason, "model_length") ? REPLY_LENGTH : REPLY_STOP;
}

static void read_usage(reply *r, val usage)
{
    val details = val_get(usage, "prompt_tokens_details");
    int64_t input = wire_count(usage, "prompt_tokens", 0);
    int64_t read = wire_count(details, "cached_tokens", wire_count(usage, "prompt_cache_hit_tokens", 0));
    int64_t written = wire_count(details, "cache_write_tokens", 0);
    read = read < input ? read : input;
    written = written < input - read ? written : input - read;
    r->usage =
        (model_usage){input - read - written, read, written, wire_count(usage, "completion_tokens", 0)};
    /* Some servers keep a running count, which says nothing of what a cut stream went on to cost. */
    r->output_counted = r->finish != REPLY_OPEN;
}

static void read_json(reply *r, val json)
{
    val choices = val_get(json, "choices"), choice = NULL;
    r->begun |= choices != NULL;
    for (size_t i = 0; (choice = val_at(choices, i)); i++) {
        if (val_int_or(val_get(choice, "index"), 0) != 0 && val_len(choices) > 1)
            continue;
        val delta = val_get(choice, "delta"), message = val_get(choice, "message");
        bool whole = val_is_null(delta) && !val_is_null(message);
        /* After deltas, a whole message only repeats them. */
        if (!whole || r->output_bytes == 0)
            read_message(r, whole ? message : delta, whole);
        read_finish(r, val_get(choice, "finish_reason"));
        if (whole && r->finish == REPLY_OPEN)
            r->finish = REPLY_STOP;
    }
    if (val_kind_of(val_get(json, "usage")) == VAL_OBJECT)
        read_usage(r, val_get(json, "usage"));
}

/* Reasoning is wanted back only with the calls that it led to; beside a plain answer, some servers refuse it.
 */
static val extra(reply *r)
{
    arena *a = r->arena;
    val calls = NULL, details = NULL;
    bool signed_calls = false;
    for (size_t i = 0; i < reply_part_count(r); i++) {
        reply_part *part = reply_part_at(r, i);
        const char *key = detail_text_key(part->kept);
        if (part->kind == PART_CALL) {
            calls = val_append(a, calls, part->kept);
            signed_calls |= part->kept != NULL;
        } else if (part->kept) {
            val text = val_get(part->kept, key) ? pieces_value(a, &part->text) : NULL;
            details = val_append(a, details, val_with(a, part->kept, key, text));
        }
    }
    val kept =
        val_object(a, "reasoning_content", r->reasoning.text.len ? pieces_value(a, &r->reasoning) : NULL,
                   "reasoning_details", details, "calls", signed_calls ? calls : NULL, NULL);
    return calls && (val_len(kept) > 0 || val_failed(kept)) ? val_object(a, "openai", kept, NULL) : NULL;
}

const wire WIRE_OPENAI = {"/chat/completions", request, read_json, "[DONE]", extra};
