/* `workers`: who holds what. It writes nothing to the store. */
#include "sdk/host/host.h"
#include "sdk/value/frame.h"
#include "workers/cli/commands/commands.h"

#include <string.h>

enum { PID_COLUMNS = 9, TIME_COLUMNS = 12, RUNS_SHOWN = 5 };

typedef struct {
    store_owner *owners;
    run_info *running;
    size_t owner_count, running_count;
} holdings;

static val read_holdings(store *s, holdings *h)
{
    store_reader r = {frame_arena()};
    const run_filter running = {RUN_BIT(RUN_RUNNING)};
    bool is_read = store_list_runs(s, &r, &running, &h->running, &h->running_count) == STORE_OK &&
                   store_list_owners(s, &r, &h->owners, &h->owner_count) == STORE_OK;
    return is_read ? NULL : host_store_failure(r.arena, r.problem.message);
}

static val describe(const holdings *h)
{
    val workers = pawl_list(NULL, 0);
    for (const store_owner *owner = h->owners; owner && owner < h->owners + h->owner_count; owner++) {
        val runs = pawl_list(NULL, 0);
        for (size_t i = 0; i < h->running_count; i++)
            if (h->running[i].owner == owner->id)
                runs = pawl_append(runs, pawl_str(h->running[i].id));
        workers =
            pawl_append(workers, pawl_object("host", val_text(frame_arena(), slice_of(owner->host)), "pid",
                                             pawl_int(owner->pid), "since", pawl_int(owner->since_ms), "seen",
                                             pawl_int(owner->seen_ms), "runs", runs, NULL));
    }
    return workers;
}

static void put_runs(pen *p, val runs)
{
    pen_put(p, INK_PLAIN, "%zu", val_len(runs));
    for (size_t i = 0; i < val_len(runs) && i < RUNS_SHOWN; i++)
        pen_put(p, INK_DIM, "%s%s", i == 0 ? ": " : " ", val_str_or(val_at(runs, i), ""));
    pen_line(p, INK_DIM, "%s", val_len(runs) > RUNS_SHOWN ? " ..." : "");
}

static void put_workers(pen *p, val workers)
{
    size_t pid = strlen("HOST");
    for (size_t i = 0; i < val_len(workers); i++) {
        size_t columns = pen_measure(val_slice(val_get(val_at(workers, i), "host")));
        pid = columns > pid ? columns : pid;
    }
    pid += 2;
    pen_line(p, INK_DIM, "%-*s%-*s%-*s%-*sRUNS", (int)pid, "HOST", PID_COLUMNS, "PID", TIME_COLUMNS, "SINCE",
             TIME_COLUMNS, "SEEN");
    for (size_t i = 0; i < val_len(workers); i++) {
        val worker = val_at(workers, i);
        pen_put(p, INK_PLAIN, "%s", format_member(worker, "host"));
        pen_pad(p, pid);
        pen_put(p, INK_PLAIN, "%-*" PRId64 "%-*s%-*s", PID_COLUMNS, val_int_or(val_get(worker, "pid"), 0),
                TIME_COLUMNS, format_distance(val_int_or(val_get(worker, "since"), 0)).text, TIME_COLUMNS,
                format_distance(val_int_or(val_get(worker, "seen"), 0)).text);
        put_runs(p, val_get(worker, "runs"));
    }
}

static int workers(cli *c)
{
    holdings h = {0};
    if (cli_store_is_unmade(c))
        return CODE_OK;
    if (!cli_open(c, NULL))
        return CODE_USAGE;
    val found = read_holdings(c->host->store, &h);
    if (found || val_failed(found = describe(&h)))
        return cli_refuse(c, found);
    if (c->json)
        pen_json_items(&c->out, found, h.owner_count);
    else if (h.owner_count > 0)
        put_workers(&c->out, found);
    else
        pen_line(&c->err, INK_PLAIN, "No worker is running.");
    int64_t left = 0;
    for (size_t i = 0; i < h.running_count; i++)
        left += !h.running[i].owned;
    pen_flush(&c->out);
    if (left > 0)
        pen_line(&c->err, INK_WARN, "Left by a worker that is gone, for another to take over: %s.",
                 format_count(left, "run").text);
    return CODE_OK;
}

const cli_command WORKERS_COMMAND = {
    "workers",
    "",
    0,
    0,
    "List the processes that drive runs, and what each holds",
    "A run that waits is held by nobody. --json names every run that is held.",
    .run = workers};
