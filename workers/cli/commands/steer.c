/* `approve`, `reject`, `resolve`, `signal` and `cancel`: each records a command and says what happens next.
 */
#include "workers/cli/commands/commands.h"
#include "workers/cli/drive/ask.h"
#include "workers/cli/drive/live.h"
#include "workers/cli/view/standing.h"

enum { CANCEL_PATIENCE_MS = 5000 };

static val report_of_root(cli *c, const char *run)
{
    val report = pawl_report(c->host, run);
    while (*format_member(report, "parent")) {
        val parent = pawl_report(c->host, format_member(report, "parent"));
        if (val_failed(parent))
            break;
        report = parent;
    }
    return report;
}

static void tell_next(cli *c, const char *run)
{
    val report = report_of_root(c, run), waiting = val_get(report, "waiting");
    if (val_failed(report))
        return;
    size_t requests = 0;
    for (size_t i = 0; i < val_len(waiting); i++)
        requests += standing_is_request(val_at(waiting, i));
    if (requests > 0)
        standing_put_command(c, &c->out,
                             requests > 1 ? "Other requests still wait:" : "Another request still waits:",
                             "approvals", format_member(report, "id"), NULL);
    if (standing_has_ended(report))
        pen_line(&c->out, INK_PLAIN, "  The run has ended as %s.", format_member(report, "status"));
    else if (val_is_true(val_get(report, "driven")))
        pen_line(&c->out, INK_PLAIN, "  The process that is driving run %s goes on.",
                 format_member(report, "id"));
    else
        standing_put_resume(c, &c->out, "Unless `work` or `serve` is running, continue with:", report);
}

static int tell_decided(cli *c, const char *verb, val request)
{
    val standing = val_failed_as(request, "too_late") ? val_failure_data(request) : request;
    if (c->json && val_kind_of(standing) == VAL_OBJECT)
        pen_json(&c->out, standing);
    if (val_failed_as(request, "not_found"))
        return cli_fail(c, CODE_USAGE, "%s; `%s` lists those that wait", val_failure_message(request),
                        cli_suggest(c, "approvals", NULL, NULL));
    if (val_failed(request))
        return cli_refuse(c, request);
    if (!c->json) {
        pen_line(&c->out, INK_GOOD, "%s: %s (%s)", verb, format_member(request, "name"),
                 format_member(request, "id"));
        tell_next(c, format_member(request, "run"));
    }
    return CODE_OK;
}

static int decide(cli *c, bool approve)
{
    pawl_command_opts options = {.by = ask_who(c), .reason = cli_value(c, "reason")};
    if (!cli_json(c, "--value", cli_value(c, "value"), &options.value) || !cli_open(c, NULL))
        return CODE_USAGE;
    return tell_decided(c, approve ? "Approved" : "Rejected",
                        pawl_decide(c->host, c->operands[0], approve ? PAWL_APPROVE : PAWL_REJECT, &options));
}

static int approve(cli *c)
{
    return decide(c, true);
}

static int reject(cli *c)
{
    return decide(c, false);
}

static int resolve(cli *c)
{
    bool done = cli_value(c, "done"), retry = cli_value(c, "retry"), fail = cli_value(c, "fail");
    if (done + retry + fail != 1)
        return cli_fail(c, CODE_USAGE,
                        "say what became of the step with one of --done JSON, --retry and --fail");
    val result = NULL;
    if (!cli_json(c, "--done", cli_value(c, "done"), &result) || !cli_open(c, NULL))
        return CODE_USAGE;
    val request = pawl_resolve(
        c->host, c->operands[0],
        done    ? PAWL_RESOLVE_DONE
        : retry ? PAWL_RESOLVE_RETRY
                : PAWL_RESOLVE_FAIL,
        &(pawl_command_opts){.by = ask_who(c), .reason = cli_value(c, "reason"), .value = result});
    return tell_decided(c, done ? "Taken as done" : retry ? "To be run again" : "To be failed", request);
}

static int send_signal(cli *c)
{
    val value = val_null();
    if (!cli_json(c, "the signal's value", c->operands[2], &value) || !cli_open(c, NULL))
        return CODE_USAGE;
    val id = pawl_signal(c->host, c->operands[0], c->operands[1], value);
    if (val_failed(id))
        return cli_refuse(c, id);
    if (c->json) {
        pen_json(&c->out, pawl_report(c->host, val_slice(id).data));
    } else {
        pen_line(&c->out, INK_GOOD, "Sent %s to run %s, which keeps it until it is read.", c->operands[1],
                 val_slice(id).data);
        tell_next(c, val_slice(id).data);
    }
    return CODE_OK;
}

static int cancel(cli *c)
{
    if (!cli_open(c, &(cli_opening){.driving = DRIVE_ONE}))
        return CODE_USAGE;
    val id = pawl_cancel(c->host, c->operands[0],
                         &(pawl_command_opts){.by = ask_who(c), .reason = cli_value(c, "reason")});
    if (val_failed(id))
        return cli_refuse(c, id);
    /* The cancel counts whatever comes of this wait, which sees it through if nobody else is there to. */
    val report = pawl_wait(c->host, val_slice(id).data, &(pawl_wait_opts){.timeout_ms = CANCEL_PATIENCE_MS});
    live_pause(c->live);
    if (val_failed(report))
        report = pawl_report(c->host, val_slice(id).data);
    if (c->json)
        pen_json(&c->out, report);
    else if (standing_code(report) == CODE_CANCELLED)
        pen_line(&c->out, INK_GOOD, "Cancelled run %s.", val_slice(id).data);
    else
        standing_explain(c, &c->out, report);
    return CODE_OK;
}

// clang-format off
#define BY_OPTION {"by", "NAME", "who you are, for the record (default: your user name)"}
// clang-format on

static const cli_option APPROVE_OPTIONS[] = {
    {"value", "JSON", "an answer, or the arguments as you would have them"},
    {"reason", "TEXT", "why, for the record"},
    BY_OPTION,
    {NULL}};
static const cli_option REJECT_OPTIONS[] = {
    {"reason", "TEXT", "why; an agent's model is told"}, BY_OPTION, {NULL}};
static const cli_option RESOLVE_OPTIONS[] = {{"done", "JSON", "it took effect; go on with this result"},
                                             {"retry", NULL, "it did not; run it again"},
                                             {"fail", NULL, "fail the step"},
                                             {"reason", "TEXT", "how you know, for the record"},
                                             BY_OPTION,
                                             {NULL}};
static const cli_option CANCEL_OPTIONS[] = {
    {"reason", "TEXT", "why; it becomes the run's error"}, BY_OPTION, {NULL}};

static const char ONE_COUNTS[] =
    "A request is decided once. If another decision came first, this says whose, and "
    "exits 1.";

const cli_command APPROVE_COMMAND = {"approve",  "REQUEST",       1,      1, "Approve a request",
                                     ONE_COUNTS, APPROVE_OPTIONS, approve};
const cli_command REJECT_COMMAND = {"reject",   "REQUEST",      1,     1, "Reject a request",
                                    ONE_COUNTS, REJECT_OPTIONS, reject};
const cli_command RESOLVE_COMMAND = {
    "resolve",
    "RUN",
    1,
    1,
    "Say what became of a step that is in doubt",
    "A step that must not run twice is in doubt if a crash or a timeout cut it short. Find out whether it "
    "took\n"
    "effect, then say so. If the run has several such steps, give the request's id in place of RUN.",
    RESOLVE_OPTIONS,
    resolve};
const cli_command SIGNAL_COMMAND = {"signal", "RUN NAME [JSON]",        2,
                                    3,        "Send a signal to a run", .run = send_signal};
const cli_command CANCEL_COMMAND = {"cancel",
                                    "RUN",
                                    1,
                                    1,
                                    "End a run and its children, for good",
                                    "Calls in flight are stopped, requests are withdrawn, and undo steps "
                                    "run. If no process is driving the run,\n"
                                    "this one does that.",
                                    CANCEL_OPTIONS,
                                    cancel};
