#include "workers/cli/drive/ask.h"

#include "engine/value/json.h"
#include "sdk/value/frame.h"
#include "workers/base/clock.h"
#include "workers/cli/drive/interrupts.h"
#include "workers/cli/view/standing.h"

#include <errno.h>
#include <poll.h>
#include <pwd.h>
#include <string.h>
#include <strings.h>
#include <termios.h>
#include <unistd.h>

enum { LOOK_EVERY_MS = 500, LINE_BYTES = 4096 }; /* a terminal's lines are no longer */

typedef struct {
    cli *cli;
    val request;
    asked outcome; /* once a question has gone unanswered */
    char line[LINE_BYTES + 1];
} question;

bool ask_is_possible(const cli *c)
{
    /* A job in the background would be stopped for reading. With no controlling terminal there is no such
     * thing. */
    pid_t foreground = tcgetpgrp(STDIN_FILENO);
    return !c->json && c->err.terminal && isatty(STDIN_FILENO) && (foreground < 0 || foreground == getpgrp());
}

const char *ask_who(const cli *c)
{
    char room[4096];
    struct passwd entry, *user = NULL;
    if (cli_value(c, "by"))
        return cli_value(c, "by");
    if (getpwuid_r(getuid(), &entry, room, sizeof room, &user) == 0 && user)
        return arena_str(frame_arena(), user->pw_name);
    return arena_printf(frame_arena(), "uid %u", (unsigned)getuid());
}

static bool is_still_open(const question *q)
{
    int64_t deadline = val_int_or(val_get(q->request, "deadline"), 0);
    pawl_frame *scratch = pawl_frame_open();
    val pending = scratch ? pawl_requests(q->cli->host, format_member(q->request, "run")) : NULL;
    bool open = !scratch || val_failed(pending);
    for (size_t i = 0; i < val_len(pending); i++)
        open |= val_equal(val_get(val_at(pending, i), "id"), val_get(q->request, "id"));
    if (scratch)
        pawl_frame_close(scratch);
    return open && (!deadline || clock_now_ms() < deadline);
}

/* Returns the line without the spaces around it, or NULL with the outcome set. */
static const char *read_answer(question *q, const char *prompt)
{
    pen *p = &q->cli->err;
    pen_put(p, INK_BOLD, "%s ", prompt);
    pen_flush(p);
    struct pollfd sources[] = {{.fd = STDIN_FILENO, .events = POLLIN},
                               {.fd = interrupts_fd(q->cli->interrupts), .events = POLLIN}};
    int ready = 0;
    do
        ready = poll(sources, COUNT_OF(sources), LOOK_EVERY_MS);
    while (ready < 0 ? errno == EINTR : ready == 0 && is_still_open(q));
    ssize_t len = ready > 0 && !sources[1].revents ? read(STDIN_FILENO, q->line, LINE_BYTES) : 0;
    if (len <= 0) {
        pen_end(p);
        if (ready == 0)
            pen_line(p, INK_PLAIN, "It has been answered elsewhere, withdrawn, or has expired.");
        q->outcome = ready == 0 ? ASKED_MOVED : ASKED_ENOUGH;
        return NULL;
    }
    p->column = 0; /* the terminal has echoed the line break */
    while (len > 0 && strchr(" \t\r\n", q->line[len - 1]))
        len--;
    q->line[len] = '\0';
    return q->line + strspn(q->line, " \t");
}

static bool means(const char *answer, const char *word)
{
    return strcasecmp(answer, word) == 0 || (strlen(answer) == 1 && strncasecmp(answer, word, 1) == 0);
}

/* False if the decision was bad, and the person should be asked again. */
static bool decide(question *q, pawl_verdict verdict, pawl_command_opts decision)
{
    decision.by = ask_who(q->cli);
    val decided = val_failed(decision.value)
                      ? decision.value
                      : pawl_decide(q->cli->host, format_member(q->request, "id"), verdict, &decision);
    if (val_failed(decided))
        cli_refuse(q->cli, decided);
    if (val_failed_as(decided, "invalid") || val_failed_as(decided, "json"))
        return false;
    q->outcome = !val_failed(decided) || val_failed_as(decided, "too_late") ? ASKED_MOVED : ASKED_ENOUGH;
    return true;
}

/* False if the person should be asked again. */
static bool follow(question *q, const char *answer)
{
    if (means(answer, "yes"))
        return decide(q, PAWL_APPROVE, (pawl_command_opts){0});
    if (means(answer, "no")) {
        const char *reason = read_answer(q, "Reason (may be empty):");
        return !reason || decide(q, PAWL_REJECT, (pawl_command_opts){.reason = *reason ? reason : NULL});
    }
    if (means(answer, "edit") && val_is_str(val_get(q->request, "kind"), "approval")) {
        const char *json = read_answer(q, "Approve with this JSON instead:");
        return !json ||
               (*json && decide(q, PAWL_APPROVE,
                                (pawl_command_opts){.value = json_parse(frame_arena(), slice_of(json))}));
    }
    q->outcome = means(answer, "quit") ? ASKED_ENOUGH : ASKED_IN_VAIN;
    return means(answer, "later") || means(answer, "quit");
}

static asked ask(cli *c, val request)
{
    question q = {.cli = c, .request = request};
    bool approval = val_is_str(val_get(request, "kind"), "approval");
    /* What was typed before the request was shown is no answer to it. */
    (void)tcflush(STDIN_FILENO, TCIFLUSH);
    standing_put_request(&c->err, request);
    const char *answer = NULL;
    do
        answer = read_answer(&q, approval ? "Approve? [y]es, [n]o, [e]dit, [l]ater, [q]uit:"
                                          : "Try again? [y]es, [n]o, [l]ater, [q]uit:");
    while (answer && !follow(&q, answer));
    return q.outcome;
}

static bool is_among(val ids, val id)
{
    for (size_t i = 0; i < val_len(ids); i++)
        if (val_equal(val_at(ids, i), id))
            return true;
    return false;
}

static val next_question(cli *c, const char *run, val put_off)
{
    val pending = pawl_requests(c->host, run);
    for (size_t i = 0; i < val_len(pending); i++) {
        val request = val_at(pending, i);
        /* A doubt is settled by looking at the world, which is not done at a prompt. */
        if (!val_is_str(val_get(request, "kind"), "in_doubt") && !is_among(put_off, val_get(request, "id")))
            return request;
    }
    return NULL;
}

bool ask_has_question(cli *c, const char *run, val put_off)
{
    return next_question(c, run, put_off) != NULL;
}

asked ask_about(cli *c, const char *run, val *put_off)
{
    for (val request; (request = next_question(c, run, *put_off));) {
        asked outcome = ask(c, request);
        if (outcome != ASKED_IN_VAIN)
            return outcome;
        *put_off = val_append(frame_arena(), *put_off, val_get(request, "id"));
    }
    return ASKED_IN_VAIN;
}
