/* The public constructors and failures: engine/value in the ambient frame. */
#include "engine/value/json.h"
#include "sdk/value/frame.h"

#include <pawl/value.h>

_Static_assert((int)PAWL_FAILURE == (int)VAL_FAILURE, "the two lists of kinds agree");

static val made(val v)
{
    return val_refused(v) ? frame_fail(v) : v;
}

static val given_null(arena *a, const char *function, const char *argument)
{
    return frame_fail(val_fail(a, "invalid", "%s was given NULL as its %s", function, argument));
}

pawl_val pawl_null(void)
{
    return val_null();
}

pawl_val pawl_bool(bool b)
{
    return val_bool(b);
}

pawl_val pawl_int(int64_t i)
{
    arena *a = frame_arena();
    return a ? made(val_int(a, i)) : frame_missing();
}

pawl_val pawl_real(double d)
{
    arena *a = frame_arena();
    return a ? made(val_real(a, d)) : frame_missing();
}

pawl_val pawl_str(const char *text)
{
    arena *a = frame_arena();
    return a ? made(val_str(a, text)) : frame_missing();
}

pawl_val pawl_strn(const char *text, size_t len)
{
    arena *a = frame_arena();
    if (!a)
        return frame_missing();
    return text || len == 0 ? made(val_strn(a, (slice){text, len})) : given_null(a, __func__, "text");
}

pawl_val pawl_strf(const char *format, ...)
{
    if (!format)
        return pawl_str(NULL);
    buf text = {0};
    va_list args;
    va_start(args, format);
    val v = buf_vprintf(&text, format, args) ? pawl_strn(text.data, text.len) : made(val_out_of_memory());
    va_end(args);
    buf_free(&text);
    return v;
}

pawl_val pawl_bytes(const void *data, size_t len)
{
    arena *a = frame_arena();
    if (!a)
        return frame_missing();
    return data || len == 0 ? made(val_bytes(a, (slice){data, len})) : given_null(a, __func__, "data");
}

pawl_val pawl_list(const pawl_val *items, size_t count)
{
    arena *a = frame_arena();
    if (!a)
        return frame_missing();
    return items || count == 0 ? made(val_list(a, items, count)) : given_null(a, __func__, "items");
}

pawl_val pawl_append(pawl_val list, pawl_val item)
{
    arena *a = frame_arena();
    if (!a)
        return frame_missing();
    return val_failed(list) ? frame_fail(list) : made(val_append(a, list, item));
}

pawl_val pawl_object(const char *key, ...)
{
    arena *a = frame_arena();
    if (!a)
        return frame_missing();
    va_list args;
    va_start(args, key);
    val v = made(val_vobject(a, key, args));
    va_end(args);
    return v;
}

pawl_val pawl_with(pawl_val object, const char *key, pawl_val value)
{
    arena *a = frame_arena();
    if (!a)
        return frame_missing();
    if (val_failed(object))
        return frame_fail(object);
    return key ? made(val_with(a, object, key, value)) : given_null(a, __func__, "key");
}

pawl_val pawl_parse(const char *json)
{
    arena *a = frame_arena();
    if (!a)
        return frame_missing();
    val v = json ? json_parse(a, slice_of(json)) : given_null(a, __func__, "text");
    return val_failed(v) ? frame_fail(v) : v;
}

const char *pawl_json(pawl_val v)
{
    arena *a = frame_arena();
    if (!a)
        return "";
    buf text = {0};
    const char *copy = json_write(&text, v, JSON_COMPACT) ? arena_copy(a, text.data, text.len) : NULL;
    buf_free(&text);
    if (!copy)
        frame_fail(val_out_of_memory());
    return copy ? copy : "";
}

pawl_val pawl_fail(const char *code, const char *format, ...)
{
    arena *a = frame_arena();
    if (!a)
        return frame_missing();
    code = code && *code ? code : "failed";
    if (!format)
        return made(val_fail(a, code, "%s", code));
    va_list args;
    va_start(args, format);
    val v = made(val_vfail(a, code, format, args));
    va_end(args);
    return v;
}

pawl_val pawl_fail_with(pawl_val failure, pawl_val data)
{
    arena *a = frame_arena();
    return a ? made(val_fail_with(a, failure, data)) : frame_missing();
}

bool pawl_failed(pawl_val v)
{
    return val_failed(v);
}

const char *pawl_failure_code(pawl_val v)
{
    return val_failure_code(v);
}

const char *pawl_failure_message(pawl_val v)
{
    return val_failure_message(v);
}

pawl_val pawl_failure_data(pawl_val v)
{
    return val_failure_data(v) ? val_failure_data(v) : val_null();
}
