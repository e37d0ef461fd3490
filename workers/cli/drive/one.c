#include "sdk/notify/notify.h"
#include "sdk/value/frame.h"
#include "workers/cli/drive/ask.h"
#include "workers/cli/drive/drive.h"
#include "workers/cli/drive/interrupts.h"
#include "workers/cli/drive/live.h"
#include "workers/cli/view/standing.h"

static int tell_queued(cli *c, val report)
{
    if (c->json) {
        pen_json(&c->out, report);
        return CODE_OK;
    }
    pen_line(&c->out, INK_PLAIN, "%s", format_member(report, "id"));
    pen_flush(&c->out);
    pen_line(&c->err, INK_PLAIN, "The run is %s.", format_member(report, "status"));
    if (!standing_has_ended(report))
        standing_put_resume(c, &c->err, "Unless `work` or `serve` is running:", report);
    return CODE_OK;
}

static int tell_stopped(cli *c, val report)
{
    if (c->json)
        pen_json(&c->out, report);
    pen_flush(&c->out);
    pen_erase(&c->err); /* the terminal's ^C */
    pen_line(&c->err, INK_WARN, "Stopped. Finished work is kept.");
    standing_put_resume(c, &c->err, "To continue:", report);
    standing_put_command(c, &c->err, "To end it:  ", "cancel", format_member(report, "id"), NULL);
    return interrupts_code(c->interrupts);
}

static int tell_outcome(cli *c, val report)
{
    val output = val_get(report, "output");
    if (c->json)
        pen_json(&c->out, report);
    else if (standing_code(report) != CODE_OK)
        standing_explain(c, &c->err, report);
    else if (!val_is_null(output) && !live_has_shown(c->live, output))
        pen_result(&c->out, output);
    return standing_code(report);
}

static val wait_and_ask(cli *c, const char *id)
{
    for (val put_off = NULL;;) {
        val report = pawl_wait(c->host, id, NULL);
        live_pause(c->live);
        if (val_failed(report) || standing_has_ended(report) || !ask_is_possible(c))
            return report;
        if (ask_about(c, id, &put_off) != ASKED_MOVED)
            return pawl_report(c->host, id);
    }
}

static int conclude(cli *c, val report, val outcome)
{
    if (interrupts_code(c->interrupts) && !standing_has_ended(outcome)) {
        val latest = pawl_report(c->host, format_member(report, "id"));
        return tell_stopped(c, val_failed(latest) ? report : latest);
    }
    return val_failed(outcome) ? cli_refuse(c, outcome) : tell_outcome(c, outcome);
}

int drive_one(cli *c, const char *run)
{
    val report = pawl_report(c->host, run);
    if (val_failed(report))
        return cli_refuse(c, report);
    if (cli_value(c, "detach"))
        return tell_queued(c, report);
    const char *id = format_member(report, "id");
    if (!c->json && !cli_value(c, "quiet"))
        pen_line(&c->err, INK_DIM, "Run %s (%s)%s", id, format_member(report, "name"),
                 standing_has_ended(report) ? " has ended already."
                 : val_is_true(val_get(report, "driven"))
                     ? " is being driven by another process; watching it."
                     : "");
    live_begin(c->live, report);
    int code = conclude(c, report, wait_and_ask(c, id));
    drive_notifications(c, notify_undelivered(c->host, frame_arena(), id, NULL));
    return code;
}

int drive_turn(cli *c, const char *run, bool *ended)
{
    val report = pawl_report(c->host, run);
    if (val_failed(report))
        return cli_refuse(c, report);
    live_begin(c->live, report);
    interrupts_aim_at_run(c->interrupts, run);
    val outcome = wait_and_ask(c, run);
    /* Ctrl-C at a question ends the asking before the turn has ended. */
    if (interrupts_take(c->interrupts) && !standing_has_ended(outcome)) {
        outcome = pawl_wait(c->host, run, NULL);
        live_pause(c->live);
    }
    interrupts_aim_at_run(c->interrupts, NULL);
    (void)interrupts_take(c->interrupts);
    *ended = standing_has_ended(outcome);
    int code = conclude(c, report, outcome);
    pen_flush(&c->out);
    drive_notifications(c, notify_undelivered(c->host, frame_arena(), run, NULL));
    return code;
}
