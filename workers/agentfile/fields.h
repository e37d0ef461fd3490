/* Reads a mapping by a table of its keys, and the kinds of value that such tables share. */
#pragma once

#include "workers/agentfile/document.h"

/* Returns the value to keep, NULL to keep none, or a failure. `key` is for messages. */
typedef val field_reader(arena *a, const node *n, const char *key);

typedef struct {
    const char *key;
    field_reader *read;
    const char *kept_as; /* NULL for the key itself */
    bool required;
} field;

/* Returns an object in the table's order. `fields` ends with a NULL key, and `what` is such as "a tool". */
val fields_read(arena *a, const node *n, const char *what, const field *fields);
/* The failure `"key" must be WANTED, not ...`. */
val field_misfit(arena *a, const node *n, const char *key, const char *wanted);
/* Gives a checker's failure, whose data is a path below `n`, the place that the path leads to. */
val field_locate(arena *a, const node *n, const char *key, val failure);
/* The path that the string `n` names, made absolute. */
val field_path(arena *a, const node *n, const char *key);
/* If `*n` is a string, replaces it with the root of the file that it names. NULL, or a failure. */
val field_include(arena *a, const node **n, const char *key);

field_reader field_text;     /* any scalar, as written */
field_reader field_word;     /* the same, but it has no NUL and is not left out */
field_reader field_flag;     /* true, yes or on, and their opposites */
field_reader field_count;    /* a whole number from 1 up */
field_reader field_duration; /* as milliseconds, above 0 */
field_reader field_schema;
