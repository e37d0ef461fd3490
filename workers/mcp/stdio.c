/* A server that is a program of ours, with one message a line on its standard input and output. It is ended
 * in steps, each after a grace: its input closes, then comes SIGTERM, then SIGKILL. */
#include "engine/value/json.h"
#include "engine/value/utf8.h"
#include "journal/base/limits.h"
#include "workers/mcp/channel.h"
#include "workers/tools/environment.h"
#include "workers/tools/process.h"
#include "workers/tools/tail.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

enum { POLL_MS = 5, READ_BYTES = 64 * 1024 };
enum { IN, OUT, ERR, EXIT, WATCH_COUNT };

typedef struct {
    channel channel;
    const char *program;
    process process;
    int fds[WATCH_COUNT];         /* -1 once closed */
    uv_poll_t polls[WATCH_COUNT]; /* one has its data set only if it was opened */
    uv_timer_t timer;
    int open_handles;
    buf unsent, line;
    size_t sent; /* of `unsent` */
    tail errors;
    const char *fault; /* why we are ending it, if that is not the owner's wish */
    uint64_t ending_ms;
    bool owned, running, ending, terminated;
} server;

static void on_closed(uv_handle_t *handle)
{
    server *s = handle->data;
    if (--s->open_handles > 0)
        return;
    buf_free(&s->unsent);
    buf_free(&s->line);
    tail_free(&s->errors);
    arena_free(&s->channel.arena);
    free(s);
}

static void unwatch(server *s, int which)
{
    if (s->fds[which] < 0)
        return;
    if (s->polls[which].data)
        uv_close((uv_handle_t *)&s->polls[which], on_closed);
    if (which != EXIT)
        close(s->fds[which]);
    s->fds[which] = -1;
}

static void release(server *s)
{
    for (int i = 0; i < WATCH_COUNT; i++)
        unwatch(s, i);
    if (!uv_is_closing((uv_handle_t *)&s->timer))
        uv_close((uv_handle_t *)&s->timer, on_closed);
}

static void on_tick(uv_timer_t *timer);

static void begin_ending(server *s, const char *fault)
{
    if (s->ending)
        return;
    s->ending = true;
    s->fault = fault;
    s->ending_ms = uv_now(s->timer.loop);
    unwatch(s, IN);
    uv_timer_start(&s->timer, on_tick, 0, POLL_MS);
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
        const char *end = memchr(piece.data, '\n', piece.len);
        size_t len = end ? (size_t)(end - piece.data) + 1 : piece.len;
        buf_add(&s->line, piece.data, len);
        piece = slice_from(piece, len);
        if (s->line.len > LIMIT_MCP_MESSAGE_BYTES) {
            buf_free(&s->line);
            begin_ending(s, "was stopped for sending a message that is too large");
        } else if (end) {
            take_line(s);
        }
    }
}

static size_t read_some(server *s, int which)
{
    char piece[READ_BYTES];
    ssize_t len = read(s->fds[which], piece, sizeof piece);
    if (len > 0 && which == OUT) {
        take_output(s, (slice){piece, (size_t)len});
    } else if (len > 0) {
        tail_add(&s->errors, &s->channel.secrets, (slice){piece, (size_t)len});
    } else if (len == 0 || (errno != EAGAIN && errno != EINTR)) {
        unwatch(s, which);
        if (which == OUT)
            begin_ending(s, NULL);
    }
    return len > 0 ? (size_t)len : 0;
}

/* Reads what is there now and no more: a child of the server may write for ever. */
static void drain(server *s, int which)
{
    int waiting = 0;
    if (s->fds[which] >= 0 && ioctl(s->fds[which], FIONREAD, &waiting) == 0)
        for (size_t got = 0, more = 1; more > 0 && got < (size_t)waiting; got += more)
            more = read_some(s, which);
}

/* Ending */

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

static void on_tick(uv_timer_t *timer)
{
    server *s = timer->data;
    int number = 0;
    process_state state = process_look(&s->process, &number);
    if (state == PROCESS_RUNNING) {
        uint64_t graces = (uv_now(timer->loop) - s->ending_ms) / LIMIT_COMMAND_GRACE_MS;
        if (graces > 1 || (graces == 1 && !s->terminated))
            process_signal(&s->process, graces > 1 ? SIGKILL : SIGTERM);
        s->terminated = graces > 0;
        return;
    }
    drain(s, OUT);
    if (s->line.len > 0)
        take_line(s);
    drain(s, ERR);
    unwatch(s, EXIT);
    process_close(&s->process, false);
    s->running = false;
    if (s->owned)
        s->channel.to.failed(
            s->channel.to.owner, 0,
            &(channel_fault){describe_end(s, state, number), EFFECT_UNKNOWN, .unanswered = !s->fault});
    release(s);
}

/* Writing */

static void write_some(server *s)
{
    ssize_t len = send(s->fds[IN], s->unsent.data + s->sent, s->unsent.len - s->sent, MSG_NOSIGNAL);
    s->sent += len > 0 ? (size_t)len : 0;
    if (len < 0 && errno != EAGAIN && errno != EINTR) {
        begin_ending(s, NULL);
    } else if (s->sent == s->unsent.len) {
        buf_free(&s->unsent);
        s->sent = 0;
        uv_poll_stop(&s->polls[IN]);
    }
}

static void on_ready(uv_poll_t *poll, int status, int events)
{
    (void)events;
    server *s = poll->data;
    int which = (int)(poll - s->polls);
    if (which == IN)
        write_some(s);
    else if (which == EXIT)
        unwatch(s, EXIT);
    else
        read_some(s, which);
    if (which == EXIT || status < 0)
        begin_ending(s, NULL);
}

static bool send_line(channel *ch, val message, val headers)
{
    (void)headers;
    server *s = (server *)ch;
    if (s->ending) /* the owner is about to hear why */
        return true;
    if (json_write(&s->unsent, message, JSON_COMPACT) && buf_add_str(&s->unsent, "\n"))
        uv_poll_start(&s->polls[IN], UV_WRITABLE, on_ready);
    else
        begin_ending(s, "was stopped, because Pawl is out of memory");
    return true;
}

static void close_channel(channel *ch)
{
    server *s = (server *)ch;
    s->owned = false;
    /* A cancellation may be waiting to go out. */
    if (!s->ending && s->unsent.len > 0)
        write_some(s);
    if (s->running)
        begin_ending(s, NULL);
}

/* Starting */

static bool watch(server *s, int which)
{
    if (uv_poll_init(s->timer.loop, &s->polls[which], s->fds[which]) != 0)
        return false;
    s->polls[which].data = s;
    s->open_handles++;
    return which == IN || uv_poll_start(&s->polls[which], UV_READABLE, on_ready) == 0;
}

/* Its input is a socket, since writing to one that has closed need raise no SIGPIPE. */
static int open_streams(server *s, int theirs[3])
{
    for (int i = IN; i <= ERR; i++) {
        int ends[2];
        if ((i == IN ? socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) : pipe2(ends, O_CLOEXEC)) !=
            0)
            return errno;
        s->fds[i] = ends[0];
        theirs[i] = ends[1];
        if (!watch(s, i))
            return ENOMEM;
    }
    return 0;
}

static int launch(server *s, val settings, problem *why)
{
    arena *a = &s->channel.arena;
    val command = val_get(settings, "command");
    char **argv = arena_array(a, val_len(command) + 2, sizeof(char *));
    for (size_t i = 0; argv && (i == 0 || i < val_len(command)); i++)
        argv[i] = arena_str(a, val_slice(val_at(command, i)).data);
    const effect whose = {.run = val_str_or(val_get(settings, "run"), NULL), .input = settings};
    process_plan plan = {argv,
                         environment_for(a, &whose, &s->channel.secrets, why),
                         val_str_or(val_get(settings, "directory"), NULL),
                         {-1, -1, -1}};
    if (!argv || !plan.environment)
        return a->failed ? ENOMEM : EINVAL;
    s->program = argv[0];
    int error = open_streams(s, plan.stdio);
    if (error)
        problem_set(why, "%s", strerror(error));
    else
        error = process_start(&s->process, &plan, why);
    for (size_t i = 0; i < COUNT_OF(plan.stdio) && plan.stdio[i] >= 0; i++)
        close(plan.stdio[i]);
    return error;
}

channel *channel_over_stdio(uv_loop_t *loop, val settings, const channel_owner *to, problem *why,
                            effect_verdict *verdict)
{
    server *s = malloc(sizeof *s);
    *verdict = EFFECT_MAY_RETRY;
    problem_set(why, "out of memory");
    if (!s)
        return NULL;
    *s = (server){
        {send_line, NULL, close_channel, last_words, *to}, "it", .fds = {-1, -1, -1, -1}, .open_handles = 1};
    uv_timer_init(loop, &s->timer);
    s->timer.data = s;
    int error = launch(s, settings, why);
    if (error) {
        *verdict = process_error_may_pass(error) ? EFFECT_MAY_RETRY : EFFECT_FINAL;
        problem_wrap(why, "cannot run %s", s->program);
        release(s);
        return NULL;
    }
    s->owned = s->running = true;
    /* Where this cannot be watched, the end of its output still tells us. */
    s->fds[EXIT] = s->process.exit_fd;
    if (s->fds[EXIT] >= 0)
        watch(s, EXIT);
    return &s->channel;
}
