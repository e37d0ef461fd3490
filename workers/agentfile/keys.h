/* Reads a mapping by a table of its keys, and the kinds of value that such tables share. */
#pragma once

#include "workers/agentfile/document.h"

/* Returns the value to keep, NULL to keep none, or a failure. `key` is for messages. */
typedef val key_reader(arena *a, const node *n, const char *key);

typedef struct {
    const char *key;
    key_reader *read;
    const char *kept_as; /* NULL for the key itself */
    bool required;
} key_rule;

/* Returns an object in the table's order. `rules` ends with a NULL key, and `what` is such as "a tool". */
val keys_read(arena *a, const node *n, const char *what, const key_rule *rules);
/* The failure `"key" must be WANTED, not ...`. */
val key_misfit(arena *a, const node *n, const char *key, const char *wanted);
/* Gives a checker's failure, whose data is a path below `n`, the place that the path leads to. */
val key_locate(arena *a, const node *n, const char *key, val failure);
/* The path that the string `n` names, made absolute. */
val key_path(arena *a, const node *n, const char *key);
/* If `*n` is a string, replaces it with the root of the file that it names. NULL, or a failure. */
val key_include(arena *a, const node **n, const char *key);

key_reader key_text;     /* any scalar, as written */
key_reader key_word;     /* the same, but it has no NUL and is not left out */
key_reader key_flag;     /* true, yes or on, and their opposites */
key_reader key_count;    /* a whole number from 1 up */
key_reader key_duration; /* as milliseconds, above 0 */
key_reader key_schema;
