/* Ed25519 keys as PEM text, in the forms of RFC 8410, so that other tools make and read them too. */
#pragma once

#include "engine/value/value.h"

enum { KEY_BYTES = 32 };

typedef enum { KEY_SECRET, KEY_PUBLIC } key_kind;

/* `bytes` is a public key, or a secret key's seed. NULL, or an "invalid" failure that quotes nothing. */
val key_read(arena *a, key_kind kind, const char *pem, unsigned char bytes[KEY_BYTES]);
/* A new pair, {"secret", "public"}, in the current frame. */
val audit_keygen(void);
