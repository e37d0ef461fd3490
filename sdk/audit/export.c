/* An exported audit: lines of JSON, which are a heading, the rows and a seal. Each row has the digest of the
 * line before it, and the seal signs the digest of the line before itself. Digests are of a line's exact
 * bytes, so nothing depends on how a reader parses JSON. */
#include "sdk/audit/export.h"
#include "engine/shared/status.h"
#include "engine/value/json.h"
#include "sdk/audit/audit.h"
#include "sdk/audit/keys.h"
#include "sdk/value/frame.h"
#include "sdk/value/text.h"

#include <pawl/agent.h>
#include <sodium.h>
#include <string.h>

#define FORMAT "pawl-audit-1"

static val line_digest(arena *a, slice line)
{
    digest d = hash_digest(&line, 1);
    return audit_hex(a, digest_slice(&d));
}

/* The format's name keeps a signature that this key made for another purpose from passing as a seal. */
static val signed_text(arena *a, val head)
{
    return val_strf(a, FORMAT " %s", val_str_or(head, ""));
}

static val seal_of(arena *a, val head, const unsigned char *public, const unsigned char *signature)
{
    return val_object(a, "head", head, "key", audit_hex(a, (slice){(const char *)public, KEY_BYTES}),
                      "signature", audit_hex(a, (slice){(const char *)signature, crypto_sign_BYTES}), NULL);
}

/* Returns the line's digest. */
static val add_line(arena *a, buf *out, val v)
{
    size_t start = out->len;
    out->failed |= val_failed(v);
    json_write(out, v, JSON_COMPACT);
    val added = line_digest(a, (slice){buf_slice(out).data + start, out->len - start});
    buf_add_str(out, "\n");
    return added;
}

static val export(dossier *d)
{
    arena *a = &d->arena;
    unsigned char seed[KEY_BYTES], public[KEY_BYTES], secret[crypto_sign_SECRETKEYBYTES];
    val failure = key_read(a, KEY_SECRET, d->data, seed);
    val rows = failure ? failure : audit_rows(d);
    if (val_failed(rows))
        return rows;
    buf out = {0};
    val head = add_line(
        a, &out,
        val_object(a, "format", val_str(a, FORMAT), "run", val_str(a, d->info.id), "name",
                   val_str(a, d->info.name), "status", val_str(a, status_name(d->info.status)), "exported",
                   val_int(a, host_now(d->host)), "rows", val_int(a, (int64_t)val_len(rows)), NULL));
    for (size_t i = 0; i < val_len(rows); i++)
        head = add_line(a, &out, val_with(a, val_at(rows, i), "previous", head));
    unsigned char signature[crypto_sign_BYTES];
    slice message = val_slice(signed_text(a, head));
    crypto_sign_seed_keypair(public, secret, seed);
    crypto_sign_detached(signature, NULL, (const unsigned char *)message.data, message.len, secret);
    add_line(a, &out, seal_of(a, head, public, signature));
    val text = out.failed ? val_out_of_memory() : val_strn(a, buf_slice(&out));
    buf_free(&out);
    return text;
}

val audit_export(pawl_host *h, const char *run_id, const char *secret_key)
{
    return dossier_read(h, __func__, run_id, export, secret_key);
}

typedef struct {
    arena *a;
    slice rest, line;
    size_t number;
} reading;

/* Mail and editors change line ends and add empty lines, which alters no row. NULL at the end. */
static val next_line(reading *r)
{
    while (r->rest.len > 0) {
        r->line = text_take_until(&r->rest, '\n');
        r->number++;
        r->line.len -= r->line.len > 0 && r->line.data[r->line.len - 1] == '\r';
        if (r->line.len > 0)
            return json_parse(r->a, r->line);
    }
    return NULL;
}

static val broken(const reading *r, const char *why)
{
    return val_fail(r->a, "unverified", "line %zu: %s", r->number, why);
}

static val check_seal(reading *r, val seal, val head, const unsigned char *public)
{
    arena *a = r->a;
    unsigned char signature[crypto_sign_BYTES] = {0};
    slice hex = val_slice(val_get(seal, "signature")), message = val_slice(signed_text(a, head));
    bool readable = sodium_hex2bin(signature, sizeof signature, hex.data, hex.len, NULL, NULL, NULL) == 0;
    val expected = seal_of(a, head, public, signature);
    if (!val_equal(val_get(seal, "head"), head))
        return broken(
            r, "the seal does not follow from the line before it; a row was changed, dropped or moved");
    if (!val_equal(val_get(seal, "key"), val_get(expected, "key")))
        return broken(r, "it was sealed with another key than this one");
    if (!readable || !slice_equal(r->line, val_slice(json_text(a, expected))) ||
        crypto_sign_verify_detached(signature, (const unsigned char *)message.data, message.len, public) != 0)
        return broken(r, "the signature does not hold; the audit or its seal was changed");
    return next_line(r) ? broken(r, "something was added after the seal") : NULL;
}

static val verify(arena *a, slice text, const unsigned char *public)
{
    reading r = {a, text};
    val heading = next_line(&r);
    if (!val_is_str(val_get(heading, "format"), FORMAT))
        return val_fail(a, "unverified",
                        "it does not start with the heading of an exported audit (" FORMAT ")");
    for (val head = line_digest(a, r.line), line = NULL; (line = next_line(&r));
         head = line_digest(a, r.line)) {
        if (val_get(line, "signature")) {
            val failure = check_seal(&r, line, head, public);
            return failure ? failure : val_with(a, heading, "head", head);
        }
        if (val_kind_of(line) != VAL_OBJECT)
            return broken(&r, "it is no row; the audit was changed or cut off");
        if (!val_equal(val_get(line, "previous"), head))
            return broken(&r,
                          "it does not follow from the line before it; a row was changed, dropped or moved");
    }
    return broken(&r, "no seal follows; the end was cut off");
}

val audit_verify(val exported, const char *public_key)
{
    arena *out = frame_arena(), a = {0};
    if (!out)
        return frame_missing();
    unsigned char public[KEY_BYTES];
    val result = val_failed(exported) ? exported : key_read(&a, KEY_PUBLIC, public_key, public);
    if (!result)
        result = verify(&a, val_slice(exported), public);
    result = a.failed ? val_out_of_memory() : val_copy(out, result);
    arena_free(&a);
    return result;
}
