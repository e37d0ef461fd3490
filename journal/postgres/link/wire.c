#include "journal/postgres/link/wire.h"

#include <endian.h>

enum { BYTEA = 17, INT8 = 20, TEXT = 25, TID = 27, BYTEA_ARRAY = 1001, TID_ARRAY = 1010, INT8_ARRAY = 1016 };
enum { HEADER_WORDS = 5 };

static void put_word(char *to, uint32_t word)
{
    word = htobe32(word);
    memcpy(to, &word, sizeof word);
}

static void make_header(pg_list *list)
{
    if (list->bytes.len == 0)
        buf_extend(&list->bytes, HEADER_WORDS * sizeof(uint32_t));
}

static void add_length(pg_list *list, uint32_t len)
{
    make_header(list);
    len = htobe32(len);
    buf_add(&list->bytes, &len, sizeof len);
    list->count++;
}

void pg_add_int(pg_list *list, uint64_t number)
{
    number = htobe64(number);
    pg_add_bytes(list, (slice){(const char *)&number, sizeof number});
}

void pg_add_bytes(pg_list *list, slice bytes)
{
    add_length(list, (uint32_t)bytes.len);
    buf_add(&list->bytes, bytes.data, bytes.len);
}

void pg_add_null(pg_list *list)
{
    add_length(list, UINT32_MAX);
}

size_t pg_begin_item(pg_list *list)
{
    add_length(list, 0);
    return list->bytes.len;
}

void pg_end_item(pg_list *list, size_t start)
{
    if (!list->bytes.failed)
        put_word(list->bytes.data + start - sizeof(uint32_t), (uint32_t)(list->bytes.len - start));
}

pg_value pg_int(uint64_t number)
{
    pg_value value = {INT8, .is_number = true};
    number = htobe64(number);
    memcpy(value.number, &number, sizeof number);
    return value;
}

pg_value pg_bytes(slice bytes)
{
    return (pg_value){BYTEA, .bytes = {bytes.data ? bytes.data : "", bytes.len}};
}

pg_value pg_text(const char *text)
{
    return (pg_value){TEXT, .bytes = slice_of(text)};
}

static pg_value array_of(pg_list *list, Oid type, Oid item_type)
{
    /* One dimension; there may be NULLs; the items' type; their count; the first index. */
    const uint32_t header[HEADER_WORDS] = {1, 1, item_type, list->count, 1};
    make_header(list);
    for (size_t i = 0; i < HEADER_WORDS && !list->bytes.failed; i++)
        put_word(list->bytes.data + i * sizeof *header, header[i]);
    return (pg_value){type, .failed = list->bytes.failed, buf_slice(&list->bytes)};
}

pg_value pg_ints(pg_list *list)
{
    return array_of(list, INT8_ARRAY, INT8);
}

pg_value pg_strings(pg_list *list)
{
    return array_of(list, BYTEA_ARRAY, BYTEA);
}

pg_value pg_places(pg_list *list)
{
    return array_of(list, TID_ARRAY, TID);
}

pg_value pg_names(pg_list *list, const char *const *names, size_t count)
{
    for (size_t i = 0; names && i < count; i++)
        pg_add_bytes(list, slice_of(names[i]));
    return names ? pg_strings(list) : (pg_value){BYTEA_ARRAY};
}

pg_value pg_limit(size_t limit)
{
    return pg_int(limit > 0 && limit < INT32_MAX ? limit : INT32_MAX);
}

uint64_t pg_get_int(const pg_rows *rows, int row, int column)
{
    slice bytes = pg_get_bytes(rows, row, column);
    uint64_t number = 0;
    for (size_t i = 0; i < bytes.len; i++)
        number = number << 8 | (unsigned char)bytes.data[i];
    return number;
}

slice pg_get_bytes(const pg_rows *rows, int row, int column)
{
    if (row >= rows->count || PQgetisnull(rows->result, row, column))
        return (slice){0};
    return (slice){PQgetvalue(rows->result, row, column), (size_t)PQgetlength(rows->result, row, column)};
}

slice pg_digest_bytes(const digest *d)
{
    return digest_is_zero(d) ? slice_of("") : digest_slice(d);
}

digest pg_digest_of(slice bytes)
{
    digest d = {0};
    if (bytes.len == sizeof d.bytes)
        memcpy(d.bytes, bytes.data, bytes.len);
    return d;
}
