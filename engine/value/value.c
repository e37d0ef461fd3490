#include "engine/value/node.h"
#include "engine/value/utf8.h"
#include "journal/base/limits.h"

#include <stdio.h>
#include <string.h>

static const struct pawl_value NULL_VALUE = {.kind = VAL_NULL, .size = 1};
static const struct pawl_value TRUE_VALUE = {.kind = VAL_BOOL, .size = 1};
static const struct pawl_value FALSE_VALUE = {.kind = VAL_BOOL, .size = 1};

/* A refusal that needs no arena. The code is under 32 bytes, the message under 256. */
#define FIXED_REFUSAL(code, message) \
    { \
        {VAL_FAILURE, true, 1, 3 + sizeof(code) + sizeof(message) + (sizeof(message) > 32)}, \
            {(code), sizeof(code) - 1}, {(message), sizeof(message) - 1}, NULL \
    }

static const failure_node OUT_OF_MEMORY = FIXED_REFUSAL("memory", "out of memory");
static const failure_node NO_FRAME =
    FIXED_REFUSAL("invalid", "values need a frame, and this thread has none; call pawl_frame_open first");

val val_null(void)
{
    return &NULL_VALUE;
}

val val_bool(bool b)
{
    return b ? &TRUE_VALUE : &FALSE_VALUE;
}

val val_out_of_memory(void)
{
    return &OUT_OF_MEMORY.head;
}

val val_unless_starved(const arena *a, val v)
{
    return a->failed ? val_out_of_memory() : v;
}

val val_no_frame(void)
{
    return &NO_FRAME.head;
}

size_t node_header_size(size_t count)
{
    return count <= UINT8_MAX ? 3 : count <= UINT16_MAX ? 4 : 6;
}

static size_t packed_bytes_size(size_t len)
{
    return len + (len <= UINT8_MAX ? 2 : len <= UINT16_MAX ? 3 : 5);
}

size_t node_string_size(size_t len)
{
    return len < 32 ? len + 1 : packed_bytes_size(len);
}

size_t node_tokens(val v)
{
    switch (val_kind_of(v)) {
    case VAL_REAL:
        return NODE(real_node, v)->exact.len > 0 ? 2 : 1;
    case VAL_LIST:
        return NODE(list_node, v)->tokens;
    case VAL_OBJECT:
        return NODE(object_node, v)->tokens;
    case VAL_FAILURE:
        return 3 + (val_failure_data(v) ? node_tokens(val_failure_data(v)) : 0);
    default:
        return 1;
    }
}

val node_too_large(arena *a)
{
    return node_refuse(a, "limit", "a value is larger than the limit of %ld MiB; keep large data in a file",
                       LIMIT_VALUE_BYTES >> 20);
}

val node_seal(arena *a, struct pawl_value *head, val_kind kind, size_t size, size_t depth)
{
    if (size > LIMIT_VALUE_BYTES)
        return node_too_large(a);
    if (depth > LIMIT_VALUE_DEPTH)
        return node_refuse(a, "limit", "a value is nested deeper than the limit of %d levels",
                           LIMIT_VALUE_DEPTH);
    *head = (struct pawl_value){.kind = (uint8_t)kind, .depth = (uint16_t)depth, .size = (uint32_t)size};
    return head;
}

val node_string(arena *a, val_kind kind, slice data)
{
    if (data.len > LIMIT_VALUE_BYTES)
        return node_too_large(a);
    string_node *node = arena_alloc(a, sizeof *node + data.len + 1);
    if (!node)
        return val_out_of_memory();
    node->len = (uint32_t)data.len;
    if (data.len > 0)
        memcpy(node->data, data.data, data.len);
    node->data[data.len] = '\0';
    size_t size = kind == VAL_STR ? node_string_size(data.len) : packed_bytes_size(data.len);
    return node_seal(a, &node->head, kind, size, 0);
}

val val_str(arena *a, const char *text)
{
    return text ? val_strn(a, slice_of(text)) : val_null();
}

val val_strn(arena *a, slice text)
{
    if (text.len > LIMIT_VALUE_BYTES)
        return node_too_large(a);
    size_t valid = utf8_valid_len(text);
    if (valid < text.len)
        return node_refuse(a, "invalid",
                           "a string must be UTF-8, but has the byte 0x%02X at offset %zu; "
                           "use bytes for binary data",
                           (unsigned char)text.data[valid], valid);
    return node_string(a, VAL_STR, text);
}

val val_text(arena *a, slice text)
{
    if (utf8_valid_len(text) == text.len)
        return node_string(a, VAL_STR, text);
    buf repaired = {0};
    utf8_add_repaired(&repaired, text);
    val v = repaired.failed ? val_out_of_memory() : node_string(a, VAL_STR, buf_slice(&repaired));
    a->failed |= repaired.failed;
    buf_free(&repaired);
    return v;
}

val val_vstrf(arena *a, const char *format, va_list args)
{
    char small[256];
    va_list first;
    va_copy(first, args);
    int len = vsnprintf(small, sizeof small, format, first);
    va_end(first);
    if (len >= 0 && (size_t)len < sizeof small)
        return val_text(a, (slice){small, (size_t)len});
    buf large = {0};
    val v = buf_vprintf(&large, format, args) ? val_text(a, buf_slice(&large)) : val_out_of_memory();
    a->failed |= large.failed;
    buf_free(&large);
    return v;
}

val val_strf(arena *a, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    val v = val_vstrf(a, format, args);
    va_end(args);
    return v;
}

val val_bytes(arena *a, slice bytes)
{
    return node_string(a, VAL_BYTES, bytes);
}

/* `code` and `message` are in the arena already. */
static val make_failure(arena *a, slice code, slice message, val data, bool refusal)
{
    if (val_refused(data))
        return data;
    failure_node *node = arena_alloc(a, sizeof *node);
    if (!node)
        return val_out_of_memory();
    *node = (failure_node){.code = code, .message = message, .data = data};
    size_t size = node_header_size(3) + node_string_size(code.len) + node_string_size(message.len);
    val v =
        node_seal(a, &node->head, VAL_FAILURE, size + (data ? data->size : 0), 1U + (data ? data->depth : 0));
    node->head.refusal = refusal;
    return v;
}

val node_failure(arena *a, slice code, slice message, val data)
{
    code.data = arena_copy(a, code.data, code.len);
    message.data = arena_copy(a, message.data, message.len);
    return code.data && message.data ? make_failure(a, code, message, data, false) : val_out_of_memory();
}

PRINTF_LIKE(4, 0)
static val format_failure(arena *a, bool refusal, const char *code, const char *format, va_list args)
{
    val name = val_text(a, slice_of(code));
    val message = name->refusal ? name : val_vstrf(a, format, args);
    return message->refusal ? message : make_failure(a, val_slice(name), val_slice(message), NULL, refusal);
}

val node_refuse(arena *a, const char *code, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    val v = format_failure(a, true, code, format, args);
    va_end(args);
    return v;
}

val val_vfail(arena *a, const char *code, const char *format, va_list args)
{
    return format_failure(a, false, code, format, args);
}

val val_fail(arena *a, const char *code, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    val v = val_vfail(a, code, format, args);
    va_end(args);
    return v;
}

val val_fail_with(arena *a, val failure, val data)
{
    if (!val_failed(failure))
        return node_refuse(a, "invalid", "only a failure can carry data, but this is %s",
                           val_kind_name(val_kind_of(failure)));
    return node_failure(a, NODE(failure_node, failure)->code, NODE(failure_node, failure)->message, data);
}

val val_ordinary(arena *a, val v)
{
    return val_refused(v) ? val_fail_with(a, v, NULL) : v;
}

static val copy_list(arena *a, const list_node *list)
{
    list_node *copy = node_begin_list(a, list->count);
    if (!copy)
        return val_out_of_memory();
    for (size_t i = 0; i < list->count; i++)
        if (val_refused(copy->items[i] = val_copy(a, list->items[i])))
            return copy->items[i];
    return node_end_list(a, copy);
}

static val copy_object(arena *a, const object_node *object)
{
    object_node *copy = node_begin_object(a, object->count);
    if (!copy)
        return val_out_of_memory();
    for (size_t i = 0; i < object->count; i++) {
        const object_member *member = node_member(object, i);
        slice key = member->key;
        key.data = arena_copy(a, key.data, key.len);
        copy->members[i] = (object_member){key, val_copy(a, member->value)};
        if (!key.data || val_refused(copy->members[i].value))
            return val_out_of_memory();
    }
    return node_end_object(a, copy);
}

val val_copy(arena *a, val v)
{
    switch (val_kind_of(v)) {
    case VAL_INT:
        return val_int(a, NODE(int_node, v)->value);
    case VAL_REAL: {
        const real_node *real = NODE(real_node, v);
        return real->exact.len > 0 ? val_number(a, real->exact) : val_real(a, real->value);
    }
    case VAL_STR:
    case VAL_BYTES:
        return node_string(a, v->kind, val_slice(v));
    case VAL_LIST:
        return copy_list(a, NODE(list_node, v));
    case VAL_OBJECT:
        return copy_object(a, NODE(object_node, v));
    case VAL_FAILURE:
        if (v->refusal)
            return node_refuse(a, val_failure_code(v), "%s", val_failure_message(v));
        return val_fail_with(a, v, val_copy(a, val_failure_data(v)));
    default:
        return v;
    }
}
