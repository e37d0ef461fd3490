#include "workers/skills/node.h"

#include "engine/value/json.h"
#include "engine/value/utf8.h"
#include "journal/base/limits.h"
#include "workers/skills/script.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

enum { POLL_MS = 10, READ_BYTES = 64 * 1024 };

typedef struct {
    int fd; /* -1 once closed */
    uv_poll_t poll;
} source;

struct node_process {
    node_plan plan;
    process process;
    source channel, output;
    buf line, unsent, unlogged;
    tail printed;
    int log_fd;
    uv_poll_t exit_poll;
    uv_timer_t exit_timer;
    int open_handles;
};

static void close_fd(int *fd)
{
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
}

static void on_closed(uv_handle_t *handle)
{
    node_process *n = handle->data;
    if (--n->open_handles > 0)
        return;
    buf *bufs[] = {&n->line, &n->unsent, &n->unlogged};
    for (size_t i = 0; i < COUNT_OF(bufs); i++)
        buf_free(bufs[i]);
    tail_free(&n->printed);
    free(n);
}

/* A handle has its data set only if it was opened. */
static void close_handle(void *any)
{
    uv_handle_t *handle = any;
    if (handle->data && !uv_is_closing(handle))
        uv_close(handle, on_closed);
}

static void close_source(source *s)
{
    close_handle(&s->poll);
    close_fd(&s->fd);
}

static void close_all(node_process *n)
{
    close_source(&n->channel);
    close_source(&n->output);
    close_fd(&n->log_fd);
    close_handle(&n->exit_poll);
    close_handle(&n->exit_timer);
}

static int write_all(int fd, slice text)
{
    while (text.len > 0) {
        ssize_t len = write(fd, text.data, text.len);
        if (len < 0)
            return errno;
        text = slice_from(text, (size_t)len);
    }
    return 0;
}

static void add_to_log(node_process *n, slice piece, bool last)
{
    if (n->log_fd < 0)
        return;
    buf text = {0};
    buf_add(&n->unlogged, piece.data, piece.len);
    secrets_filter(n->plan.hidden, &n->unlogged, last, &text);
    if (write_all(n->log_fd, buf_slice(&text)) != 0)
        close_fd(&n->log_fd); /* a full disk ends the log, and not the call */
    buf_free(&text);
}

static void hear_lines(node_process *n, slice piece)
{
    buf *line = &n->line;
    while (piece.len > 0) {
        const char *end = memchr(piece.data, '\n', piece.len);
        size_t len = end ? (size_t)(end - piece.data) : piece.len;
        if (!buf_add(line, piece.data, len) || line->len > LIMIT_SKILL_MESSAGE_BYTES) {
            close_source(&n->channel);
            n->plan.heard(n->plan.owner, (slice){NULL, line->len});
            return;
        }
        if (!end)
            return;
        n->plan.heard(n->plan.owner, buf_slice(line));
        buf_truncate(line, 0);
        piece = slice_from(piece, len + 1);
    }
}

static size_t read_some(node_process *n, source *s)
{
    char piece[READ_BYTES];
    ssize_t len = read(s->fd, piece, sizeof piece);
    if (len > 0 && s == &n->channel) {
        hear_lines(n, (slice){piece, (size_t)len});
    } else if (len > 0) {
        tail_add(&n->printed, n->plan.hidden, (slice){piece, (size_t)len});
        add_to_log(n, (slice){piece, (size_t)len}, false);
    } else if (len == 0 || (errno != EAGAIN && errno != EINTR)) {
        close_source(s);
    }
    return len > 0 ? (size_t)len : 0;
}

/* Reads what is there now and no more: a process that has left the group may write for ever. */
static void drain(node_process *n, source *s)
{
    int waiting = 0;
    if (s->fd >= 0 && ioctl(s->fd, FIONREAD, &waiting) == 0)
        for (size_t got = 0, more = 1; more > 0 && s->fd >= 0 && got < (size_t)waiting; got += more)
            more = read_some(n, s);
}

static void look(node_process *n)
{
    int number = 0;
    process_state state = process_look(&n->process, &number);
    if (state == PROCESS_RUNNING)
        return;
    drain(n, &n->channel);
    drain(n, &n->output);
    add_to_log(n, slice_of(""), true);
    process_close(&n->process, false);
    close_all(n);
    n->plan.ended(n->plan.owner, state, number, &n->printed);
}

static void on_ready(uv_poll_t *poll, int status, int events);

static void send_some(node_process *n)
{
    if (n->channel.fd < 0)
        return;
    ssize_t len = send(n->channel.fd, n->unsent.data, n->unsent.len, MSG_NOSIGNAL);
    if (len >= 0 || (errno != EAGAIN && errno != EINTR))
        buf_drop_front(&n->unsent, len >= 0 ? (size_t)len : n->unsent.len);
    uv_poll_start(&n->channel.poll, UV_READABLE | (n->unsent.len > 0 ? UV_WRITABLE : 0), on_ready);
}

static void on_ready(uv_poll_t *poll, int status, int events)
{
    (void)status; /* the read, or the look at the process, finds out what is wrong */
    node_process *n = poll->data;
    if (poll == &n->exit_poll)
        look(n);
    else
        read_some(n, poll == &n->channel.poll ? &n->channel : &n->output);
    if (events & UV_WRITABLE)
        send_some(n);
}

static void on_exit_timer(uv_timer_t *timer)
{
    look(timer->data);
}

static bool watch(node_process *n, uv_loop_t *loop, uv_poll_t *poll, int fd)
{
    if (fd < 0 || uv_poll_init(loop, poll, fd) != 0)
        return false;
    poll->data = n;
    n->open_handles++;
    return uv_poll_start(poll, UV_READABLE, on_ready) == 0;
}

/* The call follows the host on standard input, where no other user can read its settings. It is JSON in a
 * string, because an object literal would treat the key __proto__ as code does. */
static int open_script(val call, int *fd)
{
    buf json = {0}, script = {0};
    bool whole = json_write(&json, call, JSON_COMPACT);
    buf_add_str(&script, SKILL_SCRIPT);
    json_write_string(&script, buf_slice(&json));
    whole &= buf_add_str(&script, ");\n");
    *fd = memfd_create("pawl-skill", MFD_CLOEXEC);
    int error = *fd < 0 ? errno : whole ? write_all(*fd, buf_slice(&script)) : ENOMEM;
    buf_free(&json);
    buf_free(&script);
    return error || lseek(*fd, 0, SEEK_SET) == 0 ? error : errno;
}

static int open_descriptors(node_process *n, uv_loop_t *loop, process_plan *plan)
{
    int ends[2], error = open_script(n->plan.call, &plan->stdio[0]);
    if (error || pipe2(ends, O_CLOEXEC) != 0)
        return error ? error : errno;
    n->output.fd = ends[0];
    plan->stdio[1] = plan->stdio[2] = ends[1];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return errno;
    n->channel.fd = ends[0];
    plan->channel = ends[1];
    return watch(n, loop, &n->output.poll, n->output.fd) && watch(n, loop, &n->channel.poll, n->channel.fd)
               ? 0
               : ENOMEM;
}

static bool launch(node_process *n, uv_loop_t *loop, problem *why)
{
    char *const argv[] = {"node", "-", (char *)n->plan.name, NULL}; /* the name is for ps */
    process_plan plan = {argv, n->plan.environment, n->plan.folder, {-1, -1, -1}, .channel = -1};
    int error = open_descriptors(n, loop, &plan);
    if (error)
        problem_set(why, "%s", error == ENOMEM ? "out of memory" : strerror(error));
    else if ((error = process_start(&n->process, &plan, why)) == ENOENT && access(plan.directory, X_OK) == 0)
        problem_set(why, "skills need Node.js 18 or later, and there is no \"node\" in PATH; install it");
    close_fd(&plan.stdio[0]);
    close_fd(&plan.stdio[1]);
    close_fd(&plan.channel);
    return !error;
}

static bool open_log(node_process *n, problem *why)
{
    const char *path = n->plan.log;
    n->log_fd = path ? open(path, O_WRONLY | O_APPEND | O_CREAT | O_NONBLOCK | O_CLOEXEC, 0600) : -1;
    return !path || n->log_fd >= 0 || problem_set(why, "cannot write its log %s: %s", path, strerror(errno));
}

node_process *node_start(uv_loop_t *loop, const node_plan *plan, problem *why)
{
    node_process *n = malloc(sizeof *n);
    if (!n) {
        problem_set(why, "out of memory");
        return NULL;
    }
    *n = (node_process){*plan, .channel.fd = -1, .output.fd = -1, .open_handles = 1};
    uv_timer_init(loop, &n->exit_timer);
    n->exit_timer.data = n;
    if (!open_log(n, why) || !launch(n, loop, why)) {
        close_all(n);
        return NULL;
    }
    if (!watch(n, loop, &n->exit_poll, n->process.exit_fd))
        uv_timer_start(&n->exit_timer, on_exit_timer, POLL_MS, POLL_MS);
    return n;
}

bool node_send(node_process *n, val message)
{
    if (!json_write(&n->unsent, message, JSON_COMPACT) || !buf_add_str(&n->unsent, "\n"))
        return false;
    send_some(n);
    return true;
}

bool node_is_running(const node_process *n)
{
    int number = 0;
    return process_look(&n->process, &number) == PROCESS_RUNNING;
}

void node_signal(node_process *n, int number)
{
    process_signal(&n->process, number);
}
