/* An envelope is a stored value with several fields: one flat msgpack array, unpacked only after its
 * checksum has passed. A transaction writes one envelope at a time, and reads one at a time. */
#pragma once

#include "journal/runs/txn/txn.h"

void pack_begin(txn *t, size_t field_count);
void pack_number(txn *t, uint64_t number);
void pack_signed(txn *t, int64_t number);
/* As one field, which is much quicker to read than a field for each: LEB128, one after another. */
void pack_numbers(txn *t, const uint64_t *numbers, size_t count);
void pack_bytes(txn *t, slice bytes);
void pack_digest(txn *t, const digest *d);
slice pack_end(txn *t); /* its bytes, until the next pack_begin */
void pack_put(txn *t, kv_table table, const key *k);

/* A field that is missing or of the wrong type damages the transaction, and reads as zero or empty. */
typedef struct {
    txn *txn;
    const msgpack_object *next;
    size_t left;
} fields;

/* The bytes of the fields stay valid until the end of the operation, whatever it writes. */
bool unpack(txn *t, slice value, fields *f);
bool unpack_get(txn *t, kv_table table, const key *k, fields *f); /* false if missing, and on error */
uint64_t take_number(fields *f);
int64_t take_signed(fields *f);
void take_numbers(fields *f, uint64_t *numbers, size_t count);
slice take_bytes(fields *f);
digest take_digest(fields *f);

/* The elements of a flat array, or false if the bytes are anything else. It is not an error. */
bool unpack_array(txn *t, slice bytes, fields *f);
