#include "engine/value/node.h"

#include <string.h>

const char *val_kind_name(val_kind k)
{
    static const char *const names[] = {"null",  "a boolean", "an integer", "a number", "a string",
                                        "bytes", "a list",    "an object",  "a failure"};
    INVARIANT((size_t)k < COUNT_OF(names));
    return names[k];
}

bool val_failed_as(val v, const char *code)
{
    return val_failed(v) && strcmp(val_failure_code(v), code) == 0;
}

size_t val_len(val v)
{
    switch (val_kind_of(v)) {
    case VAL_STR:
    case VAL_BYTES:
        return NODE(string_node, v)->len;
    case VAL_LIST:
        return NODE(list_node, v)->count;
    case VAL_OBJECT:
        return NODE(object_node, v)->count;
    default:
        return 0;
    }
}

val val_at(val v, size_t index)
{
    if (index >= val_len(v))
        return NULL;
    if (v->kind == VAL_LIST)
        return NODE(list_node, v)->items[index];
    return v->kind == VAL_OBJECT ? node_member(NODE(object_node, v), index)->value : NULL;
}

slice val_key_at(val v, size_t index)
{
    bool present = val_kind_of(v) == VAL_OBJECT && index < val_len(v);
    return present ? node_member(NODE(object_node, v), index)->key : (slice){0};
}

bool val_is_true(val v)
{
    return v == val_bool(true);
}

const char *val_str_or(val v, const char *other)
{
    return val_kind_of(v) == VAL_STR ? NODE(string_node, v)->data : other;
}

bool val_is_str(val v, const char *text)
{
    return val_kind_of(v) == VAL_STR && slice_equal(val_slice(v), slice_of(text));
}

bool val_holds_str(val items, const char *text)
{
    for (size_t i = 0; i < val_len(items); i++)
        if (val_is_str(val_at(items, i), text))
            return true;
    return false;
}

slice val_slice(val v)
{
    if (val_kind_of(v) != VAL_STR && val_kind_of(v) != VAL_BYTES)
        return (slice){"", 0};
    return (slice){NODE(string_node, v)->data, NODE(string_node, v)->len};
}

const char *val_failure_code(val v)
{
    return val_failed(v) ? NODE(failure_node, v)->code.data : "";
}

const char *val_failure_message(val v)
{
    return val_failed(v) ? NODE(failure_node, v)->message.data : "";
}

val val_failure_data(val v)
{
    return val_failed(v) ? NODE(failure_node, v)->data : NULL;
}

static bool members_equal(val a, val b)
{
    if (val_len(a) != val_len(b))
        return false;
    for (size_t i = 0; i < val_len(a); i++) {
        val other = a->kind == VAL_LIST ? val_at(b, i) : val_getn(b, val_key_at(a, i));
        if (!other || !val_equal(val_at(a, i), other))
            return false;
    }
    return true;
}

bool val_equal(val a, val b)
{
    if (a == b)
        return true;
    if (val_is_number(a) && val_is_number(b))
        return val_compare_numbers(a, b) == 0;
    if (val_kind_of(a) != val_kind_of(b))
        return false;
    switch (val_kind_of(a)) {
    case VAL_STR:
    case VAL_BYTES:
        return slice_equal(val_slice(a), val_slice(b));
    case VAL_LIST:
    case VAL_OBJECT:
        return members_equal(a, b);
    case VAL_FAILURE:
        return slice_equal(NODE(failure_node, a)->code, NODE(failure_node, b)->code) &&
               slice_equal(NODE(failure_node, a)->message, NODE(failure_node, b)->message) &&
               val_equal(val_failure_data(a), val_failure_data(b));
    default:
        return val_is_null(a); /* each boolean exists once */
    }
}

bool val_has_item(val list, val item)
{
    for (size_t i = 0; val_at(list, i); i++)
        if (val_equal(val_at(list, i), item))
            return true;
    return false;
}

const char *val_get_str(val v, const char *key)
{
    return val_str_or(val_get(v, key), "");
}

bool val_key_is(val v, const char *key, const char *text)
{
    return val_is_str(val_get(v, key), text);
}

val val_or_null(val v)
{
    return v ? v : val_null();
}
