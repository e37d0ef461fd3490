#include "workers/model/wire/pieces.h"

#include "engine/value/utf8.h"

#include <string.h>

enum { FIRST_LOW_HALF = 0xDC00 };

void pieces_add(pieces *p, slice piece)
{
    if (piece.len == 0)
        return;
    if (p->waiting && utf8_half(piece) >= FIRST_LOW_HALF) {
        char pair[2 * HALF_BYTES];
        memcpy(pair, p->half, HALF_BYTES);
        memcpy(pair + HALF_BYTES, piece.data, HALF_BYTES);
        utf8_add_repaired(&p->text, (slice){pair, sizeof pair});
        p->waiting = false;
        piece = slice_from(piece, HALF_BYTES);
    }
    pieces_end(p);
    uint32_t last = piece.len >= HALF_BYTES ? utf8_half(slice_from(piece, piece.len - HALF_BYTES)) : 0;
    if (last != 0 && last < FIRST_LOW_HALF) {
        piece.len -= HALF_BYTES;
        memcpy(p->half, piece.data + piece.len, HALF_BYTES);
        p->waiting = true;
    }
    utf8_add_repaired(&p->text, piece);
}

slice pieces_end(pieces *p)
{
    if (p->waiting)
        utf8_add_repaired(&p->text, (slice){p->half, HALF_BYTES});
    p->waiting = false;
    return buf_slice(&p->text);
}

val pieces_value(arena *a, pieces *p)
{
    slice text = pieces_end(p);
    return p->text.failed ? val_out_of_memory() : val_text(a, text);
}
