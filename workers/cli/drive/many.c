#include "engine/value/json.h"
#include "journal/base/map.h"
#include "sdk/notify/notify.h"
#include "sdk/value/frame.h"
#include "workers/base/clock.h"
#include "workers/cli/drive/ask.h"
#include "workers/cli/drive/drive.h"
#include "workers/cli/drive/interrupts.h"
#include "workers/cli/drive/live.h"
#include "workers/cli/view/standing.h"

enum { MOST_EXPLAINED = 10, CODE_COUNT = CODE_CANCELLED + 1 };

typedef struct {
    cli *cli;
    const drive_batch *batch;
    arena *kept; /* outlives the callbacks' frames */
    bool detach;
    size_t next, settled;
    size_t by_code[CODE_COUNT];
} pass;

static int code_of(const pass *p, val outcome)
{
    if (val_failed(outcome))
        return cli_code_of(outcome);
    return p->detach ? CODE_OK : standing_code(outcome);
}

static const char *summary(const pass *p)
{
    static const char *const WORDS[CODE_COUNT] = {"completed", "failed", "refused", "waiting for someone",
                                                  "cancelled"};
    val text = pawl_str("");
    for (int code = 0; code < CODE_COUNT; code++)
        if (p->by_code[code] > 0)
            text = pawl_strf("%s%s%zu %s", val_slice(text).data, val_len(text) ? ", " : "", p->by_code[code],
                             code == CODE_OK && p->detach ? "in the store" : WORDS[code]);
    return val_slice(text).data;
}

static bool give_job(pawl_batch_item *job, void *data)
{
    pass *p = data;
    while (p->next < p->batch->count && p->batch->jobs[p->next].outcome)
        p->next++;
    if (p->next == p->batch->count)
        return false;
    drive_job *next = &p->batch->jobs[p->next++];
    job->id = next->id;
    job->input = next->line ? json_parse(frame_arena(), next->input) : NULL;
    job->tag = next;
    return true;
}

static void settle_job(void *tag, pawl_val outcome, void *data)
{
    pass *p = data;
    if (val_failed_as(outcome, "stopped"))
        return;
    /* A batch may have millions of lines, so of a run that went well only what will be used is kept. */
    if (!p->cli->json && val_is_str(val_get(outcome, "status"), "completed"))
        outcome = pawl_object("status", val_get(outcome, "status"), "output", val_get(outcome, "output"),
                              "updated", val_get(outcome, "updated"), NULL);
    ((drive_job *)tag)->outcome = val_copy(p->kept, outcome);
    p->by_code[code_of(p, outcome)]++;
    p->settled++;
    if (p->cli->err.terminal)
        live_progress(p->cli->live, p->settled, p->batch->count, summary(p));
}

/* A run that was asleep before this command raises no event until it wakes. */
static void tell_earlier_waits(const pass *p)
{
    pawl_frame *scratch = pawl_frame_open();
    val runs = scratch ? pawl_runs(p->cli->host, &(pawl_runs_opts){.status = "waiting"}) : NULL;
    map waiting = {0};
    bool whole = !val_failed(runs);
    for (size_t i = 0; whole && i < val_len(runs); i++)
        whole = map_put(&waiting, val_slice(val_get(val_at(runs, i), "id")), (void *)p);
    for (size_t i = 0; i < p->batch->count; i++)
        if (map_get(&waiting, slice_of(p->batch->jobs[i].id)))
            live_tell_waits(p->cli->live, pawl_report(p->cli->host, p->batch->jobs[i].id));
    map_free(&waiting);
    if (scratch)
        pawl_frame_close(scratch);
}

/* A run that may not be retried stays failed, and is reported with the others. */
static void retry_failed(const pass *p)
{
    cli *c = p->cli;
    for (size_t i = 0; i < p->batch->count && !interrupts_code(c->interrupts); i++) {
        const char *id = p->batch->jobs[i].id;
        pawl_frame *scratch = pawl_frame_open();
        val report = pawl_report(c->host, id);
        if (val_is_str(val_get(report, "id"), id) && val_is_str(val_get(report, "status"), "failed"))
            report = pawl_retry(c->host, id, NULL);
        if (val_failed(report) && !val_failed_as(report, "not_found") && !val_failed_as(report, "ambiguous"))
            cli_refuse(c, report);
        if (scratch)
            pawl_frame_close(scratch);
    }
}

/* Drives the jobs that have no outcome. */
static val drive_unsettled(pass *p)
{
    const drive_batch *batch = p->batch;
    p->next = 0;
    live_progress(p->cli->live, p->settled, batch->count, summary(p));
    val outcome = pawl_batch(p->cli->host, batch->workflow,
                             &(pawl_batch_opts){.next = give_job,
                                                .settled = settle_job,
                                                .data = p,
                                                .parallel = p->detach ? 0 : (size_t)batch->parallel,
                                                .detach = p->detach,
                                                .name = batch->name,
                                                .settings = batch->settings});
    live_pause(p->cli->live);
    return outcome;
}

static void put_job_name(const pass *p, const drive_job *job)
{
    pen *err = &p->cli->err;
    if (job->line)
        pen_line(err, INK_BOLD, "%s:%zu (run %s)", p->batch->file, job->line, job->id);
    else
        pen_line(err, INK_BOLD, "Run %s", job->id);
}

/* Asks about each job that needs someone. True if any can now go on; those lose their outcome. */
static bool ask_about_all(pass *p, val *put_off, bool *enough)
{
    bool moved = false;
    for (drive_job *job = p->batch->jobs; job < p->batch->jobs + p->batch->count && !*enough; job++) {
        if (code_of(p, job->outcome) != CODE_NEEDS_SOMEONE || !ask_has_question(p->cli, job->id, *put_off))
            continue;
        put_job_name(p, job);
        asked outcome = ask_about(p->cli, job->id, put_off);
        *enough = outcome == ASKED_ENOUGH;
        if (outcome == ASKED_MOVED) {
            moved = true;
            job->outcome = NULL;
            p->by_code[CODE_NEEDS_SOMEONE]--;
            p->settled--;
        }
    }
    return moved;
}

static val result_of(const drive_job *job, bool whole)
{
    val line = job->line ? pawl_int((int64_t)job->line) : NULL, outcome = job->outcome;
    if (val_failed(outcome))
        return pawl_object("line", line, "id", pawl_str(job->id), "status", pawl_null(), "output",
                           pawl_null(), "error", val_ordinary(frame_arena(), outcome), "waiting",
                           pawl_list(NULL, 0), NULL);
    if (whole)
        return pawl_with(outcome, "line", line);
    val error = val_get(outcome, "error");
    return pawl_object("line", line, "id", pawl_str(job->id), "status", val_get(outcome, "status"), "output",
                       standing_code(outcome) == CODE_OK ? val_get(outcome, "output") : NULL, "error",
                       val_is_null(error) ? NULL : error, NULL);
}

static void put_results(const pass *p)
{
    cli *c = p->cli;
    size_t count = 0;
    for (const drive_job *job = p->batch->jobs; job < p->batch->jobs + p->batch->count; job++) {
        pawl_frame *scratch = job->outcome ? pawl_frame_open() : NULL;
        c->out.lost |= job->outcome && !scratch;
        if (!scratch)
            continue;
        if (c->json)
            pen_json_item(&c->out, result_of(job, true), count++);
        else if (job->line || code_of(p, job->outcome) == CODE_OK)
            pen_json_line(&c->out, result_of(job, false));
        pawl_frame_close(scratch);
    }
    if (c->json)
        pen_json_end(&c->out, count);
    pen_flush(&c->out);
}

static void explain(const pass *p, int64_t started_ms)
{
    cli *c = p->cli;
    size_t unhappy = 0, earlier = 0;
    for (const drive_job *job = p->batch->jobs; job < p->batch->jobs + p->batch->count; job++) {
        earlier +=
            standing_has_ended(job->outcome) && val_int_or(val_get(job->outcome, "updated"), 0) < started_ms;
        if (!job->outcome || code_of(p, job->outcome) == CODE_OK || unhappy++ >= MOST_EXPLAINED)
            continue;
        put_job_name(p, job);
        if (val_failed(job->outcome))
            cli_refuse(c, job->outcome);
        else
            standing_explain(c, &c->err, job->outcome);
    }
    if (unhappy > MOST_EXPLAINED) {
        pen_line(&c->err, INK_PLAIN, "... and %zu more.", unhappy - MOST_EXPLAINED);
        standing_put_command(c, &c->err, "To see them:", "ls", NULL, NULL);
    }
    pen_put(&c->err, INK_PLAIN, "%s: %s", format_count((int64_t)p->batch->count, "run").text, summary(p));
    if (p->settled < p->batch->count)
        pen_put(&c->err, INK_PLAIN, "%s%zu to go", p->settled ? ", " : "", p->batch->count - p->settled);
    pen_put(&c->err, INK_PLAIN, ".");
    if (earlier > 0 && p->batch->workflow)
        pen_put(&c->err, INK_PLAIN, " %zu had ended before this command; a new --id runs every line anew.",
                earlier);
    if (p->by_code[CODE_FAILED] > 0 && p->batch->workflow)
        pen_put(&c->err, INK_PLAIN, " Add --retry-failed to try the failed ones again.");
    pen_end(&c->err);
    if (p->detach)
        standing_put_command(c, &c->err, "Unless `work` or `serve` is running:", "resume", NULL, NULL);
}

static void deliver(const pass *p)
{
    if (p->detach || !notify_may_have_any(p->cli->host, p->kept))
        return;
    val ids = NULL;
    for (size_t i = 0; i < p->batch->count; i++)
        ids = notify_undelivered(p->cli->host, p->kept, p->batch->jobs[i].id, ids);
    drive_notifications(p->cli, ids);
}

int drive_many(cli *c, const drive_batch *batch)
{
    pass p = {.cli = c, .batch = batch, .kept = frame_arena(), .detach = cli_value(c, "detach") != NULL};
    int64_t started_ms = clock_now_ms();
    val outcome = NULL, put_off = NULL;
    bool enough = p.detach;
    if (batch->workflow && cli_value(c, "retry-failed"))
        retry_failed(&p);
    if (!p.detach)
        tell_earlier_waits(&p);
    do
        outcome = drive_unsettled(&p);
    while (!val_failed(outcome) && ask_is_possible(c) && ask_about_all(&p, &put_off, &enough));

    pen_erase(&c->err);
    pen_flush(&c->err);
    put_results(&p);
    if (!c->json)
        explain(&p, started_ms);
    deliver(&p);
    if (interrupts_code(c->interrupts)) {
        pen_line(&c->err, INK_WARN,
                 "Stopped. Finished work is kept, and the same command continues the rest.");
        return interrupts_code(c->interrupts);
    }
    int worst = val_failed(outcome) ? cli_refuse(c, outcome) : CODE_OK;
    for (int code = CODE_FAILED; code < CODE_COUNT; code++)
        worst = p.by_code[code] > 0 ? cli_worse(worst, code) : worst;
    return worst;
}
