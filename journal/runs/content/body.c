#include "journal/runs/content/body.h"

#include "journal/runs/content/texts.h"

#include <endian.h>
#include <string.h>

enum { LONG_STRING_BYTES = 512 };

typedef struct {
    unsigned char offset[4]; /* big-endian */
    digest text;
} cut;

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
        cuts[i].text = text_keep(t, strings[i]);
    }
    copy_on(to, from, (size_t)(body.data + body.len - from));
    return (stored_body){{rest, rest_len}, {(const char *)cuts, count * sizeof *cuts}};
}

void body_release(txn *t, stored_body body)
{
    const cut *cuts = (const cut *)body.cuts.data;
    for (size_t i = 0; i < body.cuts.len / sizeof *cuts; i++)
        text_release(t, &cuts[i].text);
}

static size_t offset_of(const cut *c)
{
    uint32_t offset = 0;
    memcpy(&offset, c->offset, sizeof offset);
    return be32toh(offset);
}

static bool check_offsets(txn *t, stored_body body)
{
    const cut *cuts = (const cut *)body.cuts.data;
    for (size_t i = 0; i < body.cuts.len / sizeof *cuts; i++)
        if (offset_of(&cuts[i]) > body.rest.len || (i > 0 && offset_of(&cuts[i]) < offset_of(&cuts[i - 1])))
            return txn_damaged(t, "a long string has no place in its body");
    return true;
}

bool body_check(txn *t, stored_body body)
{
    const cut *cuts = (const cut *)body.cuts.data;
    text_row text;
    for (size_t i = 0; i < body.cuts.len / sizeof *cuts; i++)
        if (!text_find(t, &cuts[i].text, &text) || !text_read(t, &text, NULL))
            return false;
    return check_offsets(t, body);
}

slice body_load(txn *t, stored_body body)
{
    const slice nothing = {"", 0};
    const cut *cuts = (const cut *)body.cuts.data;
    size_t count = body.cuts.len / sizeof *cuts;
    if (count == 0)
        return body.rest.len ? txn_copy(t, t->results, body.rest) : nothing;
    text_row *texts = txn_need(t, arena_array(&t->scratch, count, sizeof *texts));
    if (!texts || !check_offsets(t, body))
        return nothing;
    size_t len = body.rest.len;
    for (size_t i = 0; i < count && text_find(t, &cuts[i].text, &texts[i]); i++)
        len += (size_t)texts[i].len;
    char *whole = txn_ok(t) ? txn_need(t, arena_alloc(t->results, len + 1)) : NULL;
    if (!whole)
        return nothing;
    char *to = whole;
    size_t copied = 0;
    for (size_t i = 0; i < count; i++) {
        size_t offset = offset_of(&cuts[i]);
        to = copy_on(to, body.rest.data + copied, offset - copied);
        if (!text_read(t, &texts[i], to))
            return nothing;
        to += texts[i].len;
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
