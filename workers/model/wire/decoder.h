/* Reads the body of a model server's reply, whether it is a stream of events, one JSON document or neither,
 * and hands its JSON to a wire format. Zero it and set its first two members, which it borrows. */
#pragma once

#include "workers/http/sse.h"
#include "workers/model/wire/wire.h"

typedef struct {
    const wire *wire;
    reply *reply;
    sse_reader events;
    buf body; /* all of a document; of anything else, enough for a message */
    size_t total_bytes;
    char first; /* the first byte that is not white space */
} decoder;

/* After each of these, the reply may have ended or have an error. */
void decoder_add(decoder *d, slice bytes);
void decoder_end(decoder *d);

void decoder_reset(decoder *d); /* frees it, and leaves it ready for another body */
