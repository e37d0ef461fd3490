/* `resume` and `work`. */
#include "journal/base/map.h"
#include "sdk/notify/targets.h"
#include "sdk/value/frame.h"
#include "workers/cli/commands/commands.h"
#include "workers/cli/drive/crashes.h"
#include "workers/cli/drive/drive.h"
#include "workers/cli/drive/interrupts.h"
#include "workers/cli/drive/live.h"

#include <errno.h>
#include <poll.h>

static bool is_notification(val run)
{
    return val_is_str(val_get(run, "workflow"), NOTIFY_WORKFLOW);
}

/* Each gets one attempt. Driven like the other runs, one would keep the command for days. */
static void deliver_left_behind(cli *c, val runs)
{
    val ids = NULL;
    for (size_t i = 0; i < val_len(runs); i++)
        if (is_notification(val_at(runs, i)))
            ids = val_append(frame_arena(), ids, val_get(val_at(runs, i), "id"));
    drive_notifications(c, ids);
}

/* Oldest first. A child is left to its parent, unless that has ended. */
static bool gather_roots(val runs, drive_batch *batch)
{
    map unfinished = {0};
    batch->jobs = arena_array(frame_arena(), val_len(runs) + 1, sizeof *batch->jobs);
    bool whole = batch->jobs != NULL;
    for (size_t i = 0; whole && i < val_len(runs); i++)
        whole = map_put(&unfinished, val_slice(val_get(val_at(runs, i), "id")), batch);
    for (size_t i = val_len(runs); whole && i > 0; i--) {
        val run = val_at(runs, i - 1);
        if (!is_notification(run) && !map_get(&unfinished, val_slice(val_get(run, "parent"))))
            batch->jobs[batch->count++].id = format_member(run, "id");
        if (!batch->parallel && val_is_str(val_get(run, "workflow"), PAWL_AGENT))
            batch->parallel = AGENTS_AT_ONCE;
    }
    map_free(&unfinished);
    return whole;
}

/* A batch stores a line only as its turn comes, so finishing what is stored may not finish the batch. */
static void tell_of_killed_batch(cli *c, val runs)
{
    bool killed = false;
    for (size_t i = 0; !killed && i < val_len(runs); i++) {
        val run = val_at(runs, i);
        killed = val_key_is(run, "status", "running") && !val_is_true(val_get(run, "driven")) &&
                 each_names_a_line(format_member(run, "id"));
    }
    if (killed)
        pen_line(&c->err, INK_WARN,
                 "A batch was cut short. This continues only the lines that it had started; repeat its "
                 "`run --each` for the rest.");
}

static int resume_all(cli *c)
{
    drive_batch batch = {0};
    if (!cli_count(c, "parallel", &batch.parallel))
        return CODE_USAGE;
    if (cli_store_is_unmade(c))
        return CODE_OK;
    if (!cli_open(c, &(cli_opening){.driving = DRIVE_MANY}))
        return CODE_USAGE;
    val runs = pawl_runs(c->host, &(pawl_runs_opts){.unfinished = true});
    if (val_failed(runs))
        return cli_refuse(c, runs);
    if (!gather_roots(runs, &batch))
        return cli_refuse(c, val_out_of_memory());
    deliver_left_behind(c, runs);
    tell_of_killed_batch(c, runs);
    if (batch.count == 0 && !c->json) {
        pen_line(&c->err, INK_PLAIN, "Nothing to resume: every run has ended.");
        return CODE_OK;
    }
    if (batch.count > 1 || c->json)
        return drive_many(c, &batch);
    /* A lone run is shown as if it had been named. */
    live_follow_one(c->live);
    return drive_one(c, batch.jobs[0].id);
}

static int resume(cli *c)
{
    if (c->operand_count == 0)
        return resume_all(c);
    if (cli_value(c, "parallel"))
        return cli_fail(c, CODE_USAGE, "--parallel is for resuming all runs; leave it or the run out");
    return cli_open(c, &(cli_opening){.driving = DRIVE_ONE}) ? drive_one(c, c->operands[0]) : CODE_USAGE;
}

static int work(cli *c)
{
    int code = CODE_FAILED;
    if (crashes_supervise(c, &code))
        return code;
    val agents = pawl_list(NULL, 0);
    for (const char **path = c->operands; *path; path++) {
        val settings = pawl_agent_file(*path);
        if (val_failed(settings))
            return cli_refuse(c, settings);
        agents = pawl_append(agents, settings);
    }
    if (!settings_open_scheduled(c, &(cli_opening){.create = true, .driving = DRIVE_ALL, .agents = agents}))
        return interrupts_code(c->interrupts) ? CODE_OK : CODE_USAGE;
    pen_line(&c->err, INK_DIM, "Driving every run that this program has the workflow for. Ctrl-C stops.");
    size_t schedules = val_len(pawl_schedules(c->host));
    if (schedules > 0)
        pen_line(&c->err, INK_DIM, "Keeping %s: %s", format_count((int64_t)schedules, "schedule").text,
                 cli_suggest(c, "schedules", NULL, NULL));
    struct pollfd stop = {.fd = interrupts_fd(c->interrupts), .events = POLLIN};
    while (poll(&stop, 1, -1) < 0 && errno == EINTR)
        continue;
    pen_erase(&c->err);
    pen_line(&c->err, INK_PLAIN,
             "Stopped. Finished work is kept, and `work` or `resume` continues the rest.");
    return CODE_OK;
}

static const cli_option RESUME_OPTIONS[] = {PARALLEL_OPTION, QUIET_OPTION, {NULL}};
static const cli_option WORK_OPTIONS[] = {QUIET_OPTION, {NULL}};

const cli_command RESUME_COMMAND = {
    "resume",
    "[RUN]",
    0,
    1,
    "Drive one run, or all, until each ends or needs someone",
    "Finished steps are not run again. An agent's run has its own copy of the agent file.",
    RESUME_OPTIONS,
    resume};

const cli_command WORK_COMMAND = {
    "work",
    "[AGENT.yaml...]",
    0,
    SIZE_MAX,
    "Keep driving every run, until stopped",
    "It picks up runs as they are queued, approved, signalled or due, and logs "
    "a line when one starts, waits\n"
    "or ends. Any number of workers can share a store. It also starts the runs of stored schedules,\n"
    "to which it first adds those of the agents that are named.",
    WORK_OPTIONS,
    work};
