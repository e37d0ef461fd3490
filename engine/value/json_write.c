#include "engine/value/json.h"

#include "engine/value/node.h"
#include "engine/value/utf8.h"

#include <sodium.h>
#include <string.h>

/* cJSON's printer changes numbers and ends strings and keys at a NUL, so text is written here directly. */

static void add_escape(buf *out, uint32_t code)
{
    static const char plain[] = "\"\\\b\f\n\r\t", letters[] = "\"\\bfnrt";
    const char *known = code < 0x80 ? memchr(plain, (int)code, sizeof plain - 1) : NULL;
    char escape[6] = {'\\', 'u'};
    if (known)
        escape[1] = letters[known - plain];
    for (size_t i = 0; i < 4; i++)
        escape[5 - i] = "0123456789abcdef"[code >> 4 * i & 0xF];
    buf_add(out, escape, known ? 2 : sizeof escape);
}

void json_write_string(buf *out, slice text)
{
    buf_add(out, "\"", 1);
    size_t written = 0;
    for (size_t at = 0; at < text.len; at++) {
        unsigned char byte = (unsigned char)text.data[at];
        uint32_t half = byte == 0xED ? utf8_half(slice_from(text, at)) : 0;
        if (byte >= ' ' && byte != '"' && byte != '\\' && !half)
            continue;
        buf_add(out, text.data + written, at - written);
        add_escape(out, half ? half : byte);
        at += half ? 2 : 0;
        written = at + 1;
    }
    if (written < text.len)
        buf_add(out, text.data + written, text.len - written);
    buf_add(out, "\"", 1);
}

static void write_base64(buf *out, slice bytes)
{
    size_t len = sodium_base64_encoded_len(bytes.len, sodium_base64_VARIANT_ORIGINAL); /* with a NUL */
    char *text = buf_extend(out, len + 1);
    if (!text)
        return;
    sodium_bin2base64(text + 1, len, (const unsigned char *)bytes.data, bytes.len,
                      sodium_base64_VARIANT_ORIGINAL);
    text[0] = text[len] = '"';
}

static void write_number(buf *out, val v)
{
    number_text room;
    slice text = val_number_text(v, &room);
    buf_add(out, text.data, text.len);
}

typedef struct {
    buf *out;
    bool indented;
    size_t depth;
} writer;

static void break_line(writer *w)
{
    char *line = w->indented ? buf_extend(w->out, 1 + 2 * w->depth) : NULL;
    if (line) {
        memset(line, ' ', 1 + 2 * w->depth);
        line[0] = '\n';
    }
}

/* A key whose data is NULL begins an item of a list. */
static void begin_member(writer *w, size_t index, slice key)
{
    if (index > 0)
        buf_add(w->out, ",", 1);
    break_line(w);
    if (key.data) {
        json_write_string(w->out, key);
        buf_add_str(w->out, w->indented ? ": " : ":");
    }
}

static void write_value(writer *w, val v);

static void write_failure_members(writer *w, const failure_node *failure)
{
    begin_member(w, 0, slice_of("code"));
    json_write_string(w->out, failure->code);
    begin_member(w, 1, slice_of("message"));
    json_write_string(w->out, failure->message);
    if (failure->data) {
        begin_member(w, 2, slice_of("data"));
        write_value(w, failure->data);
    }
}

static void write_container(writer *w, val v)
{
    const char *brackets = v->kind == VAL_LIST ? "[]" : "{}";
    buf_add(w->out, brackets, 1);
    w->depth++;
    if (val_failed(v))
        write_failure_members(w, NODE(failure_node, v));
    for (size_t i = 0; i < val_len(v) && !w->out->failed; i++) {
        begin_member(w, i, val_key_at(v, i));
        write_value(w, val_at(v, i));
    }
    w->depth--;
    if (val_failed(v) || val_len(v) > 0)
        break_line(w);
    buf_add(w->out, brackets + 1, 1);
}

static void write_value(writer *w, val v)
{
    switch (val_kind_of(v)) {
    case VAL_NULL:
        buf_add_str(w->out, "null");
        break;
    case VAL_BOOL:
        buf_add_str(w->out, val_is_true(v) ? "true" : "false");
        break;
    case VAL_INT:
    case VAL_REAL:
        write_number(w->out, v);
        break;
    case VAL_STR:
        json_write_string(w->out, val_slice(v));
        break;
    case VAL_BYTES:
        write_base64(w->out, val_slice(v));
        break;
    default:
        write_container(w, v);
    }
}

bool json_write(buf *out, val v, json_style style)
{
    write_value(&(writer){.out = out, .indented = style == JSON_INDENTED}, v);
    return !out->failed;
}

val json_text(arena *a, val v)
{
    if (val_refused(v))
        return v;
    buf text = {0};
    val result =
        json_write(&text, v, JSON_COMPACT) ? node_string(a, VAL_STR, buf_slice(&text)) : val_out_of_memory();
    a->failed |= text.failed;
    buf_free(&text);
    return result;
}

const char *json_excerpt(arena *a, val v)
{
    enum { SHOWN_BYTES = 80, LARGEST_WRITTEN = 4096 };
    buf text = {0};
    if (val_kind_of(v) == VAL_STR)
        json_write_string(&text, utf8_prefix(val_slice(v), SHOWN_BYTES + 4));
    else if (val_size(v) <= LARGEST_WRITTEN)
        json_write(&text, v, JSON_COMPACT);
    else
        return val_kind_name(val_kind_of(v));
    slice shown = utf8_prefix(buf_slice(&text), SHOWN_BYTES);
    const char *excerpt =
        arena_printf(a, "%.*s%s", (int)shown.len, shown.data, shown.len < text.len ? "..." : "");
    bool whole = excerpt && !text.failed;
    buf_free(&text);
    return whole ? excerpt : val_kind_name(val_kind_of(v));
}
