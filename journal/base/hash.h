/* Hashes: libsodium's BLAKE2b-256 where a collision would be a forgery, and xxHash's XXH3 for checksums and
 * tables. */
#pragma once

#include "journal/base/buf.h"

#include <stdint.h>

typedef struct {
    unsigned char bytes[32];
} digest;

/* Picks libsodium's fastest code. Results are the same without it. Any thread, any number of times. */
void hash_init(void);
/* The digest of the parts, joined with nothing between them. */
digest hash_digest(const slice *parts, size_t count);
uint64_t hash_checksum(slice data, uint64_t seed);
bool digest_is_zero(const digest *d);
slice digest_slice(const digest *d);
/* Writes `len` (at most 32) characters that are safe in ids, and a NUL. */
void digest_text(const digest *d, char *out, size_t len);

extern const char ID_ALPHABET[33]; /* Crockford's base 32, in lower case and in ASCII order */
