#include "sdk/schema/place.h"

#include "engine/value/json.h"
#include "engine/value/json_scan.h"
#include "engine/value/utf8.h"
#include "sdk/value/text.h"

#include <string.h>

void schema_place_write(buf *out, const schema_place *at)
{
    enum { SHOWN_KEY_BYTES = 60 };
    static const char word[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_$";
    if (!at) {
        buf_add_str(out, "$");
        return;
    }
    schema_place_write(out, at->outer);
    slice key = at->key;
    if (!key.data) {
        buf_printf(out, "[%zu]", at->index);
    } else if (key.len > 0 && key.len <= SHOWN_KEY_BYTES && strspn(key.data, word) == key.len) {
        buf_printf(out, ".%s", key.data);
    } else {
        buf_add_str(out, "[");
        json_write_string(out, utf8_prefix(key, SHOWN_KEY_BYTES));
        buf_add_str(out, key.len > SHOWN_KEY_BYTES ? "...]" : "]");
    }
}

val schema_place_path(arena *a, const schema_place *at)
{
    if (!at)
        return val_list(a, NULL, 0);
    val last = at->key.data ? val_text(a, at->key) : val_int(a, (int64_t)at->index);
    return val_append(a, schema_place_path(a, at->outer), last);
}

/* Both decode in place: no escape is shorter than what it stands for. */
static size_t decode_percents(char *text, size_t len)
{
    size_t kept = 0;
    for (size_t at = 0; at < len; at++) {
        int32_t byte = -1;
        if (text[at] == '%' && at + 2 < len)
            byte = json_hex4((slice){(const char[]){'0', '0', text[at + 1], text[at + 2]}, 4});
        text[kept++] = (char)(byte < 0 ? text[at] : byte);
        at += byte < 0 ? 0 : 2;
    }
    return kept;
}

static size_t decode_tildes(char *text, size_t len)
{
    size_t kept = 0;
    for (size_t at = 0; at < len; at++) {
        bool escape = text[at] == '~' && at + 1 < len && (text[at + 1] == '0' || text[at + 1] == '1');
        at += escape;
        text[kept++] = (char)(!escape ? text[at] : text[at] == '0' ? '~' : '/');
    }
    return kept;
}

static val follow(val target, char *pointer, size_t len)
{
    char *end = pointer + decode_percents(pointer, len);
    while (target && pointer < end) {
        if (*pointer++ != '/')
            return NULL;
        char *slash = memchr(pointer, '/', (size_t)(end - pointer)), *next = slash ? slash : end;
        slice token = {pointer, decode_tildes(pointer, (size_t)(next - pointer))};
        target = val_kind_of(target) == VAL_LIST ? val_at(target, text_parse_index(token))
                                                 : val_getn(target, token);
        pointer = next;
    }
    return target;
}

val schema_resolve(arena *a, val root, val reference)
{
    slice fragment = val_slice(reference), id = val_slice(val_get(root, "$id"));
    slice document = text_take_until(&fragment, '#');
    if (document.len > 0 && !slice_equal(document, text_take_until(&id, '#')))
        return NULL;
    buf pointer = {0};
    val target =
        buf_add(&pointer, fragment.data, fragment.len) ? follow(root, pointer.data, pointer.len) : NULL;
    a->failed |= pointer.failed;
    buf_free(&pointer);
    return target;
}
