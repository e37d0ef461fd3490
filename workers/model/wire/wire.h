/* A wire format turns a conversation into a request body, and what comes back into a reply. It does no I/O.
 * `input` is that of an EFFECT_MODEL, with checked settings, messages as shape_messages gives them, and a
 * schema whose root is an object. */
#pragma once

#include "workers/model/wire/reply.h"

typedef struct {
    const char *path; /* after the base URL */
    val (*request)(arena *a, val input);
    /* Takes one event of a stream, or all of a reply that is not streamed. Errors never reach it. `json` dies
     * with the call, so what is kept must be copied. */
    void (*read)(reply *r, val json);
    const char *last_event; /* data that ends the stream and is no JSON, if there is such */
    /* What the server wants back with this message in later requests, or NULL. */
    val (*extra)(reply *r);
} wire;

extern const wire WIRE_OPENAI, WIRE_ANTHROPIC;

/* For the formats */

/* Of a tool, as every server accepts them: NULL for no description, and always an object's schema. */
val wire_description(val tool);
val wire_parameters(arena *a, val tool);
/* Asks for the schema in words, for a server that cannot enforce it. */
val wire_schema_plea(arena *a, val schema);
/* A count of tokens, or `other` if it is absent or absurd. */
int64_t wire_count(val usage, const char *key, int64_t other);
/* `body` with the settings' own "body" merged in. Objects merge member by member, lists are
 * joined, and null removes a member. */
val wire_merge(arena *a, val body, val more);
