/* Text that a server sends in pieces, each a JSON string. Some cut a character between its two UTF-16
 * surrogates, so a first half waits here for its second. A zeroed `pieces` is empty. */
#pragma once

#include "engine/value/value.h"

enum { HALF_BYTES = 3 };

typedef struct {
    buf text; /* whole UTF-8 characters */
    char half[HALF_BYTES];
    bool waiting;
} pieces;

void pieces_add(pieces *p, slice piece);
/* All the text. A half that still waits becomes U+FFFD. */
slice pieces_end(pieces *p);
val pieces_value(arena *a, pieces *p);
