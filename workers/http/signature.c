#include "workers/http/signature.h"

#include "workers/base/clock.h"

#include <sodium.h>

static const char ENCODED[] = "whsec_";

/* A secret with the prefix is the base64 of the key, and any other is the key itself. Empty if it is bad. */
static slice key_of(arena *a, slice given)
{
    size_t prefix = strlen(ENCODED), len = 0;
    if (given.len < prefix || memcmp(given.data, ENCODED, prefix) != 0)
        return given;
    unsigned char *key = arena_alloc(a, given.len);
    if (!key || sodium_base642bin(key, given.len, given.data + prefix, given.len - prefix, "=", &len, NULL,
                                  sodium_base64_VARIANT_ORIGINAL_NO_PADDING) != 0)
        return (slice){0};
    return (slice){(const char *)key, len};
}

val signature_add(arena *a, val headers, const char *variable, const char *id, slice body, secrets *hidden,
                  problem *why)
{
    slice given = secrets_read(variable), key = key_of(a, given);
    if (key.len == 0) {
        problem_set(why, "the variable %s, which signs the request, %s", variable,
                    given.len == 0 ? "is not set" : "starts with whsec_, but base64 does not follow");
        return NULL;
    }
    const char *text = arena_copy(a, given.data, given.len);
    a->failed |= !text || !secrets_add(hidden, a, variable, text);
    val time = val_strf(a, "%lld", (long long)(clock_now_ms() / 1000));
    const slice parts[] = {slice_of(id), {".", 1}, val_slice(time), {".", 1}, body};
    unsigned char mac[crypto_auth_hmacsha256_BYTES];
    char encoded[sodium_base64_ENCODED_LEN(sizeof mac, sodium_base64_VARIANT_ORIGINAL)];
    crypto_auth_hmacsha256_state state;
    crypto_auth_hmacsha256_init(&state, (const unsigned char *)key.data, key.len);
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        if (parts[i].len > 0)
            crypto_auth_hmacsha256_update(&state, (const unsigned char *)parts[i].data, parts[i].len);
    crypto_auth_hmacsha256_final(&state, mac);
    sodium_bin2base64(encoded, sizeof encoded, mac, sizeof mac, sodium_base64_VARIANT_ORIGINAL);
    headers = val_with(a, val_with(a, headers, "webhook-id", val_str(a, id)), "webhook-timestamp", time);
    return val_with(a, headers, "webhook-signature", val_strf(a, "v1,%s", encoded));
}
