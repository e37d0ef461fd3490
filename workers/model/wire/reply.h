/* A model's answer while it arrives: a wire format fills it in, and it becomes the message that
 * sdk/model/model.h describes. Zero it and set its first two members; end with reply_free. */
#pragma once

#include "sdk/model/model.h"
#include "workers/model/wire/pieces.h"

typedef enum {
    PART_CALL,
    PART_TEXT, /* a stretch of the reply's text */
    PART_OTHER /* what the server only wants back, such as thinking */
} part_kind;

typedef struct {
    part_kind kind;
    int64_t index; /* as the server numbers it; negative if it does not */
    val id, name;  /* CALL */
    val kept;      /* members that go back to the server */
    pieces text;   /* CALL: the arguments */
    size_t start;  /* where the reply's text had got to when it began */
} reply_part;

typedef enum {
    REPLY_OPEN,
    REPLY_STOP,
    REPLY_LENGTH,
    REPLY_PAUSED /* send it back, and the model goes on */
} reply_finish;

typedef struct {
    arena *arena; /* borrowed; holds every value here */
    val input;    /* of the effect */
    pieces text, reasoning;
    buf parts; /* of reply_part */
    reply_finish finish;
    bool refused;
    val error; /* the server's, in any shape; or a string of ours, if the reply makes no sense */

    /* Of the current request; a paused answer takes several. */
    size_t first_part, output_bytes;
    model_usage usage;
    bool begun, ended; /* we have seen the protocol's first event, and its last */
    bool output_counted;
} reply;

size_t reply_part_count(const reply *r);
reply_part *reply_part_at(const reply *r, size_t position);
/* Moves the other parts. NULL, with the reply's error set, if there can be no more. */
reply_part *reply_add_part(reply *r, part_kind kind, int64_t index);
/* The current request's latest part of a kind, or NULL. */
reply_part *reply_last_part(const reply *r, part_kind kind);

/* Adds a piece of the model's output to one of the reply's texts: a string as it is, null not at all, and
 * anything else as JSON. */
void reply_add(reply *r, pieces *to, val piece);
void reply_reject(reply *r, const char *why); /* sets the error, unless there is one */

/* The server's counts where it gave them, and else estimates. */
model_usage reply_usage(const reply *r, size_t request_bytes);
void reply_next_request(reply *r);

/* For when no more will come: the server never said that the answer was complete, nor does it look so. */
bool reply_looks_cut(const reply *r);
/* Its arguments are one complete JSON object. Running out of memory shows in the arena. */
bool reply_call_is_whole(const reply *r, const reply_part *call);
val reply_message(reply *r, val extra); /* `extra` may be NULL */
void reply_free(reply *r);
