#include "journal/base/hash.h"

#include <sodium.h>
#include <string.h>
#include <xxhash.h>

const char ID_ALPHABET[33] = "0123456789abcdefghjkmnpqrstvwxyz";

void hash_init(void)
{
    INVARIANT(sodium_init() >= 0);
}

digest hash_digest(const slice *parts, size_t count)
{
    digest d;
    crypto_generichash_state state;
    crypto_generichash_init(&state, NULL, 0, sizeof d.bytes);
    for (size_t i = 0; i < count; i++)
        if (parts[i].len > 0)
            crypto_generichash_update(&state, (const unsigned char *)parts[i].data, parts[i].len);
    crypto_generichash_final(&state, d.bytes, sizeof d.bytes);
    return d;
}

uint64_t hash_checksum(slice data, uint64_t seed)
{
    return XXH3_64bits_withSeed(data.data, data.len, seed);
}

bool digest_is_zero(const digest *d)
{
    static const digest zero;
    return memcmp(d->bytes, zero.bytes, sizeof d->bytes) == 0;
}

slice digest_slice(const digest *d)
{
    return (slice){(const char *)d->bytes, sizeof d->bytes};
}

void digest_text(const digest *d, char *out, size_t len)
{
    INVARIANT(len <= sizeof d->bytes);
    for (size_t i = 0; i < len; i++)
        out[i] = ID_ALPHABET[d->bytes[i] & 31];
    out[len] = '\0';
}
