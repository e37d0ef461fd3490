#include "workers/model/wire/decoder.h"

#include "engine/value/json.h"
#include "journal/base/limits.h"

#include <string.h>

enum { KEPT_BYTES = 64 * 1024 };

/* By the body and not its Content-Type, which servers that ignore "stream" often get wrong. */
static bool is_document(const decoder *d)
{
    return d->first == '{' || d->first == '[';
}

static val error_in(val json)
{
    if (val_kind_of(json) == VAL_LIST)
        json = val_at(json, 0);
    val error = val_get(json, "error");
    if (val_len(error) == 0)
        error = val_get(val_at(val_get(json, "choices"), 0), "error");
    if (val_len(error) > 0)
        return error;
    return val_is_str(val_get(json, "object"), "error") || val_is_str(val_get(json, "type"), "error") ? json
                                                                                                      : NULL;
}

static void read_json(decoder *d, slice text, bool is_error)
{
    reply *r = d->reply;
    arena scratch = {0};
    /* A model that writes bytes which are not UTF-8 would only write them again. */
    val repaired = val_text(&scratch, text);
    val json = val_failed(repaired) ? repaired : json_parse(&scratch, val_slice(repaired)),
        error = error_in(json);
    if (is_error && !error)
        error = val_failed(json) ? repaired : json;
    if (error)
        r->error = val_copy(r->arena, error);
    else if (val_failed_as(json, "json"))
        r->error = val_strf(r->arena, "the reply is not valid JSON (%s)", val_failure_message(json));
    else if (val_failed(json))
        r->error = val_copy(r->arena, json);
    else
        d->wire->read(r, json);
    arena_free(&scratch);
}

static void read_event(decoder *d, const sse_event *event)
{
    const char *last = d->wire->last_event;
    bool is_error = slice_equal(event->name, slice_of("error"));
    bool blank = strspn(event->data.data, " \t\n") == event->data.len;
    if (last && strncmp(event->data.data, last, strlen(last)) == 0)
        d->reply->ended = true;
    else if (is_error || (!blank && !slice_equal(event->name, slice_of("ping"))))
        read_json(d, event->data, is_error);
}

static bool is_open(const reply *r)
{
    return !r->ended && !r->error;
}

void decoder_add(decoder *d, slice bytes)
{
    for (size_t i = 0; i < bytes.len && !d->first; i++)
        if (!strchr(" \t\r\n", bytes.data[i]))
            d->first = bytes.data[i];
    d->total_bytes += bytes.len;
    if (d->total_bytes > (size_t)(is_document(d) ? LIMIT_VALUE_BYTES : LIMIT_MODEL_REPLY_BYTES)) {
        d->reply->error = val_fail(d->reply->arena, "limit", "the reply is too large; set max_tokens");
        return;
    }
    if (is_document(d) || d->body.len < KEPT_BYTES)
        buf_add(&d->body, bytes.data, bytes.len);
    sse_event event;
    while (!is_document(d) && is_open(d->reply) && sse_next(&d->events, &bytes, &event))
        read_event(d, &event);
    if (d->body.failed || sse_failed(&d->events))
        d->reply->error = val_out_of_memory();
}

void decoder_end(decoder *d)
{
    sse_event event;
    if (is_open(d->reply) && is_document(d))
        read_json(d, buf_slice(&d->body), false);
    else if (is_open(d->reply) && sse_last(&d->events, &event))
        read_event(d, &event);
}

void decoder_reset(decoder *d)
{
    sse_free(&d->events);
    buf_free(&d->body);
    *d = (decoder){.wire = d->wire, .reply = d->reply};
}
