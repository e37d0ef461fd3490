#include "journal/postgres/tables/codec.h"

#include <endian.h>

enum { MOST_SEED_NUMBERS = 12, LONGEST_NUMBER = 10 };

uint64_t pg_seed(char kind, const uint64_t *numbers, size_t count)
{
    uint64_t ordered[MOST_SEED_NUMBERS];
    INVARIANT(count <= MOST_SEED_NUMBERS);
    for (size_t i = 0; i < count; i++)
        ordered[i] = htobe64(numbers[i]);
    return hash_checksum((slice){(const char *)ordered, count * sizeof *ordered}, (uint64_t)kind);
}

void pg_put_number(buf *out, uint64_t number)
{
    unsigned char bytes[LONGEST_NUMBER];
    size_t len = 0;
    for (; number > 127; number >>= 7)
        bytes[len++] = (unsigned char)(number | 128);
    bytes[len++] = (unsigned char)number;
    buf_add(out, bytes, len);
}

void pg_put_signed(buf *out, int64_t number)
{
    pg_put_number(out, number < 0 ? ~((uint64_t)number << 1) : (uint64_t)number << 1);
}

void pg_put_bytes(buf *out, slice bytes)
{
    pg_put_number(out, bytes.len);
    buf_add(out, bytes.data, bytes.len);
}

void pg_end_value(pg_list *list, size_t start, uint64_t seed)
{
    if (list->bytes.failed)
        return;
    uint64_t sum = htobe64(hash_checksum((slice){list->bytes.data + start, list->bytes.len - start}, seed));
    buf_add(&list->bytes, &sum, sizeof sum);
    pg_end_item(list, start);
}

pg_fields pg_open_value(slice value, uint64_t seed)
{
    uint64_t sum = 0;
    if (value.len < sizeof sum)
        return (pg_fields){0};
    value.len -= sizeof sum;
    memcpy(&sum, value.data + value.len, sizeof sum);
    return be64toh(sum) == hash_checksum(value, seed) ? (pg_fields){value, true} : (pg_fields){0};
}

uint64_t pg_take_number(pg_fields *f)
{
    uint64_t number = 0;
    for (int shift = 0; shift < 64 && f->rest.len > 0; shift += 7) {
        unsigned char byte = (unsigned char)*f->rest.data++;
        f->rest.len--;
        number |= (uint64_t)(byte & 127) << shift;
        if (byte < 128)
            return number;
    }
    *f = (pg_fields){0};
    return 0;
}

int64_t pg_take_signed(pg_fields *f)
{
    uint64_t number = pg_take_number(f);
    return (int64_t)(number & 1 ? ~(number >> 1) : number >> 1);
}

slice pg_take_bytes(pg_fields *f)
{
    uint64_t len = pg_take_number(f);
    if (!f->whole || len > f->rest.len) {
        *f = (pg_fields){0};
        return slice_of("");
    }
    slice bytes = {f->rest.data, (size_t)len};
    f->rest = (slice){bytes.data + len, f->rest.len - bytes.len};
    return bytes;
}

slice pg_copy(arena *a, slice bytes)
{
    const char *copy = bytes.len ? arena_copy(a, bytes.data, bytes.len) : NULL;
    return copy ? (slice){copy, bytes.len} : slice_of("");
}

store_result pg_damaged(problem *p, const char *kind, slice name, const char *what)
{
    problem_set(p, "%s %.*s: %s; the store is damaged here, so restore it from a backup", kind, (int)name.len,
                name.data, what);
    return STORE_DAMAGED;
}

store_result pg_copied(store_reader *r)
{
    if (!r->arena->failed)
        return STORE_OK;
    problem_set(&r->problem, "out of memory");
    return STORE_FAILED;
}
