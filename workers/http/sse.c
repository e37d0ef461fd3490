#include "workers/http/sse.h"

#include "engine/value/utf8.h"

#include <stdlib.h>
#include <string.h>

static void skip(slice *s, size_t len)
{
    s->data += len;
    s->len -= len;
}

static void read_field(sse_reader *r, slice line)
{
    const char *colon = memchr(line.data, ':', line.len);
    slice name = {line.data, colon ? (size_t)(colon - line.data) : line.len};
    skip(&line, name.len + (colon ? 1 : 0));
    if (line.len > 0 && line.data[0] == ' ')
        skip(&line, 1);
    if (slice_equal(name, slice_of("id"))) {
        buf_truncate(&r->id, 0);
        buf_add(&r->id, line.data, line.len);
    }
    if (slice_equal(name, slice_of("retry")) && line.len > 0 && strspn(line.data, "0123456789") == line.len)
        r->retry_ms = strtoll(line.data, NULL, 10);
    /* Not in the standard: older llama-servers report a failure in a field of this name. */
    bool error = slice_equal(name, slice_of("error"));
    if (error || slice_equal(name, slice_of("event"))) {
        slice event = error ? name : line;
        buf_truncate(&r->name, 0);
        buf_add(&r->name, event.data, event.len);
    }
    if (error || slice_equal(name, slice_of("data"))) {
        buf_add(&r->data, line.data, line.len);
        buf_add(&r->data, "\n", 1);
    }
}

/* True if the line completes an event. */
static bool end_line(sse_reader *r)
{
    slice line = buf_slice(&r->line);
    if (!r->past_first_line)
        line = utf8_without_mark(line);
    r->past_first_line = true;
    if (line.len > 0)
        read_field(r, line);
    else if (r->data.len == 0)
        buf_truncate(&r->name, 0);
    if (line.len == 0 && r->id.len > 0) {
        buf_truncate(&r->last_id, 0);
        buf_add(&r->last_id, r->id.data, r->id.len);
        buf_truncate(&r->id, 0);
    }
    buf_truncate(&r->line, 0);
    return line.len == 0 && r->data.len > 0;
}

bool sse_next(sse_reader *r, slice *input, sse_event *event)
{
    if (r->handed_out) {
        buf_truncate(&r->name, 0);
        buf_truncate(&r->data, 0);
        r->handed_out = false;
    }
    while (input->len > 0) {
        if (r->after_return && input->data[0] == '\n')
            skip(input, 1);
        r->after_return = false;
        size_t len = 0;
        while (len < input->len && input->data[len] != '\n' && input->data[len] != '\r')
            len++;
        buf_add(&r->line, input->data, len);
        skip(input, len);
        if (input->len == 0)
            break;
        r->after_return = input->data[0] == '\r';
        skip(input, 1);
        if (end_line(r) && !sse_failed(r)) {
            buf_truncate(&r->data, r->data.len - 1);
            *event = (sse_event){buf_slice(&r->name), buf_slice(&r->data)};
            r->handed_out = true;
            return true;
        }
    }
    return false;
}

bool sse_last(sse_reader *r, sse_event *event)
{
    slice blank_line = slice_of("\r\r");
    return sse_next(r, &blank_line, event);
}

void sse_reconnect(sse_reader *r)
{
    sse_reader next = {.last_id = r->last_id, .retry_ms = r->retry_ms};
    r->last_id = (buf){0};
    sse_free(r);
    *r = next;
}

bool sse_failed(const sse_reader *r)
{
    return r->line.failed || r->name.failed || r->data.failed || r->id.failed || r->last_id.failed;
}

void sse_free(sse_reader *r)
{
    buf_free(&r->line);
    buf_free(&r->name);
    buf_free(&r->data);
    buf_free(&r->id);
    buf_free(&r->last_id);
    *r = (sse_reader){0};
}
