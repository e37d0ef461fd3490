/* `export` and `import`. */
#include "sdk/upkeep/transfer.h"
#include "workers/cli/commands/commands.h"

#include <string.h>
#include <sys/stat.h>

static int put_moved(cli *c, val result, const char *verb)
{
    if (val_failed(result))
        return cli_refuse(c, result);
    if (c->json)
        pen_json(&c->out, result);
    else
        pen_line(&c->out, INK_PLAIN, "%s run %s: %s in all.", verb, format_member(result, "id"),
                 format_count(val_int_or(val_get(result, "runs"), 0), "run").text);
    return CODE_OK;
}

static bool put_entry(val entry, void *data)
{
    pen *out = data;
    pen_json_line(out, entry);
    return !out->lost;
}

static int export_run(cli *c)
{
    const char *file = cli_value(c, "unmasked");
    if (file && strcmp(file, "-") == 0)
        return cli_fail(c, CODE_USAGE, "--unmasked writes only to a new, private file; name one");
    if (!cli_open(c, NULL))
        return CODE_USAGE;
    if (file)
        return put_moved(c, transfer_export(c->host, c->operands[0], file), "Exported");
    val result = pawl_report(c->host, c->operands[0]);
    if (!val_failed(result)) {
        pen_json_line(&c->out, result);
        result = pawl_history(c->host, format_member(result, "id"), put_entry, &c->out);
    }
    return val_failed(result) ? cli_refuse(c, result) : CODE_OK;
}

/* A file that turns out to be bad must not leave a new store behind. A pipe can be read only once. */
static int rehearse_import(cli *c, const char *path)
{
    struct stat file;
    if (stat(path, &file) == 0 && !S_ISREG(file.st_mode))
        return CODE_OK;
    if (!cli_open(c, &(cli_opening){.no_store = true}))
        return CODE_USAGE;
    val result = transfer_import(c->host, path);
    cli_close(c);
    return val_failed(result) ? cli_refuse(c, result) : CODE_OK;
}

static int import_run(cli *c)
{
    const char *path = strcmp(c->operands[0], "-") == 0 ? "/dev/stdin" : c->operands[0];
    int code = rehearse_import(c, path);
    if (code)
        return code;
    if (!cli_open(c, &(cli_opening){.create = true}))
        return CODE_USAGE;
    return put_moved(c, transfer_import(c->host, path), "Imported");
}

static const cli_option EXPORT_OPTIONS[] = {
    {"unmasked", "FILE", "write its family's records for `import`, with all that checks matched"}, {NULL}};

const cli_command EXPORT_COMMAND = {"export",
                                    "RUN",
                                    1,
                                    1,
                                    "Write out a run, to read or to import",
                                    "It prints the report and each call as lines of JSON, hiding what checks "
                                    "matched. That cannot be imported.",
                                    EXPORT_OPTIONS,
                                    export_run};
const cli_command IMPORT_COMMAND = {
    "import", "FILE", 1, 1, "Add the runs that `export --unmasked` wrote", .run = import_run};
