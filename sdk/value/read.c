/* The public accessors. Each fails the ambient frame rather than guess. */
#include "engine/value/json.h"
#include "engine/value/utf8.h"
#include "sdk/value/frame.h"
#include "sdk/value/text.h"

#include <pawl/value.h>

/* `key` is where `v` came from, or NULL. */
static val wrong_kind(val v, const char *key, const char *wanted)
{
    arena *a = frame_arena();
    if (val_failed(v) || !a)
        return frame_fail(val_failed(v) ? v : frame_missing());
    const char *found = text_describe(a, v);
    if (key)
        return frame_fail(val_fail(a, "invalid", "\"%s\" should be %s, but is %s", key, wanted, found));
    return frame_fail(val_fail(a, "invalid", "expected %s, but found %s", wanted, found));
}

static void add_keys(buf *out, val object)
{
    enum { SHOWN_KEYS = 8, SHOWN_KEY_BYTES = 40 };
    buf_add_str(out, val_len(object) ? "the object has " : "the object is empty");
    for (size_t i = 0; i < val_len(object) && i < SHOWN_KEYS; i++) {
        buf_add_str(out, i ? ", " : "");
        json_write_string(out, utf8_prefix(val_key_at(object, i), SHOWN_KEY_BYTES));
    }
    if (val_len(object) > SHOWN_KEYS)
        buf_printf(out, " and %zu more", val_len(object) - SHOWN_KEYS);
}

static val missing_key(arena *a, val object, const char *key)
{
    if (val_kind_of(object) != VAL_OBJECT)
        return val_fail(a, "invalid", "expected an object with the key \"%s\", but found %s", key,
                        text_describe(a, object));
    const char *near = text_nearest_key(key, object);
    if (near)
        return val_fail(a, "invalid", "there is no key \"%s\" (did you mean \"%s\"?)", key, near);
    buf keys = {0};
    add_keys(&keys, object);
    val failure = val_fail(a, "invalid", "there is no key \"%s\"; %s", key, buf_slice(&keys).data);
    buf_free(&keys);
    return failure;
}

static bool read_bool(val v, const char *key)
{
    if (val_kind_of(v) != VAL_BOOL)
        wrong_kind(v, key, "a boolean");
    return val_is_true(v);
}

static int64_t read_int(val v, const char *key)
{
    int64_t i = 0;
    if (!val_to_int(v, &i))
        wrong_kind(v, key, val_is_number(v) ? "an integer that fits in 64 bits" : "an integer");
    return i;
}

static double read_real(val v, const char *key)
{
    if (!val_is_number(v))
        wrong_kind(v, key, "a number");
    return val_real_or(v, 0);
}

static const char *read_str(val v, const char *key)
{
    if (val_kind_of(v) != VAL_STR)
        wrong_kind(v, key, "a string");
    return val_str_or(v, "");
}

bool pawl_as_bool(pawl_val v)
{
    return read_bool(v, NULL);
}

int64_t pawl_as_int(pawl_val v)
{
    return read_int(v, NULL);
}

double pawl_as_real(pawl_val v)
{
    return read_real(v, NULL);
}

const char *pawl_as_str(pawl_val v)
{
    return read_str(v, NULL);
}

const void *pawl_as_bytes(pawl_val v)
{
    if (val_kind_of(v) != VAL_BYTES && val_kind_of(v) != VAL_STR)
        wrong_kind(v, NULL, "bytes or a string");
    return val_slice(v).data;
}

size_t pawl_len(pawl_val v)
{
    if (val_kind_of(v) < VAL_STR || val_failed(v))
        wrong_kind(v, NULL, "a list, an object, a string or bytes");
    return val_len(v);
}

pawl_val pawl_at(pawl_val v, size_t index)
{
    val member = val_at(v, index);
    if (member)
        return member;
    if (val_kind_of(v) != VAL_LIST && val_kind_of(v) != VAL_OBJECT)
        return wrong_kind(v, NULL, "a list or an object");
    arena *a = frame_arena();
    return frame_fail(a ? val_fail(a, "invalid", "index %zu is past the end of %s of length %zu", index,
                                   val_kind_name(val_kind_of(v)), val_len(v))
                        : frame_missing());
}

const char *pawl_key_at(pawl_val object, size_t index)
{
    slice key = val_key_at(object, index);
    if (key.data)
        return key.data;
    if (val_kind_of(object) == VAL_OBJECT)
        pawl_at(object, index);
    else
        wrong_kind(object, NULL, "an object");
    return "";
}

pawl_val pawl_get(pawl_val object, const char *key)
{
    val member = key ? val_get(object, key) : NULL;
    if (member)
        return member;
    arena *a = frame_arena();
    if (val_failed(object) || !a)
        return frame_fail(val_failed(object) ? object : frame_missing());
    return frame_fail(key ? missing_key(a, object, key) : val_fail(a, "invalid", "a key may not be NULL"));
}

bool pawl_get_bool(pawl_val object, const char *key)
{
    return read_bool(pawl_get(object, key), key);
}

int64_t pawl_get_int(pawl_val object, const char *key)
{
    return read_int(pawl_get(object, key), key);
}

double pawl_get_real(pawl_val object, const char *key)
{
    return read_real(pawl_get(object, key), key);
}

const char *pawl_get_str(pawl_val object, const char *key)
{
    return read_str(pawl_get(object, key), key);
}

pawl_kind pawl_kind_of(pawl_val v)
{
    return (pawl_kind)val_kind_of(v);
}

bool pawl_has(pawl_val object, const char *key)
{
    return key && val_get(object, key);
}

bool pawl_equal(pawl_val a, pawl_val b)
{
    return val_equal(a, b);
}
