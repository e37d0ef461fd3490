#include "workers/model/wire/reply.h"

#include "engine/value/json.h"
#include "journal/base/limits.h"

#include <string.h>

size_t reply_part_count(const reply *r)
{
    return BUF_COUNT(&r->parts, reply_part);
}

reply_part *reply_part_at(const reply *r, size_t position)
{
    return BUF_ITEMS(&r->parts, reply_part) + position;
}

reply_part *reply_add_part(reply *r, part_kind kind, int64_t index)
{
    if (reply_part_count(r) >= LIMIT_MODEL_PARTS) {
        reply_reject(r, "the answer has too many tool calls or blocks");
        return NULL;
    }
    reply_part *part = buf_extend(&r->parts, sizeof *part);
    if (part)
        *part = (reply_part){.kind = kind, .index = index, .start = r->text.text.len};
    else
        r->error = val_out_of_memory();
    return part;
}

reply_part *reply_last_part(const reply *r, part_kind kind)
{
    for (size_t i = reply_part_count(r); i > r->first_part; i--)
        if (reply_part_at(r, i - 1)->kind == kind)
            return reply_part_at(r, i - 1);
    return NULL;
}

void reply_add(reply *r, pieces *to, val piece)
{
    size_t before = to->text.len;
    if (val_kind_of(piece) == VAL_STR)
        pieces_add(to, val_slice(piece));
    else if (!val_is_null(piece) && !json_write(&to->text, piece, JSON_COMPACT))
        to->text.failed = true;
    r->output_bytes += to->text.len - before;
    if (to->text.failed)
        r->error = val_out_of_memory();
}

void reply_reject(reply *r, const char *why)
{
    if (!r->error)
        r->error = val_str(r->arena, why);
}

model_usage reply_usage(const reply *r, size_t request_bytes)
{
    model_usage usage = r->usage;
    /* Servers that do not count often report zeros. */
    if (usage.input <= 0 && usage.cache_read <= 0 && usage.cache_write <= 0) {
        usage.input = model_estimate_tokens(request_bytes);
        usage.estimated = true;
    }
    int64_t output = model_estimate_tokens(r->output_bytes);
    if (!r->output_counted || (usage.output <= 0 && output > 0)) {
        usage.output = output > usage.output ? output : usage.output;
        usage.estimated = true;
    }
    return usage;
}

void reply_next_request(reply *r)
{
    r->finish = REPLY_OPEN;
    r->first_part = reply_part_count(r);
    r->output_bytes = 0;
    r->usage = (model_usage){0};
    r->begun = r->ended = r->output_counted = false;
}

bool reply_call_is_whole(const reply *r, const reply_part *call)
{
    slice text = buf_slice(&call->text.text);
    while (text.len > 0 && strchr(" \t\r\n", text.data[text.len - 1]))
        text.len--;
    if (text.len == 0 || text.data[text.len - 1] != '}')
        return false;
    arena scratch = {0};
    val parsed = json_parse(&scratch, text);
    bool whole = !val_failed(parsed);
    r->arena->failed |= val_failed_as(parsed, "memory");
    arena_free(&scratch);
    return whole;
}

bool reply_looks_cut(const reply *r)
{
    if (r->finish != REPLY_OPEN)
        return false;
    /* Some servers never give a reason to finish. But a proxy may add the last event to a stream that was cut
     * behind it, so that event alone does not vouch for a call. */
    const reply_part *call = reply_last_part(r, PART_CALL);
    return !r->ended || (call ? !reply_call_is_whole(r, call) : r->text.text.len == 0);
}

static val calls_of(reply *r)
{
    val calls = NULL;
    for (size_t i = 0; i < reply_part_count(r) && !val_failed(calls); i++) {
        reply_part *part = reply_part_at(r, i);
        if (part->kind != PART_CALL)
            continue;
        slice arguments = pieces_end(&part->text);
        /* Arguments that the token limit cut off before their first byte must not pass for none. */
        if (arguments.len == 0 && r->finish == REPLY_LENGTH && part == reply_last_part(r, PART_CALL))
            arguments = slice_of("{");
        calls = part->text.text.failed
                    ? val_out_of_memory()
                    : model_add_call(r->arena, val_get(r->input, "messages"), calls, val_slice(part->id),
                                     val_slice(part->name), arguments);
    }
    return calls;
}

val reply_message(reply *r, val extra)
{
    arena *a = r->arena;
    return val_object(a, "role", val_str(a, "assistant"), "content", pieces_value(a, &r->text), "calls",
                      r->refused ? NULL : calls_of(r), "extra", r->refused ? NULL : extra, NULL);
}

void reply_free(reply *r)
{
    for (size_t i = 0; i < reply_part_count(r); i++)
        buf_free(&reply_part_at(r, i)->text.text);
    buf_free(&r->parts);
    buf_free(&r->text.text);
    buf_free(&r->reasoning.text);
}
