/* The Messages API. An answer is a list of blocks, and some of them (thinking, a server's own tools) must
 * come back unchanged and in order. The message's "extra" keeps that list, with mere markers for text and
 * calls: those are in the message already, where a check may have changed them. */
#include "engine/value/json.h"
#include "workers/model/wire/output_schema.h"
#include "workers/model/wire/wire.h"

#include <string.h>

static bool is_type(val v, const char *type)
{
    return val_is_str(val_get(v, "type"), type);
}

/* The request */

/* Leaves out text that is only white space, which the API refuses. `like` may have citations. */
static val add_text(arena *a, val blocks, slice text, val like)
{
    val copy = val_text(a, text);
    if (!val_failed(copy) && strspn(val_slice(copy).data, " \t\r\n\f\v") == val_len(copy))
        return blocks;
    return val_append(a, blocks,
                      val_object(a, "type", val_str(a, "text"), "text", copy, "citations",
                                 val_get(like, "citations"), NULL));
}

/* Another provider's ids may have characters that this one refuses. */
static val id_to_send(arena *a, val id)
{
    static const char ALLOWED[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-";
    slice text = val_slice(id);
    if (strspn(text.data, ALLOWED) == text.len)
        return id;
    buf safe = {0};
    for (size_t i = 0; i < text.len; i++)
        buf_printf(&safe, text.data[i] && strchr(ALLOWED, text.data[i]) ? "%c" : "-%02x",
                   (unsigned char)text.data[i]);
    id = safe.failed ? val_out_of_memory() : val_strn(a, buf_slice(&safe));
    buf_free(&safe);
    return id;
}

static val add_call(arena *a, val blocks, val call)
{
    val arguments = val_get(call, "arguments");
    return val_append(a, blocks,
                      val_object(a, "type", val_str(a, "tool_use"), "id", id_to_send(a, val_get(call, "id")),
                                 "name", val_get(call, "name"), "input",
                                 arguments ? arguments : val_object(a, NULL, NULL), NULL));
}

static val add_assistant(arena *a, val blocks, val message)
{
    val kept = val_get(val_get(message, "extra"), "anthropic"), calls = val_get(message, "calls"),
        block = NULL;
    slice text = val_slice(val_get(message, "content"));
    size_t marked = 0, next_call = 0;
    for (size_t i = 0; (block = val_at(kept, i)); i++)
        marked += is_type(block, "text") ? (size_t)val_int_or(val_get(block, "bytes"), 0) : 0;
    bool unchanged = marked == text.len;
    for (size_t i = 0; (block = val_at(kept, i)); i++) {
        if (is_type(block, "text")) {
            size_t len = (size_t)val_int_or(val_get(block, "bytes"), 0);
            len = unchanged && len < text.len ? len : text.len;
            blocks = add_text(a, blocks, (slice){text.data, len}, unchanged ? block : NULL);
            text = (slice){text.data + len, text.len - len};
        } else if (!is_type(block, "tool_use")) {
            blocks = val_append(a, blocks, block);
        } else if (next_call < val_len(calls)) {
            blocks = add_call(a, blocks, val_at(calls, next_call++));
        }
    }
    blocks = add_text(a, blocks, text, NULL);
    while (next_call < val_len(calls))
        blocks = add_call(a, blocks, val_at(calls, next_call++));
    return blocks;
}

static val add_user(arena *a, val blocks, val message)
{
    val content = val_get(message, "content");
    if (!val_is_str(val_get(message, "role"), "tool")) {
        val longer = add_text(a, blocks, val_slice(content), NULL);
        return longer ? longer : add_text(a, NULL, slice_of("(empty)"), NULL);
    }
    bool error = val_is_true(val_get(message, "error"));
    if (val_len(content) == 0)
        content = error ? val_str(a, "The tool failed.") : NULL;
    return val_append(a, blocks,
                      val_object(a, "type", val_str(a, "tool_result"), "tool_use_id",
                                 id_to_send(a, val_get(message, "call")), "content", content, "is_error",
                                 error ? val_bool(true) : NULL, NULL));
}

static val add_turn(arena *a, val turns, bool assistant, val blocks)
{
    if (!blocks)
        return turns;
    return val_append(
        a, turns,
        val_object(a, "role", val_str(a, assistant ? "assistant" : "user"), "content", blocks, NULL));
}

/* One turn for each run of messages from one side, so that all the results of a turn's calls share the next.
 */
static val turns_to_send(arena *a, val messages, val *system)
{
    val turns = val_list(a, NULL, 0), blocks = NULL, message = NULL;
    bool assistant = false;
    for (size_t i = 0; (message = val_at(messages, i)); i++) {
        val role = val_get(message, "role");
        if (val_is_str(role, "system")) {
            *system = add_text(a, *system, val_slice(val_get(message, "content")), NULL);
        } else if (!val_is_str(role, "assistant")) {
            if (assistant)
                turns = add_turn(a, turns, true, blocks);
            blocks = add_user(a, assistant ? NULL : blocks, message);
            assistant = false;
        } else {
            val own = add_assistant(a, assistant ? blocks : NULL, message);
            if (!own)
                continue;
            if (!assistant)
                turns = add_turn(a, turns, false, blocks);
            blocks = own;
            assistant = true;
        }
    }
    return add_turn(a, turns, assistant, blocks);
}

static val request(arena *a, val input)
{
    val settings = val_get(input, "model"), schema = val_get(input, "schema");
    val system = NULL, tools = NULL, tool = NULL, output = NULL;
    val turns = turns_to_send(a, val_get(input, "messages"), &system);
    for (size_t i = 0; (tool = val_at(val_get(input, "tools"), i)); i++)
        tools = val_append(a, tools,
                           val_object(a, "name", val_get(tool, "name"), "description", wire_description(tool),
                                      "input_schema", wire_parameters(a, tool), NULL));
    val enforced = schema ? output_schema_for_anthropic(a, schema) : NULL;
    if (enforced) {
        val format = val_object(a, "type", val_str(a, "json_schema"), "schema", enforced, NULL);
        output = val_object(a, "format", format, NULL);
    } else if (schema) {
        system = add_text(a, system, val_slice(wire_schema_plea(a, schema)), NULL);
    }
    val body =
        val_object(a, "model", val_get(settings, "name"), "max_tokens", val_get(settings, "max_tokens"),
                   "system", system, "messages", turns, "tools", tools, "output_config", output,
                   "temperature", val_get(settings, "temperature"), "stream", val_bool(true), NULL);
    return wire_merge(a, body, val_get(settings, "body"));
}

/* The reply */

static void start_block(reply *r, int64_t index, val block)
{
    part_kind kind = is_type(block, "text") ? PART_TEXT : is_type(block, "tool_use") ? PART_CALL : PART_OTHER;
    reply_part *part = reply_add_part(r, kind, index);
    if (!part)
        return;
    part->kept = val_copy(r->arena, block);
    if (kind == PART_TEXT) {
        reply_add(r, &r->text, val_get(block, "text"));
    } else if (kind == PART_CALL) {
        part->id = val_get(part->kept, "id");
        part->name = val_get(part->kept, "name");
        if (val_len(val_get(block, "input")) > 0)
            reply_add(r, &part->text, val_get(block, "input"));
    } else {
        reply_add(r, &part->text, val_get(block, "thinking"));
    }
}

static void read_delta(reply *r, int64_t index, val delta)
{
    arena *a = r->arena;
    reply_part *part = NULL;
    for (size_t i = reply_part_count(r); i > r->first_part && !part; i--)
        if (index < 0 || reply_part_at(r, i - 1)->index == index)
            part = reply_part_at(r, i - 1);
    if (!part) {
        reply_reject(r, "the stream adds to a block that it never began");
    } else if (is_type(delta, "text_delta")) {
        reply_add(r, &r->text, val_get(delta, "text"));
    } else if (is_type(delta, "thinking_delta")) {
        reply_add(r, &part->text, val_get(delta, "thinking"));
    } else if (is_type(delta, "input_json_delta")) {
        reply_add(r, &part->text, val_get(delta, "partial_json"));
    } else if (is_type(delta, "signature_delta")) {
        part->kept = val_with(a, part->kept, "signature", val_copy(a, val_get(delta, "signature")));
    } else if (is_type(delta, "citations_delta")) {
        val citations = val_get(part->kept, "citations");
        citations =
            val_append(a, val_is_null(citations) ? NULL : citations, val_copy(a, val_get(delta, "citation")));
        part->kept = val_with(a, part->kept, "citations", citations);
    }
}

/* The counts are running totals, and one that is left out stands. */
static void read_usage(reply *r, val usage)
{
    r->usage = (model_usage){wire_count(usage, "input_tokens", r->usage.input),
                             wire_count(usage, "cache_read_input_tokens", r->usage.cache_read),
                             wire_count(usage, "cache_creation_input_tokens", r->usage.cache_write),
                             wire_count(usage, "output_tokens", r->usage.output)};
}

static void read_ending(reply *r, val ending, val usage)
{
    val reason = val_get(ending, "stop_reason");
    read_usage(r, usage);
    r->output_counted |= !val_is_null(val_get(usage, "output_tokens"));
    if (val_is_str(reason, "max_tokens") || val_is_str(reason, "model_context_window_exceeded"))
        r->finish = REPLY_LENGTH;
    else if (val_is_str(reason, "pause_turn"))
        r->finish = REPLY_PAUSED;
    else if (!val_is_null(reason))
        r->finish = REPLY_STOP;
    if (val_is_str(reason, "schema_enforcement_failed"))
        reply_reject(r, "the model's output did not fit its schema");
    r->refused |= val_is_str(reason, "refusal");
    if (r->refused && r->text.text.len == 0)
        reply_add(r, &r->text, val_get(val_get(ending, "stop_details"), "explanation"));
}

static void read_json(reply *r, val json)
{
    int64_t index = val_int_or(val_get(json, "index"), -1);
    if (is_type(json, "message_start")) {
        if (r->begun)
            reply_reject(r, "the stream began a second message");
        r->begun = true;
        read_usage(r, val_get(val_get(json, "message"), "usage"));
    } else if (is_type(json, "content_block_start")) {
        start_block(r, index, val_get(json, "content_block"));
    } else if (is_type(json, "content_block_delta")) {
        read_delta(r, index, val_get(json, "delta"));
    } else if (is_type(json, "message_delta")) {
        read_ending(r, val_get(json, "delta"), val_get(json, "usage"));
    } else if (is_type(json, "message_stop")) {
        r->ended = true;
    } else if (is_type(json, "message")) {
        val block = NULL;
        for (size_t i = 0; (block = val_at(val_get(json, "content"), i)); i++)
            start_block(r, -1, block);
        read_ending(r, json, val_get(json, "usage"));
        r->begun = r->ended = true;
    }
}

/* NULL for a block that the token limit cut short, which could not be sent back. */
static val block_to_keep(reply *r, size_t position)
{
    arena *a = r->arena;
    reply_part *part = reply_part_at(r, position);
    if (part->kind == PART_CALL)
        return val_object(a, "type", val_str(a, "tool_use"), NULL);
    if (part->kind == PART_TEXT) {
        size_t end = position + 1 < reply_part_count(r) ? part[1].start : pieces_end(&r->text).len;
        val citations = val_get(part->kept, "citations");
        return val_object(a, "type", val_str(a, "text"), "bytes", val_int(a, (int64_t)(end - part->start)),
                          "citations", val_len(citations) > 0 ? citations : NULL, NULL);
    }
    if (is_type(part->kept, "thinking")) {
        bool cut = r->finish == REPLY_LENGTH && val_len(val_get(part->kept, "signature")) == 0;
        return cut ? NULL : val_with(a, part->kept, "thinking", pieces_value(a, &part->text));
    }
    if (part->text.text.len == 0)
        return part->kept;
    val input = json_parse(a, pieces_end(&part->text));
    return val_failed_as(input, "json") ? NULL : val_with(a, part->kept, "input", input);
}

static val extra(reply *r)
{
    val blocks = NULL;
    bool needed = false;
    for (size_t i = 0; i < reply_part_count(r); i++) {
        val block = block_to_keep(r, i);
        if (!block)
            continue;
        blocks = val_append(r->arena, blocks, block);
        needed |= reply_part_at(r, i)->kind == PART_OTHER || val_get(block, "citations");
    }
    return needed ? val_object(r->arena, "anthropic", blocks, NULL) : NULL;
}

const wire WIRE_ANTHROPIC = {"/messages", request, read_json, NULL, extra};
