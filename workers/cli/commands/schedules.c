/* `schedules` and `unschedule`. */
#include "workers/base/clock.h"
#include "workers/cli/commands/commands.h"

enum { OVERDUE_MS = 5000 };

static void put_when(pen *p, val schedule)
{
    val every = val_get(schedule, "every_ms");
    if (every)
        pen_put(p, INK_PLAIN, "every %s", format_duration(val_int_or(every, 0)).text);
    else
        pen_put(p, INK_PLAIN, "at \"%s\" in %s", format_member(schedule, "cron"),
                format_member(schedule, "zone"));
}

/* True if its next time has passed. */
static bool put_schedule(cli *c, val schedule)
{
    pen *p = &c->out;
    int64_t next_ms = val_int_or(val_get(schedule, "next"), 0);
    const char *last = val_str_or(val_get(schedule, "last_run"), NULL);
    bool is_turn = val_is_str(val_get(schedule, "workflow"), PAWL_AGENT);
    pen_put(p, INK_BOLD, "%s", format_member(schedule, "name"));
    pen_put(p, INK_PLAIN, " runs %s ", format_member(schedule, is_turn ? "agent" : "workflow"));
    put_when(p, schedule);
    pen_line(p, INK_DIM, " (catch_up: %s, overlap: %s)", format_member(schedule, "catch_up"),
             format_member(schedule, "overlap"));
    pen_line(p, INK_PLAIN, "  Next: %s (%s)", format_time(next_ms).text, format_distance(next_ms).text);
    if (last) {
        const char *status = format_member(pawl_report(c->host, last), "status");
        pen_put(p, INK_PLAIN, "  Last: %s%s", last, *status ? ", " : "");
        pen_line(p, format_ink(status), "%s", status);
    }
    return next_ms < clock_now_ms() - OVERDUE_MS;
}

static int schedules(cli *c)
{
    if (cli_store_is_unmade(c))
        return CODE_OK;
    if (!cli_open(c, NULL))
        return CODE_USAGE;
    val all = pawl_schedules(c->host);
    if (val_failed(all))
        return cli_refuse(c, all);
    if (c->json) {
        pen_json(&c->out, all);
        return CODE_OK;
    }
    bool overdue = false;
    for (size_t i = 0; i < val_len(all); i++)
        overdue |= put_schedule(c, val_at(all, i));
    pen_flush(&c->out);
    if (val_len(all) == 0)
        pen_line(&c->err, INK_PLAIN,
                 "No schedule is in this store. `work AGENT.yaml` adds those of an agent.");
    if (overdue)
        pen_line(&c->err, INK_WARN,
                 "A time has passed with no run. Runs start only while `work` or `serve` runs.");
    return CODE_OK;
}

static int unschedule(cli *c)
{
    if (!cli_open(c, NULL))
        return CODE_USAGE;
    val name = pawl_unschedule(c->host, c->operands[0]);
    if (val_failed(name))
        return cli_refuse(c, name);
    if (c->json)
        pen_json(&c->out, pawl_object("name", name, NULL));
    else
        pen_line(&c->out, INK_PLAIN, "Removed the schedule %s. Runs that it has started go on.",
                 c->operands[0]);
    return CODE_OK;
}

const cli_command SCHEDULES_COMMAND = {"schedules",
                                       "",
                                       0,
                                       0,
                                       "List schedules, with their next times",
                                       "Times are shown in this machine's zone.",
                                       .run = schedules};

const cli_command UNSCHEDULE_COMMAND = {"unschedule",
                                        "SCHEDULE",
                                        1,
                                        1,
                                        "Remove a schedule",
                                        "One that is still in an agent file or a program comes back when "
                                        "`work` or `serve` next starts with that.",
                                        .run = unschedule};
