/* `migrate`. It opens no host. */
#include "sdk/upkeep/migrate.h"
#include "sdk/value/frame.h"
#include "workers/cli/apart.h"
#include "workers/cli/commands/commands.h"

static void show_progress(const copy_counts *so_far, void *data)
{
    cli *c = data;
    pen_erase(&c->err);
    pen_put(&c->err, INK_DIM, "Copied %s and %s", format_count((int64_t)so_far->runs, "run").text,
            format_count((int64_t)so_far->rows, "row").text);
    pen_flush(&c->err);
}

static int unseal(cli *c)
{
    problem p;
    if (!migrate_unseal(frame_arena(), cli_store(c), cli_value(c, "force") != NULL, &p))
        return cli_fail(c, CODE_USAGE, "%s", p.message);
    if (c->json)
        pen_json(&c->out, pawl_object("unsealed", pawl_bool(true), NULL));
    else
        pen_line(&c->out, INK_PLAIN, "%s can be written again. Delete the copy.",
                 cli_printable(cli_store(c)));
    return CODE_OK;
}

/* Damage to an index could hide a run from the copy. */
static int check_source(cli *c)
{
    val report = apart_verify(frame_arena(), cli_store(c));
    if (val_failed(report))
        return cli_fail(c, CODE_USAGE, "%s", val_failure_message(report));
    return val_len(val_get(report, "damage")) == 0
               ? CODE_OK
               : cli_fail(c, CODE_FAILED, "%s is damaged, and was not moved; see `%s`", cli_store(c),
                          cli_suggest(c, "verify", NULL, NULL));
}

static void put_moved(cli *c, copy_counts counts)
{
    if (c->json) {
        pen_json(&c->out, pawl_object("runs", pawl_int((int64_t)counts.runs), "records",
                                      pawl_int((int64_t)counts.records), "rows",
                                      pawl_int((int64_t)counts.rows), NULL));
        return;
    }
    pen_line(&c->out, INK_PLAIN, "Moved %s, %s and %s to %s, all whole.",
             format_count((int64_t)counts.runs, "run").text,
             format_count((int64_t)counts.records, "record").text,
             format_count((int64_t)counts.rows, "row").text, cli_printable(c->operands[0]));
    pen_line(&c->out, INK_PLAIN, "%s is sealed: it can be read, and not written.",
             cli_printable(cli_store(c)));
}

static int migrate(cli *c)
{
    bool unseals = cli_value(c, "unseal") != NULL;
    if (unseals == (c->operand_count > 0) || (!unseals && cli_value(c, "force")))
        return cli_fail(c, CODE_USAGE, "usage: %s migrate TARGET, or %s migrate --unseal [--force]",
                        cli_name(c), cli_name(c));
    if (unseals)
        return unseal(c);
    int code = check_source(c);
    if (code)
        return code;
    problem p;
    store_copy copy = {.progress = c->err.terminal ? show_progress : NULL, c};
    migrate_result result = migrate_store(frame_arena(), cli_store(c), c->operands[0], &copy, &p);
    pen_erase(&c->err);
    if (result == MIGRATE_REFUSED)
        return cli_fail(c, CODE_USAGE, "%s", p.message);
    if (result == MIGRATE_INTERRUPTED)
        return cli_fail(c, CODE_FAILED, "%s. Nothing is lost, and the same command goes on from here",
                        p.message);
    put_moved(c, copy.counts);
    return CODE_OK;
}

static const cli_option OPTIONS[] = {{"unseal", NULL, "give a move up, and let this store be written again"},
                                     {"force", NULL, "with --unseal: even if the move was finished"},
                                     {NULL}};

const cli_command MIGRATE_COMMAND = {
    "migrate",
    "TARGET",
    0,
    1,
    "Move the store to PostgreSQL, or to a folder",
    "TARGET is a postgres:// URL or a folder, and must be new or empty. Stop all workers first. Runs that\n"
    "wait go on in the new store, and the old one is sealed. If it is interrupted, run it again.",
    OPTIONS,
    migrate};
