#include "sdk/audit/keys.h"

#include "sdk/value/frame.h"

#include <pawl/agent.h>
#include <sodium.h>
#include <string.h>

enum { MOST_DER_BYTES = 16 + KEY_BYTES };

/* An Ed25519 key's DER is a fixed prefix and the key. */
static const struct form {
    const char *begin, *end, *name;
    slice prefix;
} FORMS[] = {[KEY_SECRET] = {"-----BEGIN PRIVATE KEY-----",
                             "-----END PRIVATE KEY-----",
                             "secret",
                             {"\x30\x2e\x02\x01\x00\x30\x05\x06\x03\x2b\x65\x70\x04\x22\x04\x20", 16}},
             [KEY_PUBLIC] = {"-----BEGIN PUBLIC KEY-----",
                             "-----END PUBLIC KEY-----",
                             "public",
                             {"\x30\x2a\x30\x05\x06\x03\x2b\x65\x70\x03\x21\x00", 12}}};

static val key_write(arena *a, key_kind kind, const unsigned char bytes[KEY_BYTES])
{
    const struct form *f = &FORMS[kind];
    unsigned char der[MOST_DER_BYTES];
    char text[sodium_base64_ENCODED_LEN(MOST_DER_BYTES, sodium_base64_VARIANT_ORIGINAL)];
    memcpy(der, f->prefix.data, f->prefix.len);
    memcpy(der + f->prefix.len, bytes, KEY_BYTES);
    sodium_bin2base64(text, sizeof text, der, f->prefix.len + KEY_BYTES, sodium_base64_VARIANT_ORIGINAL);
    return val_strf(a, "%s\n%s\n%s\n", f->begin, text, f->end);
}

val key_read(arena *a, key_kind kind, const char *pem, unsigned char bytes[KEY_BYTES])
{
    const struct form *f = &FORMS[kind], *other = &FORMS[kind == KEY_SECRET ? KEY_PUBLIC : KEY_SECRET];
    const char *begin = pem ? strstr(pem, f->begin) : NULL;
    if (pem && !begin && strstr(pem, other->begin))
        return val_fail(a, "invalid", "the key is a %s one, and this takes the %s one", other->name, f->name);
    const char *body = begin ? begin + strlen(f->begin) : NULL, *end = body ? strstr(body, f->end) : NULL;
    unsigned char der[MOST_DER_BYTES];
    size_t len = 0;
    if (!end ||
        sodium_base642bin(der, sizeof der, body, (size_t)(end - body), " \t\r\n", &len, NULL,
                          sodium_base64_VARIANT_ORIGINAL) != 0 ||
        len != f->prefix.len + KEY_BYTES || memcmp(der, f->prefix.data, f->prefix.len) != 0)
        return val_fail(a, "invalid", "the key is no Ed25519 %s key in PEM form, with no passphrase",
                        f->name);
    memcpy(bytes, der + f->prefix.len, KEY_BYTES);
    return NULL;
}

val audit_keygen(void)
{
    arena *a = frame_arena();
    if (!a)
        return frame_missing();
    if (sodium_init() < 0)
        return val_fail(a, "system", "there is no source of random numbers");
    unsigned char public[crypto_sign_PUBLICKEYBYTES], secret[crypto_sign_SECRETKEYBYTES], seed[KEY_BYTES];
    crypto_sign_keypair(public, secret);
    crypto_sign_ed25519_sk_to_seed(seed, secret);
    return val_object(a, "secret", key_write(a, KEY_SECRET, seed), "public", key_write(a, KEY_PUBLIC, public),
                      NULL);
}
