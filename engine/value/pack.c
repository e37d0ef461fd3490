#include "engine/value/pack.h"

#include "engine/value/node.h"
#include "engine/value/utf8.h"
#include "journal/base/limits.h"

#include <msgpack.h>
#include <string.h>

/* A header is an extension of one of these types. It holds a big-endian count in 1, 2 or 4 bytes. */
enum {
    HEADER_LIST = 1,    /* that many values follow */
    HEADER_OBJECT = 2,  /* that many pairs of a string and a value */
    HEADER_FAILURE = 3, /* 2: a code and a message; 3: data as well */
    HEADER_NUMBER = 4   /* 1: a string with a number that a double would change */
};

/* Sizes are known beforehand, so the packer writes into room that is already there. */
typedef struct {
    char *next, *end;
} room;

static inline int write_bytes(void *context, const char *data, size_t len)
{
    room *r = context;
    INVARIANT(len <= (size_t)(r->end - r->next));
    memcpy(r->next, data, len);
    r->next += len;
    return 0;
}

/* Made anew for each call, so that the compiler sees which function writes. */
#define PACKER(r) (&(msgpack_packer){(r), write_bytes})

static void pack_header(room *r, int8_t type, size_t count)
{
    size_t len = node_header_size(count) - 2;
    unsigned char bytes[4] = {(unsigned char)(count >> 24), (unsigned char)(count >> 16),
                              (unsigned char)(count >> 8), (unsigned char)count};
    msgpack_pack_ext(PACKER(r), len, type);
    msgpack_pack_ext_body(PACKER(r), bytes + sizeof bytes - len, len);
}

static void pack_string(room *r, slice text)
{
    msgpack_pack_str(PACKER(r), text.len);
    msgpack_pack_str_body(PACKER(r), text.data, text.len);
}

static void pack_scalar(room *r, val v)
{
    switch (val_kind_of(v)) {
    case VAL_BOOL:
        (val_is_true(v) ? msgpack_pack_true : msgpack_pack_false)(PACKER(r));
        break;
    case VAL_INT:
        msgpack_pack_int64(PACKER(r), NODE(int_node, v)->value);
        break;
    case VAL_REAL:
        if (NODE(real_node, v)->exact.len == 0) {
            msgpack_pack_double(PACKER(r), NODE(real_node, v)->value);
            break;
        }
        pack_header(r, HEADER_NUMBER, 1);
        pack_string(r, NODE(real_node, v)->exact);
        break;
    case VAL_STR:
        pack_string(r, val_slice(v));
        break;
    case VAL_BYTES:
        msgpack_pack_bin(PACKER(r), val_len(v));
        msgpack_pack_bin_body(PACKER(r), val_slice(v).data, val_len(v));
        break;
    default:
        msgpack_pack_nil(PACKER(r));
    }
}

static void pack_value(room *r, val v)
{
    val_kind kind = val_kind_of(v);
    if (kind == VAL_LIST) {
        const list_node *list = NODE(list_node, v);
        pack_header(r, HEADER_LIST, list->count);
        for (size_t i = 0; i < list->count; i++)
            pack_value(r, list->items[i]);
    } else if (kind == VAL_OBJECT) {
        const object_node *object = NODE(object_node, v);
        pack_header(r, HEADER_OBJECT, object->count);
        for (size_t i = 0; i < object->count; i++) {
            const object_member *member = node_member(object, i);
            pack_string(r, member->key);
            pack_value(r, member->value);
        }
    } else if (kind == VAL_FAILURE) {
        const failure_node *failure = NODE(failure_node, v);
        pack_header(r, HEADER_FAILURE, failure->data ? 3 : 2);
        pack_string(r, failure->code);
        pack_string(r, failure->message);
        if (failure->data)
            pack_value(r, failure->data);
    } else {
        pack_scalar(r, v);
    }
}

static size_t measure_fields(const val *fields, size_t count, size_t *tokens)
{
    size_t size = 0;
    for (size_t i = 0; i < count; i++) {
        size += val_size(fields[i]);
        *tokens += node_tokens(fields[i]);
    }
    INVARIANT(*tokens <= UINT32_MAX);
    return size + (*tokens < 16 ? 1 : *tokens <= UINT16_MAX ? 3 : 5);
}

static bool pack_fields(char *start, size_t size, const val *fields, size_t count, size_t tokens)
{
    if (!start)
        return false;
    room r = {start, start + size};
    msgpack_pack_array(PACKER(&r), tokens);
    for (size_t i = 0; i < count; i++)
        pack_value(&r, fields[i]);
    INVARIANT(r.next == r.end);
    return true;
}

bool val_pack_fields(buf *out, const val *fields, size_t count)
{
    size_t tokens = 0;
    size_t size = measure_fields(fields, count, &tokens);
    return pack_fields(buf_extend(out, size), size, fields, count, tokens);
}

slice val_packed_fields(arena *a, const val *fields, size_t count)
{
    size_t tokens = 0;
    size_t size = measure_fields(fields, count, &tokens);
    char *start = arena_alloc(a, size);
    return pack_fields(start, size, fields, count, tokens) ? (slice){start, size} : (slice){0};
}

bool val_pack(buf *out, val v)
{
    return val_pack_fields(out, &v, 1);
}

typedef struct {
    arena *arena;
    slice packed;
    size_t offset;
    /* Tokens that no header has claimed yet. There are never more than bytes, and a header claims its members
     * before room is made for them, so forged counts cannot add up to more than the input. */
    size_t unclaimed;
    msgpack_zone unused_zone; /* msgpack-c allocates only for arrays and maps, which it is never shown */
    msgpack_object token;
} reader;

static size_t big_endian(const char *bytes, size_t len)
{
    size_t number = 0;
    for (size_t i = 0; i < len; i++)
        number = number << 8 | (unsigned char)bytes[i];
    return number;
}

/* msgpack-c would reserve whatever the array's header claims, so that header is read here. */
static bool open_array(reader *r)
{
    unsigned char lead = r->packed.len > 0 ? (unsigned char)r->packed.data[0] : 0;
    r->offset = lead == 0xDC ? 3 : lead == 0xDD ? 5 : 1;
    if ((r->offset == 1 && (lead & 0xF0) != 0x90) || r->offset > r->packed.len)
        return false;
    r->unclaimed = r->offset == 1 ? lead & 0x0FU : big_endian(r->packed.data + 1, r->offset - 1);
    return r->unclaimed <= r->packed.len - r->offset;
}

static bool claim(reader *r, size_t tokens)
{
    if (tokens > r->unclaimed)
        return false;
    r->unclaimed -= tokens;
    return true;
}

/* Most tokens are small numbers and short strings, and to set msgpack-c up costs many times what they do. */
static bool next_is_small(reader *r, unsigned char lead)
{
    enum { FIXED_STRING = 0xA0, NIL = 0xC0, UINT8 = 0xCC, UINT16 = 0xCD, STRING8 = 0xD9 };
    const char *after = r->packed.data + r->offset + 1;
    size_t left = r->packed.len - r->offset - 1;
    size_t extra = lead == UINT16 ? 2 : lead == UINT8 || lead == STRING8;
    if (extra > left)
        return false;
    size_t number = extra ? big_endian(after, extra) : lead;
    if (lead < 0x80 || lead == UINT8 || lead == UINT16) {
        r->token.type = MSGPACK_OBJECT_POSITIVE_INTEGER;
        r->token.via.u64 = number;
    } else if (lead == STRING8 || (lead >= FIXED_STRING && lead < NIL)) {
        size_t len = extra ? number : number - FIXED_STRING;
        if (len > left - extra)
            return false;
        r->token.type = MSGPACK_OBJECT_STR;
        r->token.via.str = (msgpack_object_str){(uint32_t)len, after + extra};
        extra += len;
    } else {
        return false;
    }
    r->offset += 1 + extra;
    return true;
}

static bool next_token(reader *r)
{
    if (r->offset == r->packed.len)
        return false;
    unsigned char lead = (unsigned char)r->packed.data[r->offset];
    if (next_is_small(r, lead))
        return true;
    bool nested = (lead >= 0x80 && lead <= 0x9F) || (lead >= 0xDC && lead <= 0xDF);
    bool long_extension = lead >= 0xC7 && lead <= 0xC9;
    return !nested && !long_extension &&
           msgpack_unpack(r->packed.data, r->packed.len, &r->offset, &r->unused_zone, &r->token) > 0;
}

static bool token_text(const reader *r, slice *text)
{
    if (r->token.type != MSGPACK_OBJECT_STR)
        return false;
    *text = (slice){r->token.via.str.ptr, r->token.via.str.size};
    return utf8_carried_len(*text) == text->len;
}

static bool read_text(reader *r, slice *text)
{
    return next_token(r) && token_text(r, text);
}

/* These return NULL for bad bytes and for lack of memory alike. */
static val read_value(reader *r, size_t depth);

static val read_list(reader *r, size_t count, size_t depth)
{
    list_node *list = claim(r, count) ? node_begin_list(r->arena, count) : NULL;
    if (!list)
        return NULL;
    for (size_t i = 0; i < count; i++)
        if (!(list->items[i] = read_value(r, depth)))
            return NULL;
    return node_end_list(r->arena, list);
}

static val read_object(reader *r, size_t count, size_t depth)
{
    object_node *object = claim(r, count * 2) ? node_begin_object(r->arena, count) : NULL;
    if (!object)
        return NULL;
    for (object_member *member = object->members; member < object->members + count; member++) {
        if (!read_text(r, &member->key))
            return NULL;
        member->key.data = arena_copy(r->arena, member->key.data, member->key.len);
        if (!member->key.data || !(member->value = read_value(r, depth)))
            return NULL;
    }
    val v = node_end_object(r->arena, object);
    return val_len(v) == count ? v : NULL;
}

static val read_failure(reader *r, size_t count, size_t depth)
{
    slice code, message;
    if (count < 2 || count > 3 || !claim(r, count) || !read_text(r, &code) || !read_text(r, &message))
        return NULL;
    val data = count == 3 ? read_value(r, depth) : NULL;
    return count == 3 && !data ? NULL : node_failure(r->arena, code, message, data);
}

static val read_after_header(reader *r, size_t depth)
{
    if (r->token.via.ext.size > 4)
        return NULL;
    int8_t type = r->token.via.ext.type;
    size_t count = big_endian(r->token.via.ext.ptr, r->token.via.ext.size);
    slice text;
    if (type == HEADER_NUMBER)
        return count == 1 && claim(r, 1) && read_text(r, &text) ? val_number(r->arena, text) : NULL;
    if (depth == LIMIT_VALUE_DEPTH)
        return NULL;
    if (type == HEADER_LIST)
        return read_list(r, count, depth + 1);
    if (type == HEADER_OBJECT)
        return read_object(r, count, depth + 1);
    return type == HEADER_FAILURE ? read_failure(r, count, depth + 1) : NULL;
}

static val token_value(const reader *r)
{
    const msgpack_object_union *token = &r->token.via;
    slice text;
    switch (r->token.type) {
    case MSGPACK_OBJECT_NIL:
        return val_null();
    case MSGPACK_OBJECT_BOOLEAN:
        return val_bool(token->boolean);
    case MSGPACK_OBJECT_POSITIVE_INTEGER:
        return token->u64 <= INT64_MAX ? val_int(r->arena, (int64_t)token->u64) : NULL;
    case MSGPACK_OBJECT_NEGATIVE_INTEGER:
        return val_int(r->arena, token->i64);
    case MSGPACK_OBJECT_FLOAT64:
        return val_real(r->arena, token->f64);
    case MSGPACK_OBJECT_BIN:
        return val_bytes(r->arena, (slice){token->bin.ptr, token->bin.size});
    default:
        return token_text(r, &text) ? node_string(r->arena, VAL_STR, text) : NULL;
    }
}

static val read_value(reader *r, size_t depth)
{
    if (!next_token(r))
        return NULL;
    val v = r->token.type == MSGPACK_OBJECT_EXT ? read_after_header(r, depth) : token_value(r);
    return v && !v->refusal ? v : NULL;
}

bool val_unpack_fields(arena *a, slice packed, val *fields, size_t count)
{
    reader r = {.arena = a, .packed = packed};
    for (size_t i = 0; i < count; i++)
        fields[i] = NULL;
    if (!open_array(&r))
        return false;
    for (size_t i = 0; i < count && claim(&r, 1); i++)
        if (!(fields[i] = read_value(&r, 0)))
            return false;
    return r.unclaimed > 0 || r.offset == packed.len;
}
