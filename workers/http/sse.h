/* Reads server-sent events from bytes that arrive in any pieces. A zeroed reader is at the start of a stream.
 * It holds one event at a time; the caller bounds how much it is fed. */
#pragma once

#include "journal/base/buf.h"

#include <stdint.h>

typedef struct {
    slice name; /* empty if it has none */
    slice data;
} sse_event;

typedef struct {
    buf line, name, data, id;
    buf last_id;      /* of the last whole event that had one */
    int64_t retry_ms; /* the wait that the server asks for before a reconnection, or 0 */
    bool past_first_line, after_return, handed_out;
} sse_reader;

/* Takes from `input` up to the end of the next event, which lasts until the next call. False when the input
 * is used up. */
bool sse_next(sse_reader *r, slice *input, sse_event *event);
/* At the end of the stream: the last event, if the server left out the blank line after it. */
bool sse_last(sse_reader *r, sse_event *event);
/* Readies it for the stream that resumes this one: it keeps only `last_id` and `retry_ms`. */
void sse_reconnect(sse_reader *r);
bool sse_failed(const sse_reader *r); /* out of memory; no event comes after that */
void sse_free(sse_reader *r);
