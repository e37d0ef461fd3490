/* A server that is a program of ours, with one message a line on its standard input and output. It is ended
 * in steps, each after a grace: its input closes, then comes SIGTERM, then SIGKILL. */
#include "engine/value/json.h"
#include "journal/base/limits.h"
#include "workers/mcp/channel.h"
#include "workers/process/child.h"
#include "workers/process/environment.h"
#include "workers/process/tail.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>

enum { POLL_MS = 5 };

typedef struct {
    channel channel;
    const char *program;
    child child;
    buf line;
    tail errors;
    const char *fault; /* why we are ending it, if that is not the owner's wish */
    uint64_t ending_ms;
    bool owned, running, ending, terminated;
} server;

static void on_closed(void *owner)
{
    server *s = owner;
    buf_free(&s->line);
    tail_free(&s->errors);
    arena_free(&s->channel.arena);
    free(s);
}

static void begin_ending(server *s, const char *fault)
{
    if (s->ending)
        return;
    s->ending = true;
    s->fault = fault;
    s->ending_ms = uv_now(s->child.alarm.loop);
    child_shut(&s->child, CHILD_IN);
    child_set_alarm(&s->child, 0, POLL_MS);
}

/* Reading */

/* Servers print banners and logs where they should not. Those are kept for a failure to quote. */
static void take_line(server *s)
{
    arena a = {0};
    val message = json_parse(&a, val_slice(val_text(&a, buf_slice(&s->line))));
    if (a.failed || s->line.failed)
        begin_ending(s, "was stopped, because Pawl is out of memory");
    else if (val_kind_of(message) != VAL_OBJECT && val_kind_of(message) != VAL_LIST)
        tail_add(&s->errors, &s->channel.secrets, buf_slice(&s->line));
    else if (s->owned)
        s->channel.to.received(s->channel.to.owner, message);
    arena_free(&a);
    buf_free(&s->line);
}

static void take_output(server *s, slice piece)
{
    while (piece.len > 0 && !s->fault) {
        bool whole = line_gather(&s->line, &piece);
        if (s->line.len > LIMIT_MCP_MESSAGE_BYTES) {
            buf_free(&s->line);
            begin_ending(s, "was stopped for sending a message that is too large");
        } else if (whole) {
            take_line(s);
        }
    }
}

static void on_heard(void *owner, child_stream from, slice piece)
{
    server *s = owner;
    if (from == CHILD_OUT)
        take_output(s, piece);
    else
        tail_add(&s->errors, &s->channel.secrets, piece);
}

/* Ending */

static void on_stirred(void *owner)
{
    server *s = owner;
    if (!child_is_open(&s->child, CHILD_IN) || !child_is_open(&s->child, CHILD_OUT))
        begin_ending(s, NULL);
}

static void on_exited(void *owner)
{
    begin_ending(owner, NULL);
}

static const char *last_words(channel *ch)
{
    return tail_quote(&((server *)ch)->errors, &ch->secrets, &ch->arena);
}

static const char *describe_end(server *s, process_state state, int number)
{
    arena *a = &s->channel.arena;
    const char *said = last_words(&s->channel);
    val text = s->fault                  ? val_strf(a, "%s %s%s", s->program, s->fault, said)
               : s->terminated           ? val_strf(a, "%s closed its input or output%s", s->program, said)
               : state == PROCESS_EXITED ? val_strf(a, "%s exited with status %d%s", s->program, number, said)
               : state == PROCESS_KILLED
                   ? val_strf(a, "%s was killed by signal %d%s", s->program, number, said)
                   : val_strf(a, "%s ended%s", s->program, said);
    return val_slice(text).data;
}

static void on_tick(void *owner)
{
    server *s = owner;
    int number = 0;
    process_state state = process_look(&s->child.process, &number);
    if (state == PROCESS_RUNNING) {
        uint64_t graces = (uv_now(s->child.alarm.loop) - s->ending_ms) / LIMIT_COMMAND_GRACE_MS;
        if (graces > 1 || (graces == 1 && !s->terminated))
            process_signal(&s->child.process, graces > 1 ? SIGKILL : SIGTERM);
        s->terminated = graces > 0;
        return;
    }
    child_drain(&s->child, CHILD_OUT);
    if (s->line.len > 0)
        take_line(s);
    child_drain(&s->child, CHILD_ERR);
    child_close(&s->child);
    process_close(&s->child.process, false);
    s->running = false;
    if (s->owned)
        s->channel.to.failed(
            s->channel.to.owner, 0,
            &(channel_fault){describe_end(s, state, number), EFFECT_UNKNOWN, .unanswered = !s->fault});
}

/* Writing */

static bool send_line(channel *ch, val message, val headers)
{
    (void)headers;
    server *s = (server *)ch;
    if (s->ending) /* the owner is about to hear why */
        return true;
    if (child_send(&s->child, CHILD_IN, message))
        on_stirred(s);
    else
        begin_ending(s, "was stopped, because Pawl is out of memory");
    return true;
}

static void close_channel(channel *ch)
{
    server *s = (server *)ch;
    s->owned = false;
    /* A cancellation may be waiting to go out. */
    child_flush(&s->child, CHILD_IN);
    if (s->running)
        begin_ending(s, NULL);
}

/* Starting */

static int launch(server *s, val settings, problem *why)
{
    arena *a = &s->channel.arena;
    val command = val_get(settings, "command");
    char **argv = arena_array(a, val_len(command) + 2, sizeof(char *));
    for (size_t i = 0; argv && (i == 0 || i < val_len(command)); i++)
        argv[i] = arena_str(a, val_slice(val_at(command, i)).data);
    const effect whose = {.run = val_str_or(val_get(settings, "run"), NULL), .input = settings};
    const child_plan plan = {argv, environment_for(a, &whose, &s->channel.secrets, why),
                             val_str_or(val_get(settings, "directory"), NULL)};
    if (!argv || !plan.environment)
        return a->failed ? ENOMEM : EINVAL;
    s->program = argv[0];
    return child_start(&s->child, &plan, why);
}

channel *channel_over_stdio(uv_loop_t *loop, val settings, const channel_owner *to, problem *why,
                            effect_verdict *verdict)
{
    static const child_hooks hooks = {on_heard, on_stirred, on_exited, on_tick, on_closed};
    server *s = malloc(sizeof *s);
    *verdict = EFFECT_MAY_RETRY;
    problem_set(why, "out of memory");
    if (!s)
        return NULL;
    *s = (server){{send_line, NULL, close_channel, last_words, *to}, "it"};
    child_init(&s->child, loop, &hooks, s);
    int error = launch(s, settings, why);
    if (error) {
        *verdict = process_error_may_pass(error) ? EFFECT_MAY_RETRY : EFFECT_FINAL;
        problem_wrap(why, "cannot run %s", s->program);
        child_close(&s->child);
        return NULL;
    }
    s->owned = s->running = true;
    return &s->channel;
}
