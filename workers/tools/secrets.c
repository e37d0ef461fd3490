#include "workers/tools/secrets.h"

#include "engine/value/json.h"
#include "journal/base/limits.h"

#include <string.h>

struct secret {
    slice text;
    const char *mark;
    secret *next;
};

static bool add_form(secrets *s, arena *a, const char *mark, slice text)
{
    secret *added = ARENA_NEW(a, secret);
    const char *copy = arena_copy(a, text.data, text.len);
    if (!added || !copy || !mark)
        return false;
    *added = (secret){{copy, text.len}, mark, s->first};
    s->first = added;
    return true;
}

bool secrets_add(secrets *s, arena *a, const char *name, const char *value)
{
    slice plain = slice_of(value);
    /* A value that was read from a file often ends in a newline, which programs drop before they print it. */
    while (plain.len > 0 && strchr(" \t\r\n", plain.data[plain.len - 1]))
        plain.len--;
    if (plain.len < LIMIT_SECRET_LEAST_BYTES)
        return true;
    const char *mark = arena_printf(a, "[secret %s]", name);
    slice quoted = val_slice(json_text(a, val_text(a, plain)));
    if (quoted.len < 2 || !add_form(s, a, mark, plain))
        return false;
    slice escaped = {quoted.data + 1, quoted.len - 2};
    return slice_equal(escaped, plain) || add_form(s, a, mark, escaped);
}

/* The longest secret that `text` starts with. Sets *undecided if more text could make a longer one. */
static const secret *starting(const secrets *s, slice text, bool *undecided)
{
    const secret *longest = NULL;
    for (const secret *each = s->first; each; each = each->next) {
        size_t len = each->text.len < text.len ? each->text.len : text.len;
        if (each->text.data[0] != text.data[0] || memcmp(each->text.data, text.data, len) != 0)
            continue;
        if (len < each->text.len)
            *undecided = true;
        else if (!longest || len > longest->text.len)
            longest = each;
    }
    return longest;
}

/* Returns how much of `text` it used. */
static size_t filter(const secrets *s, slice text, bool last, buf *out)
{
    size_t copied = 0, at = s->first ? 0 : text.len;
    while (at < text.len) {
        bool undecided = false;
        const secret *found = starting(s, (slice){text.data + at, text.len - at}, &undecided);
        if (undecided && !last)
            break;
        if (found) {
            buf_add(out, text.data + copied, at - copied);
            buf_add_str(out, found->mark);
            copied = at + found->text.len;
        }
        at = found ? copied : at + 1;
    }
    buf_add(out, text.data + copied, at - copied);
    return at;
}

void secrets_filter(const secrets *s, buf *pending, bool last, buf *out)
{
    out->failed |= pending->failed;
    buf_drop_front(pending, filter(s, buf_slice(pending), last, out));
}

static val hide_text(const secrets *s, arena *a, slice text)
{
    buf out = {0};
    filter(s, text, true, &out);
    val hidden = out.failed ? val_out_of_memory() : val_text(a, buf_slice(&out));
    buf_free(&out);
    return hidden;
}

static val hide_members(const secrets *s, arena *a, val v)
{
    size_t count = val_len(v);
    bool keyed = val_kind_of(v) == VAL_OBJECT;
    val *members = arena_array(a, count, sizeof(val));
    slice *keys = arena_array(a, keyed ? count : 0, sizeof(slice));
    if (!members || !keys)
        return val_out_of_memory();
    for (size_t i = 0; i < count; i++) {
        members[i] = secrets_hide(s, a, val_at(v, i));
        if (!keyed)
            continue;
        val key = hide_text(s, a, val_key_at(v, i));
        if (val_failed(key))
            return key;
        keys[i] = val_slice(key);
    }
    return keyed ? val_object_of(a, keys, members, count) : val_list(a, members, count);
}

static val hide_failure(const secrets *s, arena *a, val v)
{
    val message = hide_text(s, a, slice_of(val_failure_message(v)));
    if (val_failed(message))
        return message;
    val hidden = val_fail(a, val_failure_code(v), "%s", val_slice(message).data);
    val data = val_failure_data(v);
    return data ? val_fail_with(a, hidden, secrets_hide(s, a, data)) : hidden;
}

val secrets_hide(const secrets *s, arena *a, val v)
{
    if (!s->first)
        return v;
    switch (val_kind_of(v)) {
    case VAL_STR:
        return hide_text(s, a, val_slice(v));
    case VAL_LIST:
    case VAL_OBJECT:
        return hide_members(s, a, v);
    case VAL_FAILURE:
        return hide_failure(s, a, v);
    default:
        return v;
    }
}
