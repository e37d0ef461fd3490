/* `retry`, `rerun` and `replay`: going back over a run's history. */
#include "sdk/value/frame.h"
#include "workers/cli/commands/commands.h"
#include "workers/cli/drive/drive.h"

static int go_on(cli *c, val rewound)
{
    if (val_failed(rewound))
        return cli_refuse(c, rewound);
    int64_t from = val_int_or(val_get(rewound, "from"), 0);
    if (!c->json && !cli_value(c, "quiet") && from > 0)
        pen_line(&c->err, INK_DIM, "Going on from position %" PRId64 ".", from);
    return drive_one(c, format_member(rewound, "id"));
}

static int retry(cli *c)
{
    if (!cli_open(c, &(cli_opening){.driving = DRIVE_ONE}))
        return CODE_USAGE;
    const pawl_retry_opts options = {.repeat_once = cli_value(c, "repeat-once") != NULL};
    return go_on(c, pawl_retry(c->host, c->operands[0], &options));
}

static int rerun(cli *c)
{
    pawl_rerun_opts options = {.repeat_once = cli_value(c, "repeat-once") != NULL, .id = cli_value(c, "id")};
    int64_t from = 0;
    if (!cli_value(c, "from"))
        return cli_fail(c, CODE_USAGE, "say where to start with --from N; `%s` numbers the calls",
                        cli_suggest(c, "show", c->operands[0], NULL));
    if (!cli_count(c, "from", &from) || !cli_json(c, "--result", cli_value(c, "result"), &options.result) ||
        !cli_open(c, &(cli_opening){.driving = DRIVE_ONE}))
        return CODE_USAGE;
    return go_on(c, pawl_rerun(c->host, c->operands[0], from, &options));
}

static void put_verdict(cli *c, const char *id, val verdict, size_t index)
{
    val warnings = val_get(verdict, "warnings");
    if (c->json) {
        val object = val_failed(verdict) ? pawl_object("id", pawl_str(id), NULL) : verdict;
        pen_json_item(&c->out, pawl_with(object, "error", val_failed(verdict) ? verdict : pawl_null()),
                      index);
        return;
    }
    pen_put(&c->out, INK_PLAIN, "%s  ", id);
    if (val_failed(verdict))
        pen_line(&c->out, INK_BAD, "%s: %s", val_failed_as(verdict, "diverged") ? "diverges" : "not checked",
                 val_failure_message(verdict));
    else
        pen_line(&c->out, INK_GOOD, "matches (%s)",
                 format_count(val_int_or(val_get(verdict, "calls"), 0), "call").text);
    for (size_t i = 0; i < val_len(warnings); i++)
        pen_line(&c->out, INK_WARN, "  Warning: %s", format_value(val_at(warnings, i)).data);
}

static val runs_to_replay(cli *c)
{
    if (c->operand_count == 0)
        return pawl_runs(c->host, &(pawl_runs_opts){.unfinished = !cli_value(c, "all")});
    val runs = NULL;
    for (size_t i = 0; i < c->operand_count; i++) {
        val report = pawl_report(c->host, c->operands[i]);
        if (val_failed(report))
            return report;
        runs = val_append(frame_arena(), runs, report);
    }
    return runs;
}

static int replay(cli *c)
{
    if (c->operand_count > 0 && cli_value(c, "all"))
        return cli_fail(c, CODE_USAGE, "give runs or --all, not both");
    if (c->operand_count == 0 && cli_store_is_unmade(c))
        return CODE_OK;
    if (!cli_open(c, NULL))
        return CODE_USAGE;
    val runs = runs_to_replay(c);
    if (val_failed(runs))
        return cli_refuse(c, runs);
    int code = CODE_OK;
    for (size_t i = 0; i < val_len(runs); i++) {
        pawl_frame *scratch = pawl_frame_open();
        if (!scratch)
            return cli_refuse(c, val_out_of_memory());
        const char *id = format_member(val_at(runs, i), "id");
        val verdict = pawl_replay(c->host, id);
        put_verdict(c, id, verdict, i);
        code = val_failed(verdict) ? cli_worse(code, cli_code_of(verdict)) : code;
        pawl_frame_close(scratch);
    }
    if (c->json)
        pen_json_end(&c->out, val_len(runs));
    else if (val_len(runs) == 0)
        pen_line(&c->err, INK_PLAIN, "No run to check%s.",
                 cli_value(c, "all") ? "" : "; --all adds those that ended");
    return code;
}

// clang-format off
#define REPEAT_OPTION {"repeat-once", NULL, "allow steps that must not run twice to run again"}
// clang-format on

static const cli_option RETRY_OPTIONS[] = {REPEAT_OPTION, DETACH_OPTION, QUIET_OPTION, {NULL}};
static const cli_option RERUN_OPTIONS[] = {
    {"from", "N", "the position of the first call to make again"},
    {"result", "JSON", "take this as that call's result, and do not make it"},
    {"id", "ID", "name the new run"},
    REPEAT_OPTION,
    DETACH_OPTION,
    QUIET_OPTION,
    {NULL}};
static const cli_option REPLAY_OPTIONS[] = {{"all", NULL, "runs that have ended too"}, {NULL}};

const cli_command RETRY_COMMAND = {
    "retry",
    "RUN",
    1,
    1,
    "Continue a failed run from the call that failed",
    "It goes further back if a step was undone. Work done anew gets new idempotency keys and new approvals.",
    RETRY_OPTIONS,
    retry};
const cli_command RERUN_COMMAND = {"rerun",
                                   "RUN --from N",
                                   1,
                                   1,
                                   "Start a new run from a point in an old one",
                                   "The new run has the old one's history before position N, which `show` "
                                   "gives. The old run stays as it is.",
                                   RERUN_OPTIONS,
                                   rerun};
const cli_command REPLAY_COMMAND = {
    "replay",
    "[RUN...]",
    0,
    SIZE_MAX,
    "Check this program's code against stored runs",
    "It checks the runs named, or else all that have not ended. No step runs and nothing is written.\n"
    "It exits 1 if any would diverge.",
    REPLAY_OPTIONS,
    replay};
