/* HTTP requests on a libuv loop, through libcurl. A request is sent at most once, follows no redirect, and
 * has a connection to itself, so that aborting it closes a socket. Use it on the loop's thread only.
 * Callbacks come from the loop, never from inside these functions or libcurl, and may call any of them. */
#pragma once

#include "journal/base/buf.h"
#include "journal/base/problem.h"

#include <stdint.h>
#include <uv.h>

typedef struct http_client http_client;
typedef struct http_call http_call;

/* In the order in which they apply. */
typedef enum {
    HTTP_CONNECT,    /* DNS, TCP and TLS */
    HTTP_FIRST_BYTE, /* from then to the first byte of the reply's body */
    HTTP_IDLE,       /* between its bytes */
    HTTP_TOTAL,
    HTTP_TIMEOUT_COUNT
} http_timeout;

typedef enum {
    HTTP_COMPLETE, /* of any status. A body that only a closed connection ends may yet have been cut. */
    HTTP_TIMED_OUT,
    HTTP_BROKEN,
    HTTP_UNUSABLE /* the URL or the server's certificate will be as bad next time */
} http_ending;

typedef struct {
    http_ending ending;
    http_timeout timeout; /* TIMED_OUT: which */
    problem cause;        /* all but COMPLETE */
} http_outcome;

typedef struct {
    const char *method, *url;
    const char *const *headers;              /* each "Name: value", then NULL */
    slice body;                              /* data is NULL for none */
    int64_t timeouts_ms[HTTP_TIMEOUT_COUNT]; /* 0 for none */
    void (*replied)(void *owner);            /* the headers have come; may be NULL */
    void (*received)(void *owner, slice body);
    void (*ended)(void *owner, const http_outcome *outcome); /* the call is freed when it returns */
    void *owner;
} http_request;

http_client *http_open(uv_loop_t *loop); /* NULL if libcurl cannot be set up */
/* No call may have an owner still. The loop must run once more to free what is left. */
void http_close(http_client *client);

/* Copies all that it needs from `request`. NULL, with `why` set, if the request cannot be made. */
http_call *http_start(http_client *client, const http_request *request, problem *why);
/* After either of these the call is not the owner's, and no callback comes. */
void http_abort(http_call *call);   /* closes the connection now */
void http_release(http_call *call); /* gives the reply a moment to end, so that the connection is reused */

bool http_sent(const http_call *call);                            /* the server may have the request */
int http_status(const http_call *call);                           /* 0 until it is known */
const char *http_header(const http_call *call, const char *name); /* or NULL; lasts until the next callback */
/* Each header in turn, as long-lived as that. Start with *cursor at NULL. */
bool http_next_header(const http_call *call, void **cursor, const char **name, const char **value);
/* The wait that the reply asks for, or 0. */
int64_t http_retry_after_ms(const http_call *call);
