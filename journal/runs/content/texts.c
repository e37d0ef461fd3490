/* A text's bytes are in the log, where they do not move when the count changes. They are cut into
 * consecutive entries small enough to fill pages: LMDB would give a whole page to a value of 2 KB, and
 * could place a large one only where that many free pages lie side by side. */
#include "journal/runs/content/texts.h"

#include "journal/runs/content/entries.h"
#include "journal/runs/txn/counters.h"
#include "journal/runs/txn/envelope.h"
#include "journal/runs/txn/keys.h"

#include <string.h>

enum { PIECE_BYTES = 484 }; /* eight, with their keys and checksums, are exactly a 4 KiB page */

static const key *text_key(key *k, const digest *id)
{
    return key_add(key_begin(k, KEY_TEXT), digest_slice(id));
}

static bool get_row(txn *t, const digest *id, text_row *row)
{
    key k;
    fields f;
    if (!unpack_get(t, TABLE_SHARED, text_key(&k, id), &f))
        return false;
    row->references = take_number(&f);
    row->first_entry = take_number(&f);
    row->len = take_number(&f);
    return txn_ok(t);
}

static void put_row(txn *t, const digest *id, const text_row *row)
{
    key k;
    pack_begin(t, 3);
    pack_number(t, row->references);
    pack_number(t, row->first_entry);
    pack_number(t, row->len);
    pack_put(t, TABLE_SHARED, text_key(&k, id));
}

static size_t piece_bytes(uint64_t len, uint64_t offset)
{
    return len - offset < PIECE_BYTES ? (size_t)(len - offset) : PIECE_BYTES;
}

static void put_pieces(txn *t, slice text, text_row *row)
{
    row->len = text.len;
    for (size_t offset = 0; offset < text.len && txn_ok(t); offset += PIECE_BYTES) {
        uint64_t number = counters_next_entry(t);
        if (offset == 0)
            row->first_entry = number;
        entry_put(t, number, (slice){text.data + offset, piece_bytes(text.len, offset)});
    }
}

static void remove_pieces(txn *t, const text_row *row)
{
    for (uint64_t offset = 0; offset < row->len && txn_ok(t); offset += PIECE_BYTES)
        entry_remove(t, row->first_entry + offset / PIECE_BYTES);
}

bool text_find(txn *t, const digest *id, text_row *row)
{
    return get_row(t, id, row) || txn_damaged(t, "a long string is missing");
}

bool text_read(txn *t, const text_row *row, char *to)
{
    for (uint64_t offset = 0; offset < row->len; offset += PIECE_BYTES) {
        slice piece;
        if (!entry_get(t, row->first_entry + offset / PIECE_BYTES, &piece) ||
            piece.len != piece_bytes(row->len, offset))
            return txn_damaged(t, "part of a long string is missing");
        if (to)
            memcpy(to + offset, piece.data, piece.len);
    }
    return true;
}

/* A damaged copy is replaced, or it would spread to every later run that holds the same string. */
digest text_keep(txn *t, slice text)
{
    digest id = hash_digest(&text, 1);
    if (!txn_ok(t))
        return id;
    text_row row = {0};
    if (!get_row(t, &id, &row)) {
        row.references = txn_forgive(t) ? UNCOUNTED : 0;
        put_pieces(t, text, &row);
    } else if (!text_read(t, &row, NULL) && txn_forgive(t)) {
        remove_pieces(t, &row);
        put_pieces(t, text, &row);
    }
    row.references++;
    put_row(t, &id, &row);
    return id;
}

void text_release(txn *t, const digest *id)
{
    key k;
    text_row row;
    if (!txn_ok(t))
        return;
    if (!get_row(t, id, &row)) {
        txn_forgive(t); /* its pieces stay, which costs only space */
    } else if (--row.references > 0) {
        put_row(t, id, &row);
    } else {
        txn_remove(t, TABLE_SHARED, text_key(&k, id));
        remove_pieces(t, &row);
    }
}
