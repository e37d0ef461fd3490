#include "workers/base/secrets.h"

#include "engine/value/json.h"
#include "journal/base/limits.h"
#include "sdk/http/url.h"

#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

struct secret {
    slice text;
    const char *mark;
    secret *next;
};

static bool add_form(secrets *s, arena *a, const char *mark, slice text)
{
    for (const secret *each = s->first; each; each = each->next)
        if (slice_equal(each->text, text))
            return true;
    secret *added = ARENA_NEW(a, secret);
    const char *copy = arena_copy(a, text.data, text.len);
    if (!added || !copy || !mark)
        return false;
    *added = (secret){{copy, text.len}, mark, s->first};
    s->first = added;
    return true;
}

/* A value that was read from a file often ends in a newline, which programs drop before they print it. */
static slice trimmed(const char *value)
{
    slice text = slice_of(value + strspn(value, " \t\r\n"));
    while (text.len > 0 && strchr(" \t\r\n", text.data[text.len - 1]))
        text.len--;
    return text;
}

slice secrets_read(const char *name)
{
    const char *value = getenv(name);
    return trimmed(value ? value : "");
}

bool secrets_add(secrets *s, arena *a, const char *name, const char *value)
{
    slice plain = trimmed(value);
    if (plain.len < LIMIT_SECRET_LEAST_BYTES)
        return true;
    const char *mark = arena_printf(a, "[secret %s]", name);
    slice quoted = val_slice(json_text(a, val_text(a, plain)));
    if (quoted.len < 2)
        return false;
    slice escaped = {quoted.data + 1, quoted.len - 2};
    buf in_url = {0};
    url_add_encoded(&in_url, plain);
    bool added = !in_url.failed && add_form(s, a, mark, plain) && add_form(s, a, mark, escaped) &&
                 add_form(s, a, mark, buf_slice(&in_url));
    buf_free(&in_url);
    return added;
}

bool secrets_add_named(secrets *s, arena *a, val hide)
{
    for (size_t i = 0; i < val_len(hide); i++) {
        const char *name = val_key_at(hide, i).data;
        slice value = secrets_read(name);
        if ((int64_t)value.len >= val_int_or(val_at(hide, i), 0) && !secrets_add(s, a, name, value.data))
            return false;
    }
    return true;
}

/* How many bytes at the start of `text` spell `byte`, or 0. Writers of JSON and of URLs differ in which bytes
 * they escape, so each may come either way. Sets *undecided if more text could spell it. */
static size_t spells(slice text, char byte, bool *undecided)
{
    *undecided |= text.len == 0;
    if (text.len == 0 || text.data[0] == byte)
        return text.len > 0;
    if (text.data[0] != '%' && text.data[0] != '\\')
        return 0;
    char escape[sizeof "\\u0000"] = "\\/";
    if (byte != '/' || text.data[0] == '%' || (text.len > 1 && text.data[1] != '/'))
        (void)snprintf(escape, sizeof escape, "%s%02x", text.data[0] == '%' ? "%" : "\\u00",
                       (unsigned char)byte);
    size_t len = strlen(escape);
    bool agrees = strncasecmp(text.data, escape, len < text.len ? len : text.len) == 0;
    *undecided |= agrees && text.len < len;
    return agrees && text.len >= len ? len : 0;
}

/* The length of the longest secret that `text` starts with, or 0. Sets *undecided if more text could make a
 * longer one. */
static size_t starting(const secrets *s, slice text, const char **mark, bool *undecided)
{
    size_t longest = 0;
    for (const secret *each = s->first; each; each = each->next) {
        size_t len = 0, step = 1;
        for (size_t i = 0; step > 0 && i < each->text.len; i++, len += step)
            step = spells(slice_from(text, len), each->text.data[i], undecided);
        if (step > 0 && len > longest) {
            longest = len;
            *mark = each->mark;
        }
    }
    return longest;
}

/* Returns how much of `text` it used. */
static size_t filter(const secrets *s, slice text, bool last, buf *out)
{
    size_t copied = 0, at = s->first ? 0 : text.len;
    while (at < text.len) {
        bool undecided = false;
        const char *mark = NULL;
        size_t found = starting(s, slice_from(text, at), &mark, &undecided);
        if (undecided && !last)
            break;
        if (found) {
            buf_add(out, text.data + copied, at - copied);
            buf_add_str(out, mark);
            copied = at + found;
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
