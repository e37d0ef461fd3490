/* A durable call that the host carries out on its loop, in the way that the input's "via" names. */
#pragma once

#include "sdk/flow/flow.h"

typedef struct {
    const char *name;
    val input;    /* what the record shows, and replay compares */
    val settings; /* more members for the executor, which may change under a waiting run */
    int64_t timeout_ms, max_output_bytes; /* 0 for the usual */
    bool once;
    pawl_retries retry;
} outside;

/* The effect's input has all of these, with "timeout_ms", "max_output_bytes" and "hide". */
val outside_call(scope *c, const outside *o);
