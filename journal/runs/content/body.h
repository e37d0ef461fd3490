/* Bodies as they are stored. Each long string is cut out and kept once, as a text that counts the
 * bodies which refer to it. A stored body's bytes last until the end of the operation. */
#pragma once

#include "journal/runs/txn/envelope.h"

enum { BODY_FIELDS = 2 };

typedef struct {
    slice rest; /* the body without its long strings */
    slice cuts; /* for each of those, its offset in `rest` and its digest */
} stored_body;

/* Each body_store is ended by one body_release. Neither may come between pack_begin and pack_put, and
 * both end the reading of an envelope. */
stored_body body_store(txn *t, slice body);
void body_release(txn *t, stored_body body);
/* The original bytes, in the transaction's results. It too ends the reading of an envelope. */
slice body_load(txn *t, stored_body body);
bool body_check(txn *t, stored_body body); /* as body_load, without the copy */

void pack_body(txn *t, stored_body body);
stored_body take_body(fields *f);
