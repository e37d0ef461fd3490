#include "journal/runs/txn/envelope.h"

#include <string.h>

enum { ZONE_BYTES = 2048, MOST_NUMBERS = 16, DIGIT_BITS = 7, MORE = 1 << DIGIT_BITS, MOST_DIGITS = 10 };

static inline int append(void *packed, const char *bytes, size_t len)
{
    return buf_add(packed, bytes, len) ? 0 : -1;
}

#define PACKER(t) (&(msgpack_packer){&(t)->packed, append})

void pack_begin(txn *t, size_t field_count)
{
    if (t->packed.failed)
        buf_free(&t->packed);
    buf_truncate(&t->packed, 0);
    msgpack_pack_array(PACKER(t), field_count);
}

void pack_number(txn *t, uint64_t number)
{
    msgpack_pack_uint64(PACKER(t), number);
}

void pack_signed(txn *t, int64_t number)
{
    msgpack_pack_int64(PACKER(t), number);
}

void pack_bytes(txn *t, slice bytes)
{
    if (bytes.len == 0) {
        msgpack_pack_nil(PACKER(t));
    } else if (bytes.len > UINT32_MAX) {
        txn_fail(t, "a body of %zu bytes is too large to store", bytes.len);
    } else {
        msgpack_pack_bin(PACKER(t), bytes.len);
        msgpack_pack_bin_body(PACKER(t), bytes.data, bytes.len);
    }
}

void pack_numbers(txn *t, const uint64_t *numbers, size_t count)
{
    unsigned char digits[MOST_NUMBERS * MOST_DIGITS];
    size_t len = 0;
    INVARIANT(count <= MOST_NUMBERS);
    for (size_t i = 0; i < count; i++) {
        uint64_t rest = numbers[i];
        for (; rest >= MORE; rest >>= DIGIT_BITS)
            digits[len++] = (unsigned char)(rest | MORE);
        digits[len++] = (unsigned char)rest;
    }
    pack_bytes(t, (slice){(const char *)digits, len});
}

void pack_digest(txn *t, const digest *d)
{
    pack_bytes(t, digest_is_zero(d) ? (slice){0} : digest_slice(d));
}

slice pack_end(txn *t)
{
    txn_need(t, t->packed.failed ? NULL : t->packed.data);
    return buf_slice(&t->packed);
}

void pack_put(txn *t, kv_table table, const key *k)
{
    txn_put(t, table, k, pack_end(t));
}

static msgpack_unpack_return read_array(txn *t, slice bytes, fields *f)
{
    *f = (fields){.txn = t};
    if (t->zone)
        msgpack_zone_clear(t->zone);
    else if (!(t->zone = txn_need(t, msgpack_zone_new(ZONE_BYTES))))
        return MSGPACK_UNPACK_NOMEM_ERROR;
    msgpack_object array;
    size_t offset = 0;
    msgpack_unpack_return result = msgpack_unpack(bytes.data, bytes.len, &offset, t->zone, &array);
    if (result != MSGPACK_UNPACK_SUCCESS)
        return result;
    if (array.type != MSGPACK_OBJECT_ARRAY)
        return MSGPACK_UNPACK_PARSE_ERROR;
    f->next = array.via.array.ptr;
    f->left = array.via.array.size;
    return result;
}

bool unpack_array(txn *t, slice bytes, fields *f)
{
    return read_array(t, bytes, f) == MSGPACK_UNPACK_SUCCESS;
}

bool unpack(txn *t, slice value, fields *f)
{
    if (t->kv.writable)
        value = txn_copy(t, &t->scratch, value);
    msgpack_unpack_return result = read_array(t, value, f);
    if (result == MSGPACK_UNPACK_NOMEM_ERROR)
        txn_need(t, NULL);
    return result == MSGPACK_UNPACK_SUCCESS || txn_damaged(t, "a stored value is not an envelope");
}

bool unpack_get(txn *t, kv_table table, const key *k, fields *f)
{
    slice value;
    return txn_get(t, table, k, &value) && unpack(t, value, f);
}

/* The next field, if it has one of the two types. */
static const msgpack_object *take(fields *f, msgpack_object_type one, msgpack_object_type other)
{
    if (f->left == 0 || (f->next->type != one && f->next->type != other)) {
        f->left = 0;
        txn_damaged(f->txn, "a stored value lacks a field");
        return NULL;
    }
    f->left--;
    return f->next++;
}

uint64_t take_number(fields *f)
{
    const msgpack_object *field = take(f, MSGPACK_OBJECT_POSITIVE_INTEGER, MSGPACK_OBJECT_POSITIVE_INTEGER);
    return field ? field->via.u64 : 0;
}

int64_t take_signed(fields *f)
{
    const msgpack_object *field = take(f, MSGPACK_OBJECT_POSITIVE_INTEGER, MSGPACK_OBJECT_NEGATIVE_INTEGER);
    return field ? field->via.i64 : 0;
}

slice take_bytes(fields *f)
{
    const msgpack_object *field = take(f, MSGPACK_OBJECT_BIN, MSGPACK_OBJECT_NIL);
    if (!field || field->type == MSGPACK_OBJECT_NIL)
        return (slice){"", 0};
    return (slice){field->via.bin.ptr, field->via.bin.size};
}

void take_numbers(fields *f, uint64_t *numbers, size_t count)
{
    slice digits = take_bytes(f);
    size_t at = 0;
    for (size_t i = 0; i < count; i++) {
        uint64_t number = 0;
        unsigned digit = MORE;
        for (unsigned shift = 0; (digit & MORE) && at < digits.len && shift < 64; shift += DIGIT_BITS) {
            digit = (unsigned char)digits.data[at++];
            number |= (uint64_t)(digit & (MORE - 1)) << shift;
        }
        if (digit & MORE)
            txn_damaged(f->txn, "a stored value lacks a number");
        numbers[i] = number;
    }
}

digest take_digest(fields *f)
{
    digest d = {0};
    slice bytes = take_bytes(f);
    if (bytes.len == sizeof d.bytes)
        memcpy(d.bytes, bytes.data, sizeof d.bytes);
    else if (bytes.len > 0)
        txn_damaged(f->txn, "a stored hash has the wrong length");
    return d;
}
