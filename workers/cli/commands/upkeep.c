/* `verify`, `backup`, `restore` and `compact`. They open no host, and read the store only in a child process.
 */
#include "journal/store.h"
#include "sdk/value/frame.h"
#include "workers/cli/apart.h"
#include "workers/cli/commands/commands.h"

static label count_of(val report, const char *key, const char *noun)
{
    return format_count(val_int_or(val_get(report, key), 0), noun);
}

static void put_damage(cli *c, pen *p, val damage)
{
    for (size_t i = 0; i < val_len(damage) && !c->json; i++) {
        val found = val_at(damage, i);
        pen_put(p, INK_BAD, "Damaged: %s%s %s", format_member(found, "kind"),
                val_is_str(val_get(found, "kind"), "store") ? "," : "", format_member(found, "name"));
        pen_end(p);
        pen_line(p, INK_DIM, "  %s", format_member(found, "message"));
    }
}

/* Returns the exit code. Unless that is 0, it has said why, ending with `advice` if there is damage. */
static int check_store(cli *c, const char *location, const char *advice, val *report)
{
    *report = apart_verify(frame_arena(), location);
    val damage = val_get(*report, "damage");
    if (val_failed(*report))
        return cli_fail(c, CODE_USAGE, "%s", val_failure_message(*report));
    if (val_len(damage) == 0)
        return CODE_OK;
    put_damage(c, &c->out, damage);
    if (c->json)
        pen_json(&c->out, *report);
    pen_flush(&c->out);
    return cli_fail(c, CODE_FAILED, "%s is damaged in %s; %s", location,
                    format_count((int64_t)val_len(damage), "place").text, advice);
}

static int put_whole(cli *c, const char *before, const char *location, val report)
{
    if (c->json)
        pen_json(&c->out, report);
    else
        pen_line(&c->out, INK_PLAIN, "%s %s: %s, %s and %s, all whole.", before, cli_printable(location),
                 count_of(report, "runs", "run").text, count_of(report, "records", "record").text,
                 count_of(report, "rows", "row").text);
    return CODE_OK;
}

static int verify(cli *c)
{
    val report = NULL;
    int code = check_store(c, cli_store(c), "`restore` a backup, or `discard` the damaged runs", &report);
    return code ? code : put_whole(c, "Verified", cli_store(c), report);
}

static int copy(cli *c, const char *from, const char *to, const char *done)
{
    problem p;
    val report = NULL;
    bool no_store = false;
    if (!apart_copy(from, to, &no_store, &p))
        return cli_fail(c, no_store ? CODE_USAGE : CODE_FAILED, "%s", p.message);
    int code = check_store(c, to, "the copy was kept, but do not let it replace a good one", &report);
    return code ? code : put_whole(c, done, to, report);
}

static int backup(cli *c)
{
    return copy(c, cli_store(c), c->operands[0], "Backed up to");
}

static int restore(cli *c)
{
    val report = NULL;
    if (!store_is_folder(cli_store(c)))
        return cli_fail(c, CODE_USAGE,
                        "a backup is restored into a folder, from where `migrate` can move it");
    int code = check_store(c, c->operands[0], "nothing was restored, so try another backup", &report);
    return code ? code : copy(c, c->operands[0], cli_store(c), "Restored to");
}

static int compact(cli *c)
{
    problem p;
    uint64_t before = 0, after = 0;
    val report = NULL;
    if (!store_is_folder(cli_store(c)) && !store_compact(cli_store(c), &before, &after, &p))
        return cli_fail(c, CODE_USAGE, "%s", p.message);
    int code = check_store(c, cli_store(c), "it was left as it is, since a copy could lose more", &report);
    if (code)
        return code;
    if (!apart_compact(cli_store(c), &before, &after, &p))
        return cli_fail(c, CODE_FAILED, "%s", p.message);
    if (c->json)
        pen_json(&c->out, pawl_object("bytes_before", pawl_int((int64_t)before), "bytes_after",
                                      pawl_int((int64_t)after), NULL));
    else
        pen_line(&c->out, INK_PLAIN, "Compacted %s from %" PRIu64 " KiB to %" PRIu64 " KiB.", cli_store(c),
                 before / 1024, after / 1024);
    return CODE_OK;
}

const cli_command VERIFY_COMMAND = {"verify",     "", 0, 0, "Read the whole store, and name what is damaged",
                                    .run = verify};
const cli_command BACKUP_COMMAND = {"backup",
                                    "DIR",
                                    1,
                                    1,
                                    "Copy the store, even while it is in use",
                                    "DIR must be new or empty. The copy is verified, and is a store itself.",
                                    .run = backup};
const cli_command RESTORE_COMMAND = {
    "restore",
    "DIR",
    1,
    1,
    "Make a new store from a backup",
    "The store's folder must be new or empty. Work done since the backup is done again, `once` steps too.",
    .run = restore};
const cli_command COMPACT_COMMAND = {
    "compact",
    "",
    0,
    0,
    "Give the store's free space back",
    "It refuses while another process has the store open. One that comes meanwhile waits.",
    .run = compact};
