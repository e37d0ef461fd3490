/* Values: immutable, JSON-shaped, plus bytes and failures. This is the form that Pawl's own code uses,
 * with explicit arenas and readers that never fail; <pawl/value.h> wraps it for users.
 *
 * A value lives in the arena that made it. A list or object refers to its members without copying them,
 * so they must live as long; val_copy makes a value that stands alone.
 *
 * No constructor returns NULL. One that cannot do its job returns a failure with the code "memory",
 * "limit" (too deep or too large) or "invalid" (not UTF-8, not finite, the wrong kind), and so does any
 * constructor that is given such a failure straight from another. Other failures are ordinary members.
 * Readers take NULL to mean "absent". */
#pragma once

#include "engine/value/decimal.h"
#include "journal/base/arena.h"

#include <stdint.h>

typedef const struct pawl_value *val;

/* In the order of pawl_kind. */
typedef enum {
    VAL_NULL,
    VAL_BOOL,
    VAL_INT,
    VAL_REAL,
    VAL_STR,
    VAL_BYTES,
    VAL_LIST,
    VAL_OBJECT,
    VAL_FAILURE
} val_kind;

/* How every value begins; see node.h. It is here for the inline readers alone. */
struct pawl_value {
    uint8_t kind;
    bool refusal; /* a failure straight from a constructor */
    uint16_t depth;
    uint32_t size;
};

val val_null(void);
val val_bool(bool b);
val val_out_of_memory(void);
/* `v`, unless memory has run out in the arena where it was made: it may then lack a part, or be a wrong
 * complaint. */
val val_unless_starved(const arena *a, val v);
val val_no_frame(void);
val val_int(arena *a, int64_t i);
val val_real(arena *a, double d);
val val_str(arena *a, const char *text);                           /* NULL gives null */
val val_strn(arena *a, slice text);                                /* may hold NULs */
val val_strf(arena *a, const char *format, ...) PRINTF_LIKE(2, 3); /* repairs, as val_text does */
val val_text(arena *a, slice text); /* from untrusted bytes: what is not UTF-8 becomes U+FFFD */
val val_bytes(arena *a, slice bytes);
val val_list(arena *a, const val *items, size_t count); /* a NULL item becomes null */
val val_append(arena *a, val list, val item);           /* amortised O(1); a NULL list is empty */
/* Pairs of `const char *` and val, then NULL. A pair whose val is NULL is left out. Keys keep their order;
 * of equal keys the last value wins. */
val val_object(arena *a, ...) __attribute__((sentinel));
val val_object_of(arena *a, const slice *keys, const val *values, size_t count);
/* A NULL object is empty, and a NULL value removes the key. The result may refer to `object`. */
val val_with(arena *a, val object, const char *key, val value);
val val_fail(arena *a, const char *code, const char *format, ...) PRINTF_LIKE(3, 4);
val val_fail_with(arena *a, val failure, val data); /* the same failure, carrying data */
val val_copy(arena *a, val v);                      /* deep; NULL gives NULL */

/* A JSON number literal, without loss: an int if it is written as one and fits, else a real. */
val val_number(arena *a, slice text);
/* `v`, or if it is a constructor's failure, an equal failure that can be a member of other values. */
val val_ordinary(arena *a, val v);
val val_vstrf(arena *a, const char *format, va_list args) PRINTF_LIKE(2, 0);
val val_vfail(arena *a, const char *code, const char *format, va_list args) PRINTF_LIKE(3, 0);
val val_vobject(arena *a, const char *first_key, va_list args);

#define VAL_LIST_OF(a, ...) val_list(a, (const val[]){__VA_ARGS__}, COUNT_OF(((const val[]){__VA_ARGS__})))

/* VAL_NULL for NULL. */
static inline val_kind val_kind_of(val v)
{
    return v ? (val_kind)v->kind : VAL_NULL;
}

/* Absent or null. */
static inline bool val_is_null(val v)
{
    return val_kind_of(v) == VAL_NULL;
}

/* A failure of any code. */
static inline bool val_failed(val v)
{
    return val_kind_of(v) == VAL_FAILURE;
}

/* A failure straight from a constructor. */
static inline bool val_refused(val v)
{
    return v && v->refusal;
}

/* The bytes that it takes when packed, without the 1 to 5 of the array around it. */
static inline size_t val_size(val v)
{
    return v ? v->size : 1;
}

const char *val_kind_name(val_kind k); /* "a string", "an object": for messages */
bool val_failed_as(val v, const char *code);
size_t val_len(val v);                           /* members, or bytes of a string; 0 for any other kind */
val val_at(val v, size_t index);                 /* of a list or an object; else NULL */
slice val_key_at(val v, size_t index);           /* a NUL follows it; data is NULL if there is none */
val val_get(val v, const char *key);             /* NULL if absent or not an object; at most O(log n) */
const char *val_get_str(val v, const char *key); /* "" if absent or no string */
bool val_key_is(val v, const char *key, const char *text); /* that member is that string */
val val_or_null(val v);                                    /* null in place of NULL */
val val_getn(val v, slice key);
bool val_is_true(val v);
int64_t val_int_or(val v, int64_t other); /* also a real that is a whole number in range */
double val_real_or(val v, double other);  /* also an int */
const char *val_str_or(val v, const char *other);
bool val_is_str(val v, const char *text);
bool val_holds_str(val items, const char *text);
slice val_slice(val v);                 /* of a string or bytes, with a NUL after it; else {"", 0} */
const char *val_failure_code(val v);    /* "" for any other kind */
const char *val_failure_message(val v); /* likewise */
val val_failure_data(val v);            /* NULL if none */
/* As JSON sees it: 1 equals 1.0, and the order of keys does not count. NULL equals null. */
bool val_equal(val a, val b);
bool val_has_item(val list, val item); /* one that is equal to it */

bool val_is_number(val v);
bool val_to_int(val v, int64_t *i); /* false where val_int_or gives `other` */
/* These take numbers only, and are exact. What they return may point into `room`. */
int val_compare_numbers(val a, val b);
slice val_number_text(val v, number_text *room);
decimal val_decimal(val v, number_text *room);
