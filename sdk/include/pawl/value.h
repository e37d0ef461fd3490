/* Values: what workflows, steps and models take and return. They are immutable and JSON-shaped, with
 * exact 64-bit integers, bytes and failures.
 *
 * A value, and any pointer read from it, lives until the scope, step body or frame that made it ends.
 * Nothing is ever freed by hand. A NULL pawl_val reads as null. */
#ifndef PAWL_VALUE_H
#define PAWL_VALUE_H

#include <pawl/base.h>

typedef const struct pawl_value *pawl_val;

typedef enum {
    PAWL_NULL,
    PAWL_BOOL,
    PAWL_INT,
    PAWL_REAL,
    PAWL_STR,
    PAWL_BYTES,
    PAWL_LIST,
    PAWL_OBJECT,
    PAWL_FAILURE
} pawl_kind;

/* Making values. Arguments are copied. Bad input (text that is not UTF-8, broken JSON, a value past the
 * limits) returns a failure and fails the current scope or step with it. */

PAWL_API pawl_val pawl_null(void);
PAWL_API pawl_val pawl_bool(bool b);
PAWL_API pawl_val pawl_int(int64_t i);
PAWL_API pawl_val pawl_real(double d);
PAWL_API pawl_val pawl_str(const char *text);
PAWL_API pawl_val pawl_strn(const char *text, size_t len); /* may hold NULs */
PAWL_API pawl_val pawl_strf(const char *format, ...) PAWL_PRINTF(1, 2);
PAWL_API pawl_val pawl_bytes(const void *data, size_t len);
PAWL_API pawl_val pawl_list(const pawl_val *items, size_t count);
/* A longer list; `list` itself stays as it is. */
PAWL_API pawl_val pawl_append(pawl_val list, pawl_val item);
/* Pairs of key and value, then NULL: pawl_object("cents", pawl_int(5), NULL). A pair whose value
 * is NULL is left out. */
PAWL_API pawl_val pawl_object(const char *key, ...);
/* An object with `key` set, or without it if `value` is NULL; `object` itself stays as it is. */
PAWL_API pawl_val pawl_with(pawl_val object, const char *key, pawl_val value);
PAWL_API pawl_val pawl_parse(const char *json);
PAWL_API const char *pawl_json(pawl_val v);

/* Reading values. A missing key, a bad index or the wrong kind fails the current scope or step, and the
 * call returns false, 0, "" or the failure. Reading from a failure fails it with that failure. */

PAWL_API bool pawl_as_bool(pawl_val v);
PAWL_API int64_t pawl_as_int(pawl_val v); /* also a real that is a whole number */
PAWL_API double pawl_as_real(pawl_val v); /* also an int */
PAWL_API const char *pawl_as_str(pawl_val v);
PAWL_API const void *pawl_as_bytes(pawl_val v);      /* also a string; pawl_len gives the length */
PAWL_API size_t pawl_len(pawl_val v);                /* members, or bytes of a string */
PAWL_API pawl_val pawl_at(pawl_val v, size_t index); /* of a list or an object */
PAWL_API const char *pawl_key_at(pawl_val object, size_t index);
PAWL_API pawl_val pawl_get(pawl_val object, const char *key);
PAWL_API bool pawl_get_bool(pawl_val object, const char *key);
PAWL_API int64_t pawl_get_int(pawl_val object, const char *key);
PAWL_API double pawl_get_real(pawl_val object, const char *key);
PAWL_API const char *pawl_get_str(pawl_val object, const char *key);

/* Asking about values. These never fail. */

PAWL_API pawl_kind pawl_kind_of(pawl_val v);
PAWL_API bool pawl_has(pawl_val object, const char *key);
PAWL_API bool pawl_equal(pawl_val a, pawl_val b);

/* Failures. Making one has no effect by itself: return it to fail a step or a scope. */

PAWL_API pawl_val pawl_fail(const char *code, const char *format, ...) PAWL_PRINTF(2, 3);
PAWL_API pawl_val pawl_fail_with(pawl_val failure, pawl_val data);
PAWL_API bool pawl_failed(pawl_val v);
PAWL_API const char *pawl_failure_code(pawl_val v);    /* "" if `v` is no failure */
PAWL_API const char *pawl_failure_message(pawl_val v); /* likewise */
PAWL_API pawl_val pawl_failure_data(pawl_val v);       /* null if there is none */

/* Zeroed memory that lives as long as values made here do. NULL, and a failed scope, if there is none. */
PAWL_API void *pawl_alloc(size_t size);

/* Frames. Pawl opens one around every workflow, step body and callback. Elsewhere, open one on your thread
 * before you make a value or call a function that returns one; without it they return a failure. */

typedef struct pawl_frame pawl_frame;

PAWL_API pawl_frame *pawl_frame_open(void); /* NULL if out of memory */
/* Frees the frame's values. Frames nest; close the innermost first. */
PAWL_API void pawl_frame_close(pawl_frame *closing);
/* The failure that the current scope, step body or frame has met, or NULL. */
PAWL_API pawl_val pawl_error(void);

#endif
