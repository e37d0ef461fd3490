/* Reads a mapping by a table of its keys, and the kinds of value that such tables share. */
#pragma once

#include "workers/yaml/document.h"

/* Returns the value to keep, NULL to keep none, or a failure. `key` is for messages. */
typedef val key_reader(arena *a, const node *n, const char *key);

typedef struct {
    const char *key;
    key_reader *read;
    const char *kept_as; /* NULL for the key itself */
    bool required;
    bool restricts; /* leaving it out allows more, so a null, which is often a slip, goes to its reader */
} key_rule;

/* The value of `key`; NULL if it is left out or written as null. One that is merely empty is returned, so
 * that its reader can ask for it to be filled in. */
const node *key_given(const node *n, const char *key);
/* Returns an object in the table's order. `rules` ends with a NULL key, and `what` is such as "a tool". */
val keys_read(arena *a, const node *n, const char *what, const key_rule *rules);
/* Reads a mapping whose keys the user chooses. NULL if it is empty. */
val key_mapping(arena *a, const node *n, const char *key, key_reader *read_name, key_reader *read_value);
/* NULL, or a failure if `n` has one of the keys that follow, which are only for `whose`. */
val keys_refuse(arena *a, const node *n, const char *whose, ...) __attribute__((sentinel));
/* The failure `"key" must be WANTED, not ...`. */
val key_misfit(arena *a, const node *n, const char *key, const char *wanted);
/* Gives a checker's failure, whose data is a path below `n`, the place that the path leads to. */
val key_locate(arena *a, const node *n, const char *key, val failure);
/* The path that the string `n` names, made absolute. */
val key_path(arena *a, const node *n, const char *key);
/* If `*n` is a string, replaces it with the root of the file that it names. NULL, or a failure. */
val key_include(arena *a, const node **n, const char *key);
/* One of `words`, in any letter case. */
val key_choice(arena *a, const node *n, const char *key, const char *const *words, size_t count);
/* A list of what `read` gives for each item. A scalar stands for a list of one. */
val key_each(arena *a, const node *n, const char *key, key_reader *read);
/* A list of mappings, of which no two have the same "name". */
val key_named(arena *a, const node *n, const char *key, key_reader *read);
/* Checks `model` with the rules that are written at `rules`, which may be NULL or in another file. */
val key_check_model(arena *a, const node *place, val model, const node *rules);

key_reader key_text;     /* any scalar, as written */
key_reader key_word;     /* the same, but it has no NUL and is not left out */
key_reader key_phrase;   /* a word that is not blank */
key_reader key_flag;     /* true, yes or on, and their opposites */
key_reader key_count;    /* a whole number from 1 up */
key_reader key_duration; /* as milliseconds, above 0 */
key_reader key_period;   /* a duration that could well be months long */
key_reader key_schema;
key_reader key_model;
