#include "workers/cli/view/standing.h"

#include <string.h>

bool standing_has_ended(val run)
{
    return val_key_is(run, "status", "completed") || val_key_is(run, "status", "failed") ||
           val_key_is(run, "status", "cancelled");
}

bool standing_is_still(val run)
{
    return !standing_has_ended(run) &&
           (!val_is_true(val_get(run, "driven")) || val_len(val_get(run, "waiting")) > 0);
}

int standing_code(val run)
{
    return val_key_is(run, "status", "completed")   ? CODE_OK
           : val_key_is(run, "status", "failed")    ? CODE_FAILED
           : val_key_is(run, "status", "cancelled") ? CODE_CANCELLED
                                                    : CODE_NEEDS_SOMEONE;
}

bool standing_is_request(val entry)
{
    return val_key_is(entry, "kind", "approval") || val_key_is(entry, "kind", "in_doubt") ||
           val_key_is(entry, "kind", "blocked");
}

void standing_put_command(const cli *c, pen *p, const char *lead, const char *verb, const char *id,
                          const char *rest)
{
    pen_put(p, INK_PLAIN, "  %s ", lead);
    pen_line(p, INK_COMMAND, "%s", cli_suggest(c, verb, id, rest));
}

void standing_put_resume(const cli *c, pen *p, const char *lead, val run)
{
    standing_put_command(c, p, lead, "resume", format_member(run, "id"), NULL);
    if (!cli_has_code(c) && !val_key_is(run, "workflow", PAWL_AGENT))
        pen_line(p, INK_DIM, "  Use the program that has the workflow \"%s\", or add its --plugin.",
                 format_member(run, "workflow"));
}

static void put_moment(pen *p, const char *lead, val time)
{
    int64_t time_ms = val_int_or(time, 0);
    if (time_ms)
        pen_put(p, INK_PLAIN, "%s%s (%s)", lead, format_time(time_ms).text, format_distance(time_ms).text);
}

/* A failure, or the object that stands for one in a report. */
static const char *message_of(val error)
{
    return val_failed(error) ? val_failure_message(error)
                             : val_str_or(error, format_member(error, "message"));
}

void standing_put_request(pen *p, val request)
{
    const char *name = format_member(request, "name");
    val payload = val_get(request, "payload");
    if (val_key_is(request, "kind", "in_doubt"))
        pen_put(p, INK_WARN, "In doubt: %s was cut short, and may or may not have taken effect", name);
    else if (val_key_is(request, "kind", "blocked"))
        pen_put(p, INK_WARN, "Blocked: %s: %s", name, message_of(payload));
    else
        pen_put(p, INK_WARN, "Needs approval: %s", name);
    put_moment(p, ", by ", val_get(request, "deadline"));
    pen_end(p);
    if (val_key_is(request, "kind", "blocked"))
        return;
    pen_block(p, INK_DIM, val_slice(val_get(request, "message")), 2);
    pen_finish_line(p);
    if (!val_is_null(payload))
        pen_value(p, payload, 4);
    if (*format_member(request, "idempotency_key"))
        pen_line(p, INK_PLAIN, "  Its idempotency key: %s", format_member(request, "idempotency_key"));
}

static void put_answers(const cli *c, pen *p, val request)
{
    const char *id = format_member(request, "id");
    if (val_key_is(request, "kind", "in_doubt")) {
        standing_put_command(c, p, "If it did:    ", "resolve", id, "--done RESULT_JSON");
        standing_put_command(c, p, "If it did not:", "resolve", id, "--retry");
        standing_put_command(c, p, "To fail it:   ", "resolve", id, "--fail");
    } else {
        bool blocked = val_key_is(request, "kind", "blocked");
        standing_put_command(c, p, blocked ? "To try again: " : "To allow it:  ", "approve", id, NULL);
        standing_put_command(c, p, blocked ? "To give up:   " : "To refuse it: ", "reject", id, NULL);
    }
}

/* For an entry that is no request. */
static void put_what(pen *p, val entry)
{
    const char *name = format_member(entry, "name");
    val until = val_get(entry, "until");
    if (val_key_is(entry, "kind", "sleep"))
        pen_put(p, INK_PLAIN, "Sleeping");
    else if (val_key_is(entry, "kind", "retry"))
        pen_put(p, INK_PLAIN, "Waiting to retry %s", name);
    else if (val_key_is(entry, "kind", "queue"))
        pen_put(p, INK_PLAIN, "Waiting for a place in the queue %s (%lld at once)", name,
                (long long)val_int_or(val_get(val_get(entry, "payload"), "limit"), 0));
    else if (val_key_is(entry, "kind", "child"))
        pen_put(p, INK_PLAIN, "Waiting for its child %s (%s)", format_member(entry, "id"), name);
    else if (val_key_is(entry, "kind", "session"))
        pen_put(p, INK_PLAIN, "Waiting for run %s to end its turn in session %s", format_member(entry, "id"),
                name);
    else
        pen_put(p, INK_PLAIN, "Waiting for the %s %s", format_member(entry, "kind"), name);
    put_moment(p, " until ", until);
}

void standing_put_wait(const cli *c, pen *p, val entry)
{
    if (standing_is_request(entry)) {
        standing_put_request(p, entry);
        put_answers(c, p, entry);
        return;
    }
    put_what(p, entry);
    if (val_key_is(entry, "kind", "retry") && *message_of(val_get(entry, "payload")))
        pen_put(p, INK_PLAIN, ", after: %s", message_of(val_get(entry, "payload")));
    pen_end(p);
    if (val_key_is(entry, "kind", "signal"))
        standing_put_command(c, p, "To send it:", "signal", format_member(entry, "run"),
                             cli_quote(format_member(entry, "name")));
    if (val_key_is(entry, "kind", "queue"))
        standing_put_command(c, p, "To see what the runs ahead wait for:", "ls", NULL, NULL);
    if (val_key_is(entry, "kind", "session")) {
        standing_put_command(c, p, "To see what that needs:", "show", format_member(entry, "id"), NULL);
        standing_put_command(c, p, "To end it:             ", "cancel", format_member(entry, "id"), NULL);
    }
}

/* Work that a budget holds up says nothing that the budget's request does not. */
static val telling_waits(val run)
{
    val all = val_get(run, "waiting"), telling = pawl_list(NULL, 0);
    for (size_t i = 0; i < val_len(all); i++)
        if (!val_key_is(val_at(all, i), "kind", "budget"))
            telling = pawl_append(telling, val_at(all, i));
    return val_len(telling) > 0 ? telling : all;
}

static void explain_unfinished(const cli *c, pen *p, val report)
{
    val waiting = telling_waits(report);
    bool driven = val_is_true(val_get(report, "driven")), needs_answer = false;
    if (val_is_true(val_get(report, "cancelling"))) {
        pen_line(p, INK_WARN, "A cancel is recorded, and the run has not ended yet.");
    } else if (!driven && val_key_is(report, "status", "running")) {
        pen_line(p, INK_WARN, "The process that was driving it is gone.");
    } else if (!driven && val_key_is(report, "status", "queued")) {
        pen_line(p, INK_PLAIN, "It is ready, and no process is driving it.");
    }
    for (size_t i = 0; i < val_len(waiting); i++) {
        val entry = val_at(waiting, i);
        standing_put_wait(c, p, entry);
        needs_answer |= standing_is_request(entry) || val_key_is(entry, "kind", "signal") ||
                        val_key_is(entry, "kind", "session");
    }
    if (!driven)
        standing_put_resume(c, p, needs_answer ? "Then:         " : "To continue:", report);
    else if (val_len(waiting) == 0)
        pen_line(p, INK_PLAIN, "A process is driving it now.");
}

void standing_explain(const cli *c, pen *p, val report)
{
    const char *id = format_member(report, "id"), *why = message_of(val_get(report, "error"));
    if (val_key_is(report, "status", "cancelled")) {
        pen_line(p, INK_WARN, "Cancelled: %s", why);
    } else if (val_key_is(report, "status", "failed") || val_key_is(report, "status", "quarantined")) {
        pen_line(p, INK_BAD, "%s: %s", val_key_is(report, "status", "failed") ? "Failed" : "Quarantined",
                 why);
        const char *parent = val_str_or(val_get(report, "parent"), NULL);
        if (val_key_is(report, "status", "quarantined") &&
            val_key_is(val_get(report, "error"), "code", "damaged"))
            standing_put_command(c, p, "Restore a backup, or give it up:", "discard", id, NULL);
        else if (!parent || !standing_has_ended(report))
            standing_put_command(c, p, "To go on from there:", "retry", id, NULL);
    } else if (val_key_is(report, "status", "diverged")) {
        pen_line(p, INK_BAD, "Diverged: %s", why);
        standing_put_resume(c, p, "With the code that it started with:", report);
        standing_put_command(c, p, "To give it up:", "cancel", id, NULL);
    } else if (!standing_has_ended(report)) {
        explain_unfinished(c, p, report);
    }
}

/* The entry that a person can do most about. */
static val foremost_wait(val waiting)
{
    for (size_t i = 0; i < val_len(waiting); i++)
        if (standing_is_request(val_at(waiting, i)))
            return val_at(waiting, i);
    return val_at(waiting, 0);
}

void standing_put_brief(const cli *c, pen *p, val run)
{
    val waiting = telling_waits(run), entry = foremost_wait(waiting);
    const char *id = format_member(run, "id"), *verb = "resume", *rest = NULL;
    bool driven = val_is_true(val_get(run, "driven"));
    if (!standing_is_still(run))
        return;
    if (val_is_true(val_get(run, "cancelling")) && !standing_is_request(entry)) {
        pen_put(p, INK_PLAIN, "Cancelling");
    } else if (val_key_is(run, "status", "diverged") || val_key_is(run, "status", "quarantined")) {
        pen_put(p, INK_PLAIN,
                val_key_is(run, "status", "diverged") ? "Its code has changed"
                                                      : "It keeps crashing, or is damaged");
        verb = "show";
    } else if (!entry) {
        pen_put(p, INK_PLAIN, "No process is driving it");
    } else if (standing_is_request(entry)) {
        bool in_doubt = val_key_is(entry, "kind", "in_doubt");
        pen_put(p, INK_PLAIN, "%s %s", format_member(entry, "name"),
                in_doubt                               ? "was cut short"
                : val_key_is(entry, "kind", "blocked") ? "is blocked"
                                                       : "needs approval");
        verb = in_doubt ? "resolve" : "approve";
        id = format_member(entry, "id");
        rest = in_doubt ? "--done JSON | --retry | --fail" : NULL;
    } else {
        put_what(p, entry);
        if (val_key_is(entry, "kind", "session")) {
            verb = "show";
            id = format_member(entry, "id");
        }
        verb = val_key_is(entry, "kind", "signal")  ? "signal"
               : val_key_is(entry, "kind", "child") ? "show"
                                                    : verb;
        rest = val_key_is(entry, "kind", "signal") ? cli_quote(format_member(entry, "name")) : NULL;
    }
    if (val_len(waiting) > 1)
        pen_put(p, INK_PLAIN, " (and %zu more)", val_len(waiting) - 1);
    if (driven && strcmp(verb, "resume") == 0)
        return;
    pen_put(p, INK_PLAIN, ": ");
    pen_put(p, INK_COMMAND, "%s", cli_suggest(c, verb, id, rest));
}
