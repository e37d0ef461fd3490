/* cJSON prints a tree that borrows the value's strings. What it would change goes around it: numbers are
 * raw nodes, and NUL and lone surrogates are hidden as they are for parsing. */
#include "engine/value/json.h"

#include "engine/value/json_scan.h"
#include "engine/value/node.h"
#include "engine/value/utf8.h"

#include <cJSON.h>
#include <sodium.h>
#include <stdio.h>
#include <string.h>

/* What a hidden escape must stand for at the start of `text`, or -1. */
static int32_t code_to_hide(slice text)
{
    unsigned char byte = (unsigned char)text.data[0];
    if (byte == 0xED && utf8_half(text))
        return (int32_t)utf8_half(text);
    return byte == 0 ? 0 : text.data[0] == JSON_HIDDEN_ESCAPE ? 0xFFFD : -1;
}

static char *hidden_copy(arena *nodes, slice text)
{
    buf hidden = {0};
    size_t copied = 0;
    for (size_t at = 0; at < text.len; at++) {
        int32_t code = code_to_hide(slice_from(text, at));
        if (code < 0)
            continue;
        char escape[8];
        (void)snprintf(escape, sizeof escape, "%cu%04x", JSON_HIDDEN_ESCAPE, (uint16_t)code);
        buf_add(&hidden, text.data + copied, at - copied);
        buf_add_str(&hidden, escape);
        at += code == 0 || code == 0xFFFD ? 0 : 2;
        copied = at + 1;
    }
    if (copied < text.len)
        buf_add(&hidden, text.data + copied, text.len - copied);
    char *copy = hidden.failed ? NULL : arena_copy(nodes, hidden.data, hidden.len);
    nodes->failed |= hidden.failed;
    buf_free(&hidden);
    return copy;
}

/* A NUL follows `text`, as it does every string and key of a value. */
static char *c_string(arena *nodes, slice text)
{
    bool plain = strlen(text.data) == text.len && !memchr(text.data, 0xED, text.len);
    return plain ? (char *)text.data : hidden_copy(nodes, text);
}

static char *base64(arena *nodes, slice bytes)
{
    size_t size = sodium_base64_encoded_len(bytes.len, sodium_base64_VARIANT_ORIGINAL);
    char *text = arena_alloc(nodes, size);
    return text ? sodium_bin2base64(text, size, (const unsigned char *)bytes.data, bytes.len,
                                    sodium_base64_VARIANT_ORIGINAL)
                : NULL;
}

static char *digits(arena *nodes, val number)
{
    number_text room;
    slice text = val_number_text(number, &room);
    return arena_copy(nodes, text.data, text.len);
}

/* These leave the tree unfinished if nodes->failed is set. */
static void build(arena *nodes, cJSON *item, val v);

static cJSON *add_children(arena *nodes, cJSON *parent, size_t count)
{
    parent->child = count > 0 ? arena_array(nodes, count, sizeof(cJSON)) : NULL;
    for (size_t i = 1; parent->child && i < count; i++)
        parent->child[i - 1].next = &parent->child[i];
    return parent->child;
}

static void build_failure(arena *nodes, cJSON *item, const failure_node *failure)
{
    static const char *const keys[] = {"code", "message", "data"};
    const slice texts[] = {failure->code, failure->message};
    size_t count = failure->data ? 3 : 2;
    cJSON *members = add_children(nodes, item, count);
    for (size_t i = 0; members && i < count; i++) {
        members[i].string = (char *)keys[i];
        members[i].type = cJSON_String;
        if (i < COUNT_OF(texts))
            members[i].valuestring = c_string(nodes, texts[i]);
        else
            build(nodes, &members[i], failure->data);
    }
}

static void build_members(arena *nodes, cJSON *item, val v)
{
    cJSON *members = add_children(nodes, item, val_len(v));
    for (size_t i = 0; i < val_len(v) && members && !nodes->failed; i++) {
        if (v->kind == VAL_OBJECT)
            members[i].string = c_string(nodes, val_key_at(v, i));
        build(nodes, &members[i], val_at(v, i));
    }
}

static void build(arena *nodes, cJSON *item, val v)
{
    switch (val_kind_of(v)) {
    case VAL_NULL:
        item->type = cJSON_NULL;
        break;
    case VAL_BOOL:
        item->type = val_is_true(v) ? cJSON_True : cJSON_False;
        break;
    case VAL_INT:
    case VAL_REAL:
        item->type = cJSON_Raw;
        item->valuestring = digits(nodes, v);
        break;
    case VAL_STR:
    case VAL_BYTES:
        item->type = cJSON_String;
        item->valuestring = (v->kind == VAL_STR ? c_string : base64)(nodes, val_slice(v));
        break;
    case VAL_LIST:
    case VAL_OBJECT:
        item->type = v->kind == VAL_LIST ? cJSON_Array : cJSON_Object;
        build_members(nodes, item, v);
        break;
    case VAL_FAILURE:
        item->type = cJSON_Object;
        build_failure(nodes, item, NODE(failure_node, v));
    }
}

static void break_line(buf *out, size_t depth)
{
    buf_printf(out, "\n%*s", (int)(2 * depth), "");
}

/* cJSON's own layout uses tabs and keeps a list on one line, however long it is. */
static void add_indented(buf *out, const char *compact)
{
    size_t depth = 0;
    for (const char *c = compact, *end = NULL; *c; c = end) {
        end = c + 1;
        bool opens = *c == '[' || *c == '{';
        if (*c == '"') {
            while (*end != '"')
                end += *end == '\\' ? 2 : 1;
            end++;
        } else if (opens && (*end == ']' || *end == '}')) {
            opens = false;
            end++;
        } else if (*c == ']' || *c == '}') {
            break_line(out, --depth);
        }
        buf_add(out, c, (size_t)(end - c));
        depth += opens;
        if (opens || *c == ',')
            break_line(out, depth);
        else if (*c == ':')
            buf_add_str(out, " ");
    }
}

/* Frees `nodes`. `size` is a guess at the length of the text. */
static void print(buf *out, arena *nodes, const cJSON *tree, size_t size, json_style style)
{
    char *text = nodes->failed ? NULL : cJSON_PrintBuffered(tree, (int)(size + size / 4 + 64), false);
    arena_free(nodes);
    if (!text) {
        out->failed = true;
        return;
    }
    for (char *hidden = text; (hidden = strchr(hidden, JSON_HIDDEN_ESCAPE));)
        *hidden = '\\';
    if (style == JSON_INDENTED)
        add_indented(out, text);
    else
        buf_add_str(out, text);
    cJSON_free(text);
}

void json_write_string(buf *out, slice text)
{
    arena nodes = {0};
    cJSON item = {.type = cJSON_String, .valuestring = hidden_copy(&nodes, text)};
    print(out, &nodes, &item, 0, JSON_COMPACT);
}

bool json_write(buf *out, val v, json_style style)
{
    arena nodes = {0};
    cJSON tree = {0};
    build(&nodes, &tree, v);
    print(out, &nodes, &tree, val_size(v), style);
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
    a->failed |= text.failed;
    buf_free(&text);
    return whole ? excerpt : val_kind_name(val_kind_of(v));
}
