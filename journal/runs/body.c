#include "journal/runs/body.h"

#include "journal/runs/counters.h"
#include "journal/runs/keys.h"

#include <endian.h>
#include <string.h>

enum { LONG_STRING_BYTES = 512 };

/* A text whose count was lost is kept for good. */
#define UNCOUNTED (UINT64_MAX / 2)

typedef struct {
    unsigned char offset[4]; /* big-endian */
    digest text;
} cut;

/* A text's bytes are in the log, where they fill pages in order and do not move when the count changes. */
typedef struct {
    uint64_t references, entry;
} text_row;

static const key *text_key(key *k, const digest *id)
{
    return key_add(key_begin(k, KEY_TEXT), digest_slice(id));
}

static const key *entry_key(key *k, uint64_t entry)
{
    return key_add_number(key_begin(k, 0), entry);
}

static bool get_text_row(txn *t, const digest *id, text_row *row)
{
    key k;
    fields f;
    if (!unpack_get(t, TABLE_SHARED, text_key(&k, id), &f))
        return false;
    row->references = take_number(&f);
    row->entry = take_number(&f);
    return txn_ok(t);
}

static void put_text_row(txn *t, const digest *id, text_row row)
{
    key k;
    pack_begin(t, 2);
    pack_number(t, row.references);
    pack_number(t, row.entry);
    pack_put(t, TABLE_SHARED, text_key(&k, id));
}

/* A damaged copy is replaced, or it would spread to every later run that holds the same string. */
static digest keep_text(txn *t, slice text)
{
    digest id = hash_digest(&text, 1);
    if (!txn_ok(t))
        return id;
    key k;
    slice stored;
    text_row row = {0};
    bool known = get_text_row(t, &id, &row);
    if (!known)
        row = (text_row){txn_forgive(t) ? UNCOUNTED : 0, counters_next_entry(t)};
    if (!known || !txn_get(t, TABLE_LOG, entry_key(&k, row.entry), &stored)) {
        txn_forgive(t);
        txn_put(t, TABLE_LOG, entry_key(&k, row.entry), text);
    }
    row.references++;
    put_text_row(t, &id, row);
    return id;
}

static void release_text(txn *t, const digest *id)
{
    key k;
    text_row row;
    if (!get_text_row(t, id, &row)) {
        txn_forgive(t);
    } else if (--row.references > 0) {
        put_text_row(t, id, row);
    } else {
        txn_remove(t, TABLE_SHARED, text_key(&k, id));
        txn_remove(t, TABLE_LOG, entry_key(&k, row.entry));
    }
}

static slice find_text(txn *t, const digest *id)
{
    key k;
    text_row row;
    slice text;
    if (get_text_row(t, id, &row) && txn_get(t, TABLE_LOG, entry_key(&k, row.entry), &text))
        return text;
    txn_damaged(t, "a long string is missing");
    return (slice){"", 0};
}

/* They point into the body, in order. */
static slice *find_long_strings(txn *t, slice body, size_t *count)
{
    fields f;
    *count = 0;
    if (body.len < LONG_STRING_BYTES || body.len > UINT32_MAX || !unpack_array(t, body, &f))
        return NULL;
    slice *strings = txn_need(t, arena_array(&t->scratch, body.len / LONG_STRING_BYTES, sizeof *strings));
    for (size_t i = 0; strings && i < f.left; i++) {
        const msgpack_object *field = &f.next[i];
        if (field->type == MSGPACK_OBJECT_STR && field->via.str.size >= LONG_STRING_BYTES)
            strings[(*count)++] = (slice){field->via.str.ptr, field->via.str.size};
        else if (field->type == MSGPACK_OBJECT_BIN && field->via.bin.size >= LONG_STRING_BYTES)
            strings[(*count)++] = (slice){field->via.bin.ptr, field->via.bin.size};
    }
    return strings;
}

static char *copy_on(char *to, const char *from, size_t len)
{
    return len ? mempcpy(to, from, len) : to;
}

stored_body body_store(txn *t, slice body)
{
    size_t count = 0;
    const slice *strings = find_long_strings(t, body, &count);
    if (count == 0)
        return (stored_body){.rest = body};
    size_t rest_len = body.len;
    for (size_t i = 0; i < count; i++)
        rest_len -= strings[i].len;
    char *rest = txn_need(t, arena_alloc(&t->scratch, rest_len));
    cut *cuts = txn_need(t, arena_array(&t->scratch, count, sizeof *cuts));
    if (!rest || !cuts)
        return (stored_body){0};
    char *to = rest;
    const char *from = body.data;
    for (size_t i = 0; i < count; i++) {
        to = copy_on(to, from, (size_t)(strings[i].data - from));
        from = strings[i].data + strings[i].len;
        uint32_t offset = htobe32((uint32_t)(to - rest));
        memcpy(cuts[i].offset, &offset, sizeof offset);
        cuts[i].text = keep_text(t, strings[i]);
    }
    copy_on(to, from, (size_t)(body.data + body.len - from));
    return (stored_body){{rest, rest_len}, {(const char *)cuts, count * sizeof *cuts}};
}

void body_release(txn *t, stored_body body)
{
    const cut *cuts = (const cut *)body.cuts.data;
    for (size_t i = 0; i < body.cuts.len / sizeof *cuts && txn_ok(t); i++)
        release_text(t, &cuts[i].text);
}

slice body_load(txn *t, stored_body body)
{
    const slice nothing = {"", 0};
    const cut *cuts = (const cut *)body.cuts.data;
    size_t count = body.cuts.len / sizeof *cuts;
    if (count == 0)
        return body.rest.len ? txn_copy(t, t->results, body.rest) : nothing;
    slice *texts = txn_need(t, arena_array(&t->scratch, count, sizeof *texts));
    if (!texts)
        return nothing;
    size_t len = body.rest.len;
    for (size_t i = 0; i < count; i++) {
        texts[i] = find_text(t, &cuts[i].text);
        len += texts[i].len;
    }
    char *whole = txn_ok(t) ? txn_need(t, arena_alloc(t->results, len + 1)) : NULL;
    if (!whole)
        return nothing;
    char *to = whole;
    size_t copied = 0;
    for (size_t i = 0; i < count; i++) {
        uint32_t offset = 0;
        memcpy(&offset, cuts[i].offset, sizeof offset);
        offset = be32toh(offset);
        if (offset < copied || offset > body.rest.len) {
            txn_damaged(t, "a long string has no place in its body");
            return nothing;
        }
        to = copy_on(to, body.rest.data + copied, offset - copied);
        to = copy_on(to, texts[i].data, texts[i].len);
        copied = offset;
    }
    *copy_on(to, body.rest.data + copied, body.rest.len - copied) = '\0';
    return (slice){whole, len};
}

void pack_body(txn *t, stored_body body)
{
    pack_bytes(t, body.rest);
    pack_bytes(t, body.cuts);
}

stored_body take_body(fields *f)
{
    slice rest = take_bytes(f);
    return (stored_body){rest, take_bytes(f)};
}
