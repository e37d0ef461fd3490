/* `audit`, and the commands that make, sign and verify an exported one. */
#include "journal/base/limits.h"
#include "sdk/audit/export.h"
#include "sdk/audit/keys.h"
#include "sdk/upkeep/new_file.h"
#include "sdk/value/frame.h"
#include "workers/base/textfile.h"
#include "workers/cli/commands/commands.h"
#include "workers/cli/view/turn.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static int audit(cli *c)
{
    int64_t limit = INT64_MAX;
    if (!cli_count(c, "limit", &limit) || !cli_open(c, NULL))
        return CODE_USAGE;
    val rows = pawl_audit(c->host, c->operands[0]);
    if (val_failed(rows))
        return cli_refuse(c, rows);
    size_t count = val_len(rows) < (size_t)limit ? val_len(rows) : (size_t)limit;
    if (c->json)
        pen_json_items(&c->out, rows, count);
    else if (count == 0)
        pen_line(&c->err, INK_PLAIN, "No rows: the run has had no check, approval, policy or budget trip.");
    else
        turn_put_audit(&c->out, rows, count);
    return CODE_OK;
}

/* Its bytes; or NULL, having said why. */
static val read_file(cli *c, const char *path)
{
    buf text = {0};
    val failure = textfile_read(frame_arena(), path, LIMIT_VALUE_BYTES, &text);
    val read = failure ? failure : val_bytes(frame_arena(), buf_slice(&text));
    buf_free(&text);
    if (!val_failed(read))
        return read;
    cli_refuse(c, read);
    return NULL;
}

static val read_key(cli *c, const char *example)
{
    if (cli_value(c, "key"))
        return read_file(c, cli_value(c, "key"));
    cli_fail(c, CODE_USAGE, "this needs --key %s; `%s audit-keygen audit.key` makes a pair", example,
             cli_name(c));
    return NULL;
}

/* Whoever can copy or change the store must not get the key with it. Says so if `path` is in it. */
static bool is_in_store(cli *c, const char *path)
{
    char store[PATH_MAX], place[PATH_MAX];
    size_t len = realpath(cli_store(c), store) && realpath(path, place) ? strlen(store) : 0;
    if (len == 0 || strncmp(store, place, len) != 0 || place[len] != '/')
        return false;
    cli_fail(c, CODE_USAGE, "%s is inside the store; keep the key outside it", path);
    return true;
}

static int cannot_write(cli *c, const char *path, int error)
{
    return cli_fail(c, CODE_USAGE, "cannot write %s: %s", path,
                    error == EEXIST ? "it exists, and a key is never replaced; choose another name"
                                    : strerror(error));
}

static int keygen(cli *c)
{
    const char *secret = c->operands[0], *public = arena_printf(frame_arena(), "%s.pub", secret);
    val pair = public ? audit_keygen() : val_out_of_memory();
    if (!public || val_failed(pair))
        return cli_refuse(c, pair);
    int error = new_file_write(secret, S_IRUSR | S_IWUSR, val_slice(val_get(pair, "secret")));
    if (error)
        return cannot_write(c, secret, error);
    bool misplaced = is_in_store(c, secret);
    error = misplaced ? 0 : new_file_write(public, DEFFILEMODE, val_slice(val_get(pair, "public")));
    if (misplaced || error) {
        unlink(secret);
        return misplaced ? CODE_USAGE : cannot_write(c, public, error);
    }
    if (c->json)
        pen_json(&c->out, pawl_object("secret", pawl_str(secret), "public", pawl_str(public), NULL));
    else
        pen_line(&c->out, INK_PLAIN, "Keep %s secret: it signs. Give %s to whoever verifies.", secret,
                 public);
    return CODE_OK;
}

static int export(cli *c)
{
    val key = read_key(c, "audit.key");
    if (!key || is_in_store(c, cli_value(c, "key")) || !cli_open(c, NULL))
        return CODE_USAGE;
    val text = audit_export(c->host, c->operands[0], val_slice(key).data);
    if (val_failed(text))
        return cli_refuse(c, text);
    pen_result(&c->out, text);
    return CODE_OK;
}

static int verify(cli *c)
{
    const char *name = textfile_name(c->operands[0]);
    val key = read_key(c, "audit.key.pub"), text = key ? read_file(c, c->operands[0]) : NULL;
    if (!text)
        return CODE_USAGE;
    val heading = audit_verify(text, val_slice(key).data);
    if (val_failed_as(heading, "unverified"))
        return cli_fail(c, CODE_FAILED, "%s does not verify: %s", name, val_failure_message(heading));
    if (val_failed(heading))
        return cli_refuse(c, heading);
    if (c->json)
        pen_json(&c->out, heading);
    else
        pen_line(&c->out, INK_GOOD, "%s verifies: %s of run %s (%s), which was %s at %s.", name,
                 format_count(val_int_or(val_get(heading, "rows"), 0), "row").text,
                 format_member(heading, "run"), format_member(heading, "name"),
                 format_member(heading, "status"),
                 format_time(val_int_or(val_get(heading, "exported"), 0)).text);
    return CODE_OK;
}

static const cli_option AUDIT_OPTIONS[] = {{"limit", "N", "only the first N"}, {NULL}};
static const cli_option EXPORT_OPTIONS[] = {{"key", "FILE", "the secret key, from outside the store"},
                                            {NULL}};
static const cli_option VERIFY_OPTIONS[] = {{"key", "FILE", "the signer's public key"}, {NULL}};

const cli_command AUDIT_COMMAND = {
    "audit", "RUN",         1,    1, "List a run's checks, approvals, policy decisions and budget trips",
    NULL,    AUDIT_OPTIONS, audit};

const cli_command AUDIT_KEYGEN_COMMAND = {
    "audit-keygen",
    "FILE",
    1,
    1,
    "Make a key for signing audits",
    "It writes an Ed25519 secret key to FILE, and the public key to FILE.pub.",
    .run = keygen};

const cli_command AUDIT_EXPORT_COMMAND = {
    "audit-export", "RUN --key FILE", 1,     1, "Print a run's audit, chained and signed",
    NULL,           EXPORT_OPTIONS,   export};

const cli_command AUDIT_VERIFY_COMMAND = {
    "audit-verify",
    "FILE --key FILE",
    1,
    1,
    "Verify an exported audit",
    "It needs no store. It exits 1 if a row was changed, dropped, added or moved, or another key signed.",
    VERIFY_OPTIONS,
    verify};
