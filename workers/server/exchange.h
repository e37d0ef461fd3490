/* One request and its reply. It belongs to the loop, but to its route while that runs on a crew's thread. */
#pragma once

#include "workers/server/state.h"

typedef struct exchange exchange;

/* Runs in a frame on `arena`. Returns what to send as JSON, or a failure, or NULL if it has filled in `out`
 * or `source` itself. */
typedef val route_fn(exchange *x);

/* What feeds a reply over time. These are called on the loop. */
typedef struct {
    void (*begin)(exchange *x, void *data);
    void (*drained)(void *data);               /* all of `out` has been sent; may be NULL */
    void (*interrupt)(void *data, val reason); /* end the reply now */
    void (*release)(void *data);               /* the exchange is gone, perhaps before `begin` */
} source;

typedef enum { RECEIVING, WORKING, HELD, STREAMING, ANSWERED } exchange_stage;

struct exchange {
    server *server;
    struct MHD_Connection *connection;
    list_link link;
    exchange_stage stage;
    bool suspended, gone;
    job job;
    /* The request. These last until the route returns. */
    arena arena;
    buf body;
    bool is_openai; /* its errors have a "type" too, as that protocol's do */
    val refusal;    /* if it will not reach its route */
    val token;      /* the caller's */
    val operation;  /* in the OpenAPI description */
    route_fn *route;
    val parameters; /* of the path, the query and the headers, by the description's names */
    val input;      /* the body */
    /* The reply */
    unsigned status;
    const char *type;
    char *run; /* for the header Pawl-Run; may be NULL */
    const char *allow;
    buf out;
    size_t sent;
    uint64_t active_ms;
    const source *source;
    void *source_data;
};

/* A header of the request, or NULL. */
const char *exchange_header(const exchange *x, const char *name);

/* exchange.c: libmicrohttpd's callbacks, each with the server as its data */

enum MHD_Result exchange_handle(void *data, struct MHD_Connection *connection, const char *url,
                                const char *method, const char *version, const char *upload,
                                size_t *upload_size, void **context);
void exchange_completed(void *data, struct MHD_Connection *connection, void **context,
                        enum MHD_RequestTerminationCode why);

/* reply.c */

/* Makes `out` the JSON of a value, or of a failure. */
void reply_set(exchange *x, val reply);
/* {"error": ...} */
val reply_error(const exchange *x, arena *a, val failure);
/* Gives the reply to libmicrohttpd, from its handler. */
enum MHD_Result reply_queue(exchange *x);
/* Sends what is in `out`; with `last`, the reply ends there. An exchange that is HELD becomes ANSWERED. */
void reply_flush(exchange *x, bool last);
void reply_begin_stream(exchange *x);
/* A server-sent event. `id` and `type` may be NULL. */
void reply_event(exchange *x, const char *id, const char *type, val data);
bool reply_is_backed_up(const exchange *x);
/* A suspended connection does not notice that its client has left, and a proxy closes one that is silent. */
void reply_keep_alive(exchange *x);
/* Gives the exchange a source. Returns NULL, or a failure if no more replies can be held open. */
val reply_from(exchange *x, const source *from, void *data);
