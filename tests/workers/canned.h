/* A loopback HTTP server on the test's loop that plays back bytes, and keeps the requests that it got. */
#pragma once

#include "tests/workers/harness.h"

typedef enum {
    THEN_KEEP,  /* the reply has a Content-Length, and the connection stays open */
    THEN_CLOSE, /* closing the connection ends the reply */
    THEN_HANG   /* the reply never ends */
} canned_ending;

typedef struct {
    const char *body;    /* with ' for ". NULL sends nothing at all, not even a status. */
    int status;          /* 0 means 200 */
    const char *headers; /* each ends in \r\n */
    canned_ending then;
    size_t piece_bytes; /* if set, the body goes out in pieces, a millisecond or more apart */
} canned_reply;

enum { CANNED_MOST = 16 };

typedef struct {
    canned_reply replies[CANNED_MOST];
    const char *heads[CANNED_MOST];
    val bodies[CANNED_MOST];
    size_t reply_count, requests, connections, hang_ups; /* the last counts the client's */
    int port;
    uv_tcp_t listener;
    list_link link;
} canned;

/* The last reply repeats. With none, the port is held but refuses connections. */
canned *canned_open(const canned_reply *replies, size_t count);
#define CANNED(...) canned_open((canned_reply[]){__VA_ARGS__}, COUNT_OF(((canned_reply[]){__VA_ARGS__})))
void canned_close_all(void);

/* An effect for this server. `settings` and `input` are members to add or replace, such as
 * "'max_tokens': 5". The model is "m", of the provider openai, and costs $1 in and $2 out; the user says
 * "hi". */
trial *canned_prepare(const canned *server, const char *settings, const char *input);
/* Likewise, but started; and finished. */
trial *canned_start(const canned *server, const char *settings, const char *input);
trial *canned_ask(const canned *server, const char *settings, const char *input);
