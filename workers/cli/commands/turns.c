/* `sessions`, `trace` and `handlers`. They write nothing to the store. */
#include "workers/cli/commands/commands.h"
#include "workers/cli/view/standing.h"
#include "workers/cli/view/turn.h"

#include <inttypes.h>
#include <string.h>

static void put_sessions(pen *p, val sessions, size_t count)
{
    size_t width = strlen("SESSION");
    for (size_t i = 0; i < count; i++) {
        size_t len = val_len(val_get(val_at(sessions, i), "name"));
        width = len > width ? len : width;
    }
    pen_line(p, INK_DIM, "%-*s  %5s  UPDATED", (int)width, "SESSION", "TURNS");
    for (size_t i = 0; i < count; i++) {
        val session = val_at(sessions, i), line = val_get(session, "line");
        pen_put(p, INK_PLAIN, "%-*s  %5" PRId64 "  %s", (int)width, format_member(session, "name"),
                val_int_or(val_get(session, "turns"), 0),
                format_distance(val_int_or(val_get(session, "updated"), 0)).text);
        if (val_len(line) > 0)
            pen_put(p, INK_WARN, "  held by run %s", val_str_or(val_at(line, 0), ""));
        pen_end(p);
    }
}

static int list_sessions(cli *c)
{
    int64_t limit = INT64_MAX;
    if (!cli_count(c, "limit", &limit))
        return CODE_USAGE;
    if (cli_store_is_unmade(c))
        return CODE_OK;
    if (!cli_open(c, NULL))
        return CODE_USAGE;
    val sessions = pawl_sessions(c->host);
    if (val_failed(sessions))
        return cli_refuse(c, sessions);
    size_t count = val_len(sessions) < (size_t)limit ? val_len(sessions) : (size_t)limit;
    if (c->json)
        pen_json_items(&c->out, sessions, count);
    else if (count == 0)
        pen_line(&c->err, INK_PLAIN, "No sessions yet: `chat` and `run --session NAME` start one.");
    else
        put_sessions(&c->out, sessions, count);
    return CODE_OK;
}

/* The traces of the last turns. A run of another workflow may have used the session too, and has none. */
static val read_log(cli *c, val runs, size_t limit)
{
    val log = pawl_list(NULL, 0);
    for (size_t i = val_len(runs) > limit ? val_len(runs) - limit : 0; i < val_len(runs); i++) {
        val trace = pawl_trace(c->host, val_str_or(val_at(runs, i), ""));
        if (val_failed(trace) && !val_failed_as(trace, "invalid") && !val_failed_as(trace, "not_found"))
            return trace;
        if (!val_failed(trace))
            log = pawl_append(log, trace);
    }
    return log;
}

static int show_session(cli *c)
{
    int64_t limit = INT64_MAX;
    if (!cli_count(c, "limit", &limit) || !cli_open(c, NULL))
        return CODE_USAGE;
    val session = pawl_session(c->host, c->operands[0]), line = val_get(session, "line");
    val log = val_failed(session) ? session : read_log(c, val_get(session, "runs"), (size_t)limit);
    if (val_failed(log))
        return cli_refuse(c, log);
    pen *p = &c->out;
    if (c->json) {
        pen_json(p, pawl_with(session, "log", log));
        return CODE_OK;
    }
    pen_line(p, INK_BOLD, "Session %s: %s", format_member(session, "name"),
             format_count(val_int_or(val_get(session, "turns"), 0), "turn").text);
    pen_end(p);
    turn_put_messages(p, val_get(session, "messages"));
    pen_end(p);
    for (size_t i = 0; i < val_len(log); i++)
        turn_put_log(p, val_at(log, i));
    for (size_t i = 0; i < val_len(line); i++)
        standing_put_command(c, p, i == 0 ? "A turn is under way:" : "And one waits:      ", "show",
                             val_str_or(val_at(line, i), ""), NULL);
    return CODE_OK;
}

static int sessions(cli *c)
{
    return c->operand_count > 0 ? show_session(c) : list_sessions(c);
}

static int trace(cli *c)
{
    if (!cli_open(c, NULL))
        return CODE_USAGE;
    val traced = pawl_trace(c->host, c->operands[0]);
    if (val_failed(traced))
        return cli_refuse(c, traced);
    if (c->json)
        pen_json(&c->out, traced);
    else
        turn_put_trace(&c->out, traced);
    return CODE_OK;
}

static int handlers(cli *c)
{
    val settings = settings_read(c, c->operands[0]);
    bool open = settings && cli_open(c, &(cli_opening){.no_store = true});
    val pipeline = open ? settings_pipeline(c, c->operands[0], settings) : NULL;
    if (!pipeline)
        return CODE_USAGE;
    if (c->json)
        pen_json(&c->out, pipeline);
    else
        turn_put_pipeline(&c->out, pipeline);
    return CODE_OK;
}

static const cli_option SESSIONS_OPTIONS[] = {
    {"limit", "N", "only the N last used; with SESSION, the log of its last N turns"}, {NULL}};
static const cli_option HANDLERS_OPTIONS[] = {PROFILE_OPTION, MODEL_OPTION, {NULL}};

const cli_command SESSIONS_COMMAND = {
    "sessions", "[SESSION]",      0,       1, "List conversations, or show one with its log",
    NULL,       SESSIONS_OPTIONS, sessions};

const cli_command TRACE_COMMAND = {"trace",     "RUN", 1, 1, "Draw a turn's stages, with their audit rows",
                                   .run = trace};

const cli_command HANDLERS_COMMAND = {"handlers",
                                      "AGENT.yaml",
                                      1,
                                      1,
                                      "Print the order of an agent's handlers and checks, and their origins",
                                      "It loads the plugins, and touches no store.",
                                      HANDLERS_OPTIONS,
                                      handlers};
