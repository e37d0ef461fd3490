#include "workers/cli/view/timeline.h"

#include "journal/base/limits.h"

#include <string.h>

enum {
    FIRST_ROWS = 20,
    LAST_ROWS = 100,
    CALL_COLUMN = 34, /* after the position, start, duration and state */
    LEAST_VALUE_COLUMNS = 24,
    MOST_INDENT = 12
};

typedef struct {
    pen *pen;
    bool full;
    bool after_budget;
    int64_t below_check; /* the least depth inside the check that is being left out; else 0 */
    size_t allowed;      /* checks that were left out */
    int64_t created;
    size_t rows, row;
    size_t indents[LIMIT_SCOPE_DEPTH + 2]; /* of the next call at each depth */
} drawing;

/* A check that allowed, and all inside it. A turn has many, and its audit lists them. */
static bool is_quiet_check(drawing *d, val entry)
{
    int64_t depth = val_int_or(val_get(entry, "depth"), 0);
    if (d->below_check > 0 && depth >= d->below_check)
        return true;
    val verdict = val_get(entry, "output");
    bool quiet = !d->full && val_key_is(entry, "kind", "check") && val_key_is(entry, "state", "done") &&
                 (val_is_null(verdict) || val_key_is(verdict, "decision", "allow"));
    d->below_check = quiet ? depth + 1 : 0;
    d->allowed += quiet;
    return quiet;
}

/* Also scopes that nobody named: their calls say all that they would. */
static bool is_left_out(drawing *d, val entry)
{
    if (is_quiet_check(d, entry))
        return true;
    bool body_of_budget = d->after_budget && val_key_is(entry, "kind", "scope");
    d->after_budget = val_key_is(entry, "kind", "budget");
    return !d->full && val_len(val_get(entry, "notes")) == 0 &&
           (body_of_budget || val_key_is(entry, "kind", "iteration") || val_key_is(entry, "kind", "round"));
}

static bool count_row(val entry, void *data)
{
    drawing *d = data;
    d->rows += !is_left_out(d, entry);
    return true;
}

static size_t room_left(const pen *p)
{
    size_t width = pen_width(p);
    return width > p->column + LEAST_VALUE_COLUMNS ? width - p->column : LEAST_VALUE_COLUMNS;
}

/* Of a model's reply, what it said or else the tools that it called. */
static val gist_of_reply(val reply)
{
    val message = val_get(reply, "message"), calls = val_get(message, "calls");
    if (val_len(calls) == 0)
        return message ? val_get(message, "content") : reply;
    buf names = {0};
    for (size_t i = 0; i < val_len(calls); i++)
        buf_printf(&names, "%s%s", i ? ", " : "calls ", format_member(val_at(calls, i), "name"));
    val gist = pawl_strn(buf_slice(&names).data, names.len);
    buf_free(&names);
    return gist;
}

/* Of a program's settings, its words, without the folder that it is in. */
static val gist_of_command(val settings)
{
    if (val_key_is(settings, "via", "http"))
        return pawl_strf("(%s %s%s)", format_member(settings, "method"), val_get(settings, "url") ? "" : "$",
                         format_member(settings, val_get(settings, "url") ? "url" : "url_env"));
    if (val_key_is(settings, "via", "mcp"))
        return pawl_strf("(%s)",
                         val_get(settings, "tool") ? format_member(settings, "server") : "list tools");
    val words = val_get(settings, "command");
    const char *program = val_str_or(val_at(words, 0), ""), *slash = strrchr(program, '/');
    buf line = {0};
    buf_add_str(&line, slash ? slash + 1 : program);
    for (size_t i = 1; i < val_len(words); i++)
        buf_printf(&line, " %s", cli_quote(val_str_or(val_at(words, i), "")));
    val gist = pawl_strf("(%s)", buf_slice(&line).data);
    buf_free(&line);
    return gist;
}

static void put_values_briefly(pen *p, val entry)
{
    bool model = val_key_is(entry, "kind", "model");
    val input = model ? NULL : val_get(entry, "input"), error = val_get(entry, "error");
    val output = model ? gist_of_reply(val_get(entry, "output")) : val_get(entry, "output");
    if (val_key_is(entry, "kind", "command"))
        input = gist_of_command(input);
    if (val_key_is(entry, "kind", "check") && val_key_is(output, "decision", "block"))
        error = pawl_fail("blocked", "blocked: %s", format_member(output, "reason"));
    if (!val_is_null(error))
        output = val_failed(error) ? error : val_get(error, "message");
    else if (val_equal(input, output))
        output = NULL;
    slice result = val_is_null(output) ? slice_of("") : format_value(output);
    if (!val_is_null(input)) {
        pen_put(p, INK_PLAIN, " ");
        size_t room = room_left(p), wanted = result.len ? pen_measure(result) + strlen(" -> ") : 0;
        pen_fit(p, INK_DIM, format_value(input), room - (wanted < room / 2 ? wanted : room / 2));
    }
    if (result.len > 0) {
        pen_put(p, INK_DIM, " -> ");
        pen_fit(p, val_is_null(error) ? INK_PLAIN : INK_BAD, result, room_left(p));
    }
    pen_end(p);
}

static void put_values_in_full(pen *p, val entry, size_t column)
{
    static const char *const KEYS[] = {"input", "output", "error"};
    pen_end(p);
    for (size_t i = 0; i < COUNT_OF(KEYS); i++) {
        if (val_is_null(val_get(entry, KEYS[i])))
            continue;
        pen_pad(p, column);
        pen_put(p, INK_DIM, "%s", KEYS[i]);
        pen_value(p, val_get(entry, KEYS[i]), column + strlen("output "));
    }
}

static void put_row(const drawing *d, val entry, size_t column)
{
    pen *p = d->pen;
    int64_t started = val_int_or(val_get(entry, "started"), d->created);
    int64_t ended = val_int_or(val_get(entry, "ended"), 0), cost = val_int_or(val_get(entry, "cost"), 0);
    pen_put(p, INK_DIM, "%4" PRId64 " %8s %8s  ", val_int_or(val_get(entry, "position"), 0),
            format_duration(started - d->created).text, ended ? format_duration(ended - started).text : "");
    pen_put(p, format_ink(format_member(entry, "state")), "%s", format_member(entry, "state"));
    pen_pad(p, column);
    val via = val_key_is(entry, "kind", "command") ? val_get(val_get(entry, "input"), "via") : NULL;
    pen_put(p, INK_PLAIN, "%s ", val_str_or(via, format_member(entry, "kind")));
    pen_put(p, INK_BOLD, "%s", format_member(entry, "name"));
    if (val_key_is(entry, "kind", "model") && val_key_is(val_get(entry, "input"), "provider", "script"))
        pen_put(p, INK_WARN, " (scripted)");
    if (cost > 0)
        pen_put(p, INK_PLAIN, " %s", format_cost(cost).text);
    if (d->full)
        put_values_in_full(p, entry, column + 2);
    else
        put_values_briefly(p, entry);
}

static void put_notes(const drawing *d, val notes, size_t column)
{
    for (size_t i = 0; i < val_len(notes); i++) {
        val note = val_at(notes, i);
        int64_t time = val_int_or(val_get(note, "time"), d->created);
        pen_put(d->pen, INK_DIM, "%13s", format_duration(time - d->created).text);
        pen_pad(d->pen, column);
        pen_fit(d->pen, INK_WARN, format_value(val_get(note, "text")),
                d->full ? SIZE_MAX : room_left(d->pen));
        pen_end(d->pen);
    }
}

static bool draw_row(val entry, void *data)
{
    drawing *d = data;
    size_t depth = (size_t)val_int_or(val_get(entry, "depth"), 0);
    depth = depth < LIMIT_SCOPE_DEPTH ? depth : LIMIT_SCOPE_DEPTH;
    size_t indent = d->indents[depth];
    bool left_out = is_left_out(d, entry);
    d->indents[depth + 1] = indent + (!left_out && indent < MOST_INDENT);
    if (left_out)
        return true;
    size_t row = d->row++;
    if (row == 0)
        pen_line(d->pen, INK_DIM, "%4s %8s %8s  %-10s%s", "#", "AT", "TOOK", "STATE", "CALL");
    if (d->full || row < FIRST_ROWS || row + LAST_ROWS >= d->rows) {
        put_row(d, entry, CALL_COLUMN + 2 * indent);
        put_notes(d, val_get(entry, "notes"), CALL_COLUMN + 2 * indent + 2);
    } else if (row == FIRST_ROWS) {
        pen_pad(d->pen, CALL_COLUMN);
        pen_line(d->pen, INK_DIM, "... %s, which --full shows",
                 format_count((int64_t)(d->rows - FIRST_ROWS - LAST_ROWS), "more call").text);
    }
    return !d->pen->lost;
}

val timeline_draw(cli *c, val report, bool full)
{
    drawing d = {.pen = &c->out, .full = full, .created = val_int_or(val_get(report, "created"), 0)};
    const char *id = format_member(report, "id");
    val outcome = full ? NULL : pawl_history(c->host, id, count_row, &d);
    d = (drawing){d.pen, full, .created = d.created, .rows = d.rows};
    if (!val_failed(outcome))
        outcome = pawl_history(c->host, id, draw_row, &d);
    if (d.allowed > 0) {
        pen_pad(d.pen, CALL_COLUMN);
        pen_put(d.pen, INK_DIM, "and %s that allowed: ", format_count((int64_t)d.allowed, "check").text);
        pen_line(d.pen, INK_COMMAND, "%s", cli_suggest(c, "audit", id, NULL));
    }
    if (d.row > 0 || d.allowed > 0)
        pen_end(d.pen);
    return outcome;
}
