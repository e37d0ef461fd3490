/* Values as the store keeps them: one flat msgpack array of tokens, in which a list, an object or a
 * failure is a header followed by its members. It is flat because msgpack-c cannot read past depth 32.
 * Equal inputs give equal bytes, on any compiler and machine, and every value that exists reads back. */
#pragma once

#include "engine/value/value.h"

/* Both append to `out`, and return false if out of memory. NULL packs as null. */
bool val_pack(buf *out, val v);
/* Several values side by side, as the fields of a record. They do not count as nested. */
bool val_pack_fields(buf *out, const val *fields, size_t count);
slice val_packed_fields(arena *a, const val *fields,
                        size_t count); /* in `a`; data is NULL if out of memory */

/* Reads the first `count` fields and no further; those that are not there are NULL. It copies what it needs,
 * and reserves no more than a small multiple of packed.len. False for malformed bytes or, with a->failed set,
 * if out of memory. */
bool val_unpack_fields(arena *a, slice packed, val *fields, size_t count);
