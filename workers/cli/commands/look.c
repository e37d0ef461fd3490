/* `ls`, `approvals` and `show`. They write nothing to the store. */
#include "sdk/value/text.h"
#include "workers/cli/commands/commands.h"
#include "workers/cli/view/standing.h"
#include "workers/cli/view/timeline.h"

#include <string.h>

enum { STATUS_COLUMNS = 13, UPDATED_COLUMNS = 12, MOST_NAME_COLUMNS = 30 };

static const char *const STATUSES[] = {"queued",      "running",   "waiting", "in_doubt", "diverged",
                                       "quarantined", "completed", "failed",  "cancelled"};

static bool read_status(cli *c, const char **status)
{
    const char *given = cli_value(c, "status");
    *status = given ? text_find_word(slice_of(given), STATUSES, COUNT_OF(STATUSES)) : NULL;
    if (!given || *status)
        return true;
    const char *nearest = text_nearest(given, STATUSES, COUNT_OF(STATUSES));
    if (nearest)
        cli_fail(c, CODE_USAGE, "unknown status \"%s\" (did you mean %s?)", given, nearest);
    else
        cli_fail(c, CODE_USAGE, "unknown status \"%s\"; `%s help ls` lists them", given, cli_name(c));
    return false;
}

static size_t widest(val runs, const char *key, size_t least)
{
    for (size_t i = 0; i < val_len(runs); i++) {
        size_t columns = pen_measure(val_slice(val_get(val_at(runs, i), key)));
        least = columns > least ? columns : least;
    }
    return least;
}

/* Pads only when there is something to put, so that no line ends in spaces. */
static void put_cell(pen *p, size_t column, ink tone, const char *text)
{
    if (*text) {
        pen_pad(p, column);
        pen_put(p, tone, "%s", text);
    }
}

static void put_runs(cli *c, val runs)
{
    pen *p = &c->out;
    size_t name_columns = widest(runs, "name", strlen("NAME"));
    name_columns = name_columns < MOST_NAME_COLUMNS ? name_columns : MOST_NAME_COLUMNS;
    size_t name = widest(runs, "id", strlen("RUN")) + 2, status = name + name_columns + 2;
    size_t updated = status + STATUS_COLUMNS, cost = updated + UPDATED_COLUMNS;
    pen_line(p, INK_DIM, "%-*s%-*s%-*s%-*sCOST", (int)name, "RUN", (int)name_columns + 2, "NAME",
             STATUS_COLUMNS, "STATUS", UPDATED_COLUMNS, "UPDATED");
    for (size_t i = 0; i < val_len(runs); i++) {
        val run = val_at(runs, i);
        int64_t spent = val_int_or(val_get(run, "cost"), 0);
        pen_put(p, INK_PLAIN, "%s", format_member(run, "id"));
        pen_pad(p, name);
        pen_fit(p, INK_PLAIN, val_slice(val_get(run, "name")), name_columns);
        put_cell(p, status, format_ink(format_member(run, "status")), format_member(run, "status"));
        put_cell(p, updated, INK_PLAIN, format_distance(val_int_or(val_get(run, "updated"), 0)).text);
        put_cell(p, cost, INK_PLAIN, spent ? format_cost(spent).text : "");
        pen_end(p);
        if (standing_is_still(run)) {
            pen_pad(p, 2);
            standing_put_brief(c, p, run);
            pen_end(p);
        }
    }
}

static int put_array(cli *c, val items, size_t count)
{
    pen_json_items(&c->out, items, count);
    return CODE_OK;
}

static int ls(cli *c)
{
    const char *status = NULL;
    int64_t limit = 0;
    if (!read_status(c, &status) || !cli_count(c, "limit", &limit))
        return CODE_USAGE;
    if (cli_store_is_unmade(c))
        return CODE_OK;
    if (!cli_open(c, NULL))
        return CODE_USAGE;
    val runs = pawl_runs(c->host, &(pawl_runs_opts){.status = status, .limit = (size_t)limit});
    if (val_failed(runs))
        return cli_refuse(c, runs);
    if (c->json)
        return put_array(c, runs, val_len(runs));
    if (val_len(runs) > 0)
        put_runs(c, runs);
    else
        pen_line(&c->err, INK_PLAIN, "No run is %s.", status ? status : "in this store");
    return CODE_OK;
}

static int approvals(cli *c)
{
    int64_t limit = INT64_MAX;
    if (!cli_count(c, "limit", &limit))
        return CODE_USAGE;
    if (c->operand_count == 0 && cli_store_is_unmade(c))
        return CODE_OK;
    if (!cli_open(c, NULL))
        return CODE_USAGE;
    val requests = pawl_requests(c->host, c->operands[0]);
    if (val_failed(requests))
        return cli_refuse(c, requests);
    size_t count = val_len(requests) < (size_t)limit ? val_len(requests) : (size_t)limit;
    if (c->json)
        return put_array(c, requests, count);
    if (count == 0)
        pen_line(&c->err, INK_PLAIN, "Nothing is waiting for a person.");
    for (size_t i = 0; i < count; i++) {
        val request = val_at(requests, i);
        if (i > 0)
            pen_end(&c->out);
        pen_line(&c->out, INK_DIM, "Run %s, %s", format_member(request, "run"),
                 format_distance(val_int_or(val_get(request, "created"), 0)).text);
        standing_put_wait(c, &c->out, request);
    }
    return CODE_OK;
}

static void put_heading(pen *p, val report)
{
    int64_t created = val_int_or(val_get(report, "created"), 0),
            updated = val_int_or(val_get(report, "updated"), 0);
    int64_t cost = val_int_or(val_get(report, "cost"), 0), tokens = val_int_or(val_get(report, "tokens"), 0);
    pen_put(p, INK_BOLD, "Run %s (%s): ", format_member(report, "id"), format_member(report, "name"));
    pen_line(p, format_ink(format_member(report, "status")), "%s", format_member(report, "status"));
    pen_put(p, INK_DIM, "Started %s", format_time(created).text);
    if (*format_member(report, "parent"))
        pen_put(p, INK_DIM, " by run %s", format_member(report, "parent"));
    if (standing_has_ended(report))
        pen_put(p, INK_DIM, ", took %s", format_duration(updated - created).text);
    else
        pen_put(p, INK_DIM, ", last moved %s", format_distance(updated).text);
    if (tokens > 0)
        pen_put(p, INK_DIM, ", %s", format_count(tokens, "token").text);
    if (cost > 0)
        pen_put(p, INK_DIM, ", %s", format_cost(cost).text);
    pen_end(p);
    pen_end(p);
}

typedef struct {
    pen *pen;
    size_t count;
} listing;

static bool put_entry(val entry, void *data)
{
    listing *l = data;
    pen_json_item(l->pen, entry, l->count++);
    return !l->pen->lost;
}

/* A history can be long, so its entries are written as they come. */
static int put_with_history(cli *c, val report)
{
    listing entries = {.pen = &c->out};
    pen_json_begin(&c->out, report, "calls");
    val outcome = pawl_history(c->host, format_member(report, "id"), put_entry, &entries);
    pen_json_end(&c->out, entries.count);
    pen_line(&c->out, INK_PLAIN, "}");
    return val_failed(outcome) ? cli_refuse(c, outcome) : CODE_OK;
}

static int show(cli *c)
{
    if (!cli_open(c, NULL))
        return CODE_USAGE;
    val report = pawl_report(c->host, c->operands[0]);
    bool full = cli_value(c, "full") != NULL;
    if (val_failed(report))
        return cli_refuse(c, report);
    if (c->json && full)
        return put_with_history(c, report);
    if (c->json) {
        pen_json(&c->out, report);
        return CODE_OK;
    }
    put_heading(&c->out, report);
    val outcome = timeline_draw(c, report, full);
    if (standing_code(report) == CODE_OK) {
        pen_line(&c->out, INK_GOOD, "Output:");
        pen_value(&c->out, val_get(report, "output"), 2);
    }
    standing_explain(c, &c->out, report);
    return val_failed(outcome) ? cli_refuse(c, outcome) : CODE_OK;
}

static const cli_option LS_OPTIONS[] = {
    {"status", "STATUS", "only runs in this status"}, {"limit", "N", "only the newest N"}, {NULL}};
static const cli_option APPROVALS_OPTIONS[] = {{"limit", "N", "only the oldest N"}, {NULL}};
static const cli_option SHOW_OPTIONS[] = {
    {"full", NULL, "every call, with its whole input and result; with --json, as `calls`"}, {NULL}};

const cli_command LS_COMMAND = {
    "ls",
    "",
    0,
    0,
    "List runs, newest first",
    "STATUS is queued, running, waiting, in_doubt, diverged, quarantined, completed, failed or cancelled.",
    LS_OPTIONS,
    ls};

const cli_command APPROVALS_COMMAND = {
    "approvals", "[RUN]", 0, 1, "List what waits for a person", NULL, APPROVALS_OPTIONS, approvals};

const cli_command SHOW_COMMAND = {
    "show",
    "RUN",
    1,
    1,
    "Draw a run's timeline, and say what it waits for",
    "The number in front of a call is its position, which `rerun --from` takes.",
    SHOW_OPTIONS,
    show};
