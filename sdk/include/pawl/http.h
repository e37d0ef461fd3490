/* HTTP requests as steps. They wait on Pawl's own loop, and so hold no thread. */
#ifndef PAWL_HTTP_H
#define PAWL_HTTP_H

#include <pawl/step.h>

/* The members that end in _env name environment variables, which are read at each attempt and never stored.
 * All else is stored with the run. */
typedef struct {
    const char *method; /* NULL means GET, or POST if there is a body */
    const char *url;    /* http or https. In its path and query, {{name}} stands for a member of `values`. */
    pawl_val values;    /* they are percent-encoded, and cannot change the host or climb the path */
    pawl_val query;     /* an object of parameters to add; a list repeats its name */
    pawl_val headers;   /* an object */
    pawl_val
        body; /* a string or bytes as they are; anything else as JSON, or as a form if `headers` say so */
    const char *url_env; /* in place of `url`, for one that is itself a secret */
    const char *bearer_env;
    pawl_val headers_env,
        query_env; /* objects from the name of a header, or parameter, to that of a variable */
    const char *idempotency_header; /* NULL means Idempotency-Key */
    int64_t timeout_ms;             /* for each attempt; 0 means 60,000 */
    int64_t max_output_bytes;       /* of the reply's body; 0 means 32 MiB */
    bool once;                      /* if the server may have acted on it, wait as `in_doubt` */
    pawl_retries retry;
    const char *signing_secret_env; /* signs each attempt, as Standard Webhooks lays down */
    PAWL_RESERVED;
} pawl_http_opts;

/* Returns {"status", "headers", "body"} for a status of 2xx. Any other fails with "http", and has that object
 * as its data. It follows no redirect. */
PAWL_API pawl_val pawl_http(pawl_ctx *c, const char *name, const pawl_http_opts *opts);

#endif
