#include "sdk/http/placeholders.h"

#include "engine/value/json.h"

static size_t skip(slice text, size_t at, bool (*fits)(char c))
{
    while (at < text.len && fits(text.data[at]))
        at++;
    return at;
}

static bool is_space(char c)
{
    return c == ' ';
}

static bool is_of_name(char c)
{
    return (unsigned char)c > ' ' && c != '{' && c != '}' && c != '"';
}

static bool has_pair(slice text, size_t at, char c)
{
    return at + 2 <= text.len && text.data[at] == c && text.data[at + 1] == c;
}

bool placeholder_next(slice *rest, slice *before, slice *name)
{
    for (size_t at = 0; at < rest->len; at++) {
        if (!has_pair(*rest, at, '{'))
            continue;
        size_t start = skip(*rest, at + 2, is_space), end = skip(*rest, start, is_of_name);
        size_t close = skip(*rest, end, is_space);
        if (end == start || !has_pair(*rest, close, '}'))
            continue;
        *before = (slice){rest->data, at};
        *name = (slice){rest->data + start, end - start};
        *rest = slice_from(*rest, close + 2);
        return true;
    }
    return false;
}

bool placeholder_is_whole(slice text)
{
    slice before, name;
    return placeholder_next(&text, &before, &name) && before.len + text.len == 0;
}

slice placeholder_text(arena *a, val v)
{
    return val_slice(val_kind_of(v) == VAL_STR ? v : json_text(a, v));
}

val placeholders_list(arena *a, val found, val v)
{
    slice rest = val_slice(v), before, name;
    while (placeholder_next(&rest, &before, &name))
        found = val_with(a, found, val_slice(val_strn(a, name)).data, val_bool(true));
    for (size_t i = 0; val_at(v, i); i++)
        found = placeholders_list(a, found, val_at(v, i));
    return found;
}

static val fill_text(arena *a, slice rest, val values)
{
    bool whole = placeholder_is_whole(rest);
    buf out = {0};
    for (slice before, name; placeholder_next(&rest, &before, &name);) {
        val value = val_getn(values, name);
        if (whole || val_is_null(value)) {
            buf_free(&out);
            return whole ? value : NULL;
        }
        slice text = placeholder_text(a, value);
        buf_add(&out, before.data, before.len);
        buf_add(&out, text.data, text.len);
    }
    buf_add(&out, rest.data, rest.len);
    a->failed |= out.failed;
    val filled = out.failed ? val_out_of_memory() : val_text(a, buf_slice(&out));
    buf_free(&out);
    return filled;
}

val placeholders_fill(arena *a, val v, val values)
{
    val_kind kind = val_kind_of(v);
    if (kind != VAL_LIST && kind != VAL_OBJECT)
        return kind == VAL_STR ? fill_text(a, val_slice(v), values) : v;
    val filled = kind == VAL_LIST ? val_list(a, NULL, 0) : val_object(a, NULL, NULL);
    for (size_t i = 0; i < val_len(v); i++) {
        val member = placeholders_fill(a, val_at(v, i), values);
        if (member)
            filled = kind == VAL_LIST ? val_append(a, filled, member)
                                      : val_with(a, filled, val_key_at(v, i).data, member);
    }
    return filled;
}
