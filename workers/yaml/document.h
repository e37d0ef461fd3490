/* YAML, and so JSON, as values that remember where they were written. No other file knows libyaml.
 * Everything lives in the arena that it was read into. A failure's message starts with FILE:LINE. */
#pragma once

#include "engine/value/value.h"

typedef struct node node;

typedef struct {
    const node *key; /* NULL in a list */
    const node *value;
} node_member;

struct node {
    const char *source; /* the file or option, for messages */
    const char *folder; /* absolute: what paths written here are relative to */
    size_t line;        /* 0 in an option */
    val value;
    val text; /* a scalar as it was written, so that 1.10 and no can stay strings; else NULL */
    const node_member *members;
    size_t count;
};

/* These set *root and return NULL, or return a failure. Scalars are typed as in YAML 1.2. Aliases and `<<`
 * work. A repeated key, a second document and an empty one are errors. */
val document_read(arena *a, const char *path, const node **root);
val document_parse(arena *a, const char *option, slice text, const node **root);

const node *node_get(const node *n, const char *key); /* NULL if it has none, or `n` is NULL */
/* Follows a list of keys and indexes as far as it leads. For a last step that is a key, gives the key. */
const node *node_find(const node *n, val path);
val node_fail(arena *a, const node *n, const char *format, ...) PRINTF_LIKE(3, 4);
