/* `gc`, `forget` and `discard`: taking things out of a store for good. */
#include "sdk/upkeep/discard.h"
#include "sdk/value/text.h"
#include "workers/cli/commands/commands.h"

#define USUAL_AGE "30d"

static int64_t count_of(val result, const char *key)
{
    return val_int_or(val_get(result, key), 0);
}

static int put_removed(cli *c, val result, const char *verb)
{
    if (val_failed(result))
        return cli_refuse(c, result);
    if (c->json)
        pen_json(&c->out, result);
    else
        pen_line(&c->out, INK_PLAIN, "%s %s.", verb, format_count(count_of(result, "runs"), "run").text);
    if (count_of(result, "kept") > 0 && !c->json)
        pen_line(&c->out, INK_PLAIN, "Kept %s: a session's last turn, or with a child that is live or newer.",
                 format_count(count_of(result, "kept"), "run").text);
    if (count_of(result, "damaged") == 0)
        return CODE_OK;
    return cli_fail(c, CODE_FAILED, "damage kept %s from being removed; see `%s`",
                    format_count(count_of(result, "damaged"), "run").text,
                    cli_suggest(c, "verify", NULL, NULL));
}

static void put_family(const char *root, size_t runs, void *data)
{
    cli *c = data;
    pen_put(&c->out, INK_PLAIN, "%s", root);
    if (runs > 1)
        pen_put(&c->out, INK_DIM, "  and %s under it", format_count((int64_t)runs - 1, "run").text);
    pen_end(&c->out);
}

static int gc(cli *c)
{
    const char *given = cli_value(c, "older-than"), *age = given ? given : USUAL_AGE;
    pawl_gc_opts opts = {
        .status = cli_value(c, "status"), .dry_run = cli_value(c, "dry-run") != NULL, .data = c};
    if (text_may_mean_months(slice_of(age)))
        return cli_fail(c, CODE_USAGE,
                        "--older-than %s could be minutes or months; write min, or give days as in 30d", age);
    if (!text_parse_duration(slice_of(age), &opts.older_than_ms))
        return cli_fail(c, CODE_USAGE, "--older-than takes a time such as 30d or 12h, not \"%s\"", age);
    if (opts.older_than_ms == 0)
        opts.older_than_ms = -1; /* to pawl_gc, 0 means its default */
    opts.removed = opts.dry_run && !c->json ? put_family : NULL;
    if (!cli_open(c, NULL))
        return CODE_USAGE;
    int code = put_removed(c, pawl_gc(c->host, &opts), opts.dry_run ? "Would remove" : "Removed");
    if (code == CODE_OK && !given && !c->json)
        pen_line(&c->out, INK_PLAIN, "Runs of the last " USUAL_AGE " stay; --older-than gives another age.");
    return code;
}

static int forget(cli *c)
{
    if (!cli_open(c, NULL))
        return CODE_USAGE;
    return put_removed(c, pawl_forget(c->host, c->operands[0]), "Deleted the session, and");
}

static int discard(cli *c)
{
    if (!cli_open(c, NULL))
        return CODE_USAGE;
    val id = discard_run(c->host, c->operands[0]);
    if (val_failed(id))
        return cli_refuse(c, id);
    if (c->json)
        pen_json(&c->out, pawl_object("id", id, NULL));
    else
        pen_line(&c->out, INK_PLAIN, "Discarded run %s. Its steps were not undone.", val_str_or(id, ""));
    return CODE_OK;
}

static const cli_option GC_OPTIONS[] = {
    {"older-than", "TIME", "only runs that ended this long ago (default: " USUAL_AGE "; 0s is any age)"},
    {"status", "STATUS", "only completed, failed or cancelled ones"},
    {"dry-run", NULL, "list them, and remove nothing"},
    {NULL}};

const cli_command GC_COMMAND = {
    "gc",
    "",
    0,
    0,
    "Remove old runs that have ended",
    "A run goes with its children, once all have ended. Sessions stay, each with its last turn.\n"
    "The space is used again; `compact` gives it back.",
    GC_OPTIONS,
    gc};
const cli_command FORGET_COMMAND = {
    "forget", "SESSION", 1, 1, "Delete a conversation and the runs of its turns", .run = forget};
const cli_command DISCARD_COMMAND = {
    "discard",
    "RUN",
    1,
    1,
    "Remove a damaged run",
    "It frees the run's session and queue, cancels its children, and fails its parent's call.",
    .run = discard};
