#include "workers/cli/view/turn.h"

#include "sdk/agent/turn/extensions.h"
#include "sdk/flow/agent_setting.h"

#include <inttypes.h>
#include <string.h>

enum { STAGE_COLUMNS = 16, HOOK_COLUMNS = 14, CHECK_COLUMNS = 16, DECISION_COLUMNS = 11, NAME_COLUMNS = 22 };

/* However long the cell before it was, a space parts them. */
static void put_cell(pen *p, size_t column, ink tone, const char *text)
{
    pen_pad(p, p->column < column ? column : p->column + (column > 0));
    pen_put(p, tone, "%s", text);
}

static void put_member(pen *p, const char *lead, val object, const char *key)
{
    if (*format_member(object, key))
        pen_put(p, INK_DIM, "%s%s", lead, format_member(object, key));
}

static ink ink_of(val decided)
{
    static const char *const GOOD[] = {"allow", "approve", "approved", "done"};
    for (size_t i = 0; i < COUNT_OF(GOOD); i++)
        if (val_key_is(decided, "decision", GOOD[i]))
            return INK_GOOD;
    return val_key_is(decided, "decision", "pass")    ? INK_DIM
           : val_key_is(decided, "decision", "block") ? INK_BAD
                                                      : INK_WARN;
}

static void put_row(pen *p, val row, size_t column)
{
    put_cell(p, column, INK_DIM, format_member(row, "hook"));
    put_cell(p, column + HOOK_COLUMNS, INK_PLAIN, format_member(row, "check"));
    put_cell(p, column + HOOK_COLUMNS + CHECK_COLUMNS, ink_of(row), format_member(row, "decision"));
    val parts[] = {val_get(row, "reason"),
                   *format_member(row, "by") ? pawl_strf("by %s", format_member(row, "by")) : NULL,
                   *format_member(row, "handler") ? pawl_strf("handler %s", format_member(row, "handler"))
                                                  : NULL,
                   val_is_true(val_get(row, "deterministic")) ? pawl_str("deterministic") : NULL};
    for (size_t i = 0, said = 0; i < COUNT_OF(parts); i++) {
        if (val_len(parts[i]) == 0)
            continue;
        if (said++ == 0)
            put_cell(p, column + HOOK_COLUMNS + CHECK_COLUMNS + DECISION_COLUMNS, INK_DIM, "");
        pen_put(p, i == 0 ? INK_PLAIN : INK_DIM, "%s%s", said > 1 ? "; " : "", val_str_or(parts[i], ""));
    }
    pen_end(p);
}

void turn_put_audit(pen *p, val rows, size_t count)
{
    pen_line(p, INK_DIM, "%4s  %-21s%-*s%-*s%-*sDETAILS", "ROW", "TIME", HOOK_COLUMNS, "HOOK", CHECK_COLUMNS,
             "CHECK", DECISION_COLUMNS, "DECISION");
    for (size_t i = 0; i < count; i++) {
        val row = val_at(rows, i);
        pen_put(p, INK_DIM, "%4" PRId64 "  %s", val_int_or(val_get(row, "row"), 0),
                format_time(val_int_or(val_get(row, "time"), 0)).text);
        put_row(p, row, p->column + 2);
    }
}

static bool is_of(val happened, const char *stage)
{
    return strncmp(format_member(happened, "event"), stage, strlen(stage)) == 0;
}

static void put_model(pen *p, val happened)
{
    val tools = val_get(happened, "tools");
    pen_put(p, INK_PLAIN, "%s", format_member(happened, "model"));
    pen_put(p, INK_DIM, "%s%s", *format_member(happened, "model") ? ", " : "",
            format_count(val_int_or(val_get(happened, "rounds"), 0), "round").text);
    for (size_t i = 0; i < val_len(tools); i++)
        pen_put(p, INK_DIM, "%s%s", i == 0 ? ", calls " : ", ", val_str_or(val_at(tools, i), ""));
}

/* What happened, apart from what was said. */
static void put_gist(pen *p, val happened)
{
    if (is_of(happened, "turn.start")) {
        bool opened = val_get(happened, "opener") != NULL;
        pen_put(p, INK_PLAIN, "%s", opened ? "opener" : "message");
        put_member(p, opened ? " " : ", ", happened, opened ? "opener" : "label");
        pen_put(p, INK_BAD, "%s", val_is_true(val_get(happened, "refused")) ? ", refused" : "");
    } else if (is_of(happened, "handler")) {
        pen_put(p, INK_PLAIN, "%s", format_member(happened, "handler"));
        if (!val_equal(val_get(happened, "trace"), val_get(happened, "handler")))
            put_member(p, ": ", happened, "trace");
        pen_put(p, INK_DIM, "%s", is_of(happened, "handler.pass") ? ", passed" : "");
    } else if (is_of(happened, "model")) {
        put_model(p, happened);
    } else if (is_of(happened, "guard")) {
        pen_put(p, ink_of(happened), "%s", format_member(happened, "decision"));
        put_member(p, " by ", happened, "check");
    } else if (!val_get(happened, "error")) {
        pen_put(p, INK_GOOD, "completed");
    }
    if (val_get(happened, "error"))
        pen_put(p, INK_BAD, "%s%s", is_of(happened, "turn") ? "" : ", ",
                val_key_is(val_get(happened, "error"), "code", "cancelled") ? "cancelled" : "failed");
    if (is_of(happened, "handler.start") || is_of(happened, "model.start"))
        pen_put(p, INK_WARN, ", not finished");
}

static const char *stage_of(val happened)
{
    return is_of(happened, "turn.start") ? "request"
           : is_of(happened, "handler")  ? "handler"
           : is_of(happened, "model")    ? "model"
           : is_of(happened, "guard")    ? "response check"
                                         : "answer";
}

void turn_put_trace(pen *p, val trace)
{
    val events = val_get(trace, "events");
    pen_put(p, INK_BOLD, "Turn %s (%s)", format_member(trace, "id"), format_member(trace, "agent"));
    put_member(p, " of session ", trace, "session");
    pen_line(p, format_ink(format_member(trace, "status")), ": %s", format_member(trace, "status"));
    for (size_t i = 0; i < val_len(events); i++) {
        val happened = val_at(events, i), rows = val_get(happened, "audit");
        const val said[] = {val_get(happened, "message"), val_get(happened, "answer"),
                            val_get(val_get(happened, "error"), "message"), val_get(happened, "metadata")};
        pen_end(p);
        pen_put(p, INK_BOLD, "%s", stage_of(happened));
        pen_pad(p, STAGE_COLUMNS);
        put_gist(p, happened);
        pen_end(p);
        for (size_t k = 0; k < COUNT_OF(said); k++)
            if (!val_is_null(said[k]))
                pen_value(p, said[k], STAGE_COLUMNS);
        for (size_t k = 0; k < val_len(rows); k++) {
            put_cell(p, STAGE_COLUMNS, INK_DIM, "|");
            put_row(p, val_at(rows, k), STAGE_COLUMNS + 2);
        }
    }
}

void turn_put_log(pen *p, val trace)
{
    val events = val_get(trace, "events");
    for (size_t i = 0; i < val_len(events); i++) {
        val happened = val_at(events, i);
        pen_put(p, INK_DIM, "%s  %s  ", format_time(val_int_or(val_get(happened, "time"), 0)).text,
                format_member(trace, "id"));
        pen_put(p, INK_PLAIN, "%-15s", format_member(happened, "event"));
        put_gist(p, happened);
        pen_end(p);
    }
}

void turn_put_messages(pen *p, val messages)
{
    const size_t column = strlen("assistant  ");
    for (size_t i = 0; i < val_len(messages); i++) {
        val message = val_at(messages, i), calls = val_get(message, "calls");
        pen_put(p, INK_BOLD, "%s", format_member(message, "role"));
        if (val_len(val_get(message, "content")) > 0)
            pen_value(p, val_get(message, "content"), column);
        for (size_t k = 0; k < val_len(calls); k++) {
            pen_pad(p, column);
            pen_line(p, INK_DIM, "calls %s %s", format_member(val_at(calls, k), "name"),
                     format_value(val_get(val_at(calls, k), "arguments")).data);
        }
        pen_finish_line(p);
    }
}

static void put_entry(pen *p, val entry, const char *lead)
{
    bool off = val_get(entry, "enabled") && !val_is_true(val_get(entry, "enabled"));
    pen_put(p, INK_DIM, "  %s", lead);
    size_t column = p->column;
    pen_put(p, off ? INK_DIM : INK_PLAIN, "%s", format_member(entry, "name"));
    put_cell(p, column + NAME_COLUMNS, INK_DIM,
             val_key_is(entry, "origin", "file")
                 ? "agent file"
                 : format_member(entry, val_get(entry, "file") ? "file" : "origin"));
    put_member(p, ", moved up by ", entry, "moved_by");
    if (off || val_get(entry, "switched_by"))
        pen_put(p, off ? INK_WARN : INK_DIM, off ? ", disabled" : ", enabled");
    put_member(p, " by ", entry, "switched_by");
    pen_end(p);
}

void turn_put_pipeline(pen *p, val pipeline)
{
    val handlers = val_get(pipeline, "handlers"), openers = val_get(pipeline, "openers");
    val checks = val_get(pipeline, "checks"), tools = val_get(pipeline, "tools");
    pen_line(p, INK_BOLD,
             val_len(handlers) > 0 ? "Handlers, in the order that they are tried" : "No handlers");
    for (size_t i = 0, place = 0; i < val_len(handlers); i++) {
        val handler = val_at(handlers, i);
        put_entry(p, handler,
                  val_is_true(val_get(handler, "enabled")) ? pawl_as_str(pawl_strf("%-3zu", ++place))
                                                           : "-  ");
    }
    if (val_len(openers) > 0)
        pen_line(p, INK_BOLD, "Openers");
    for (size_t i = 0; i < val_len(openers); i++)
        put_entry(p, val_at(openers, i), "   ");
    if (val_len(tools) > 0)
        pen_line(p, INK_BOLD, "Tools in C");
    for (size_t i = 0; i < val_len(tools); i++)
        put_entry(p, val_at(tools, i), "   ");
    pen_line(p, INK_BOLD, "Checks");
    for (size_t hook = 0; hook < COUNT_OF(HOOK_NAMES); hook++)
        for (size_t i = 0; i < val_len(checks); i++)
            if (val_key_is(val_at(checks, i), "hook", HOOK_NAMES[hook]))
                put_entry(p, val_at(checks, i),
                          pawl_as_str(pawl_strf("%-*s", HOOK_COLUMNS, HOOK_NAMES[hook])));
}
