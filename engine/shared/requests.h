/* How a request to a person is kept, for the engine that makes it and the clients that list and decide it.
 * It is three rows, which go when its run is purged:
 *
 *   request/ID          what was asked; it never changes
 *   decision/ID         made once, by whoever comes first: a person, the deadline or a cancel
 *   pending/ROOT/ID     there until then, so that listing reads no old requests
 *
 * Results live in the arena, whose `failed` tells if memory ran out. */
#pragma once

#include "engine/shared/message.h"

#define REQUEST_ROWS "request/"
#define PENDING_ROWS "pending/"

/* `about` is {"id", "kind", "name", "run", "root", "call", "created", "deadline"?, "message"?, "schema"?,
 * "key"?, "shielded"?: it outlives a cancel of its run}. */
typedef struct {
    val about, payload;
} request;

enum { REQUEST_CHANGES = 2 };

const char *request_decision_key(arena *a, const char *id);
void request_create(arena *a, const request *q, row_change changes[REQUEST_CHANGES]);
request request_unpack(arena *a, slice body);

/* `by`, `reason` and `value` may be NULL. */
val decision_new(arena *a, const char *id, const char *state, const char *by, const char *reason, val value,
                 int64_t now_ms);
val decision_value(arena *a, val decision); /* NULL if it has none */
/* With `exclusive`, the changes are refused if the request was decided before. */
void decision_record(arena *a, const char *run, const char *root, val decision, bool exclusive,
                     row_change changes[REQUEST_CHANGES]);

/* As pawl_requests gives it. `decision` is NULL while it is pending. */
val request_view(arena *a, const request *q, val decision);
/* `v`, or its JSON text if it is too deep to be a member of a report. */
val value_for_report(arena *a, val v);
/* A failure as a report shows it; null for anything else. */
val error_for_report(arena *a, val failure);
