/* Checks objects that users write, member by member, against a table. A check returns its value in normal
 * form, or a failure with the code "invalid" whose message starts with the place and whose data is its path.
 */
#pragma once

#include "engine/value/value.h"

/* Where a value stands. The outermost has only its arena, which holds all that the checks make. */
typedef struct field_place {
    arena *arena;
    const struct field_place *up;
    const char *key; /* NULL in a list */
    size_t index;
} field_place;

#define FIELD_AT(place, name) (&(const field_place){(place)->arena, place, name, 0})

typedef val field_check(const field_place *at, val v);

typedef struct {
    const char *key; /* NULL ends a table */
    field_check *check;
    const char *needed; /* if it must be there: what to put in it */
} field;

val field_fail(const field_place *at, const char *format, ...) PRINTF_LIKE(2, 3);
val field_expected(const field_place *at, const char *what, val found);

/* Leaves out members that are null. A field with field_duration is also read, and always comes back, as
 * KEY_ms. */
val field_object(const field_place *at, val v, const field *fields);
/* Checks each item; a single value stands for a list of one. */
val field_list(const field_place *at, val v, field_check *each);
/* One of `words`, which end with NULL, in any letter case. */
val field_word(const field_place *at, val v, const char *const *words);
/* The number that a string spells, or else `v`. */
val field_unquoted(const field_place *at, val v);
val field_integer(const field_place *at, val v, int64_t least, int64_t most);

val field_any(const field_place *at, val v);
val field_bool(const field_place *at, val v);
val field_text(const field_place *at, val v);     /* not empty, and with no NUL */
val field_line(const field_place *at, val v);     /* nor with any other control character */
val field_duration(const field_place *at, val v); /* gives milliseconds */
