#include "workers/process/child.h"

#include "engine/value/json.h"
#include "journal/base/descriptor.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

enum { POLL_MS = 10, READ_BYTES = 64 * 1024 };

/* Handles. One has its data set only if it was opened. */

static void on_closed(uv_handle_t *handle)
{
    child *c = handle->data;
    if (--c->open_handles == 0)
        c->hooks->closed(c->owner);
}

static void close_handle(void *any)
{
    uv_handle_t *handle = any;
    if (handle->data && !uv_is_closing(handle))
        uv_close(handle, on_closed);
}

static void open_timer(child *c, uv_loop_t *loop, uv_timer_t *timer)
{
    uv_timer_init(loop, timer);
    timer->data = c;
    c->open_handles++;
}

static bool open_poll(child *c, uv_poll_t *poll, int fd)
{
    if (fd < 0 || uv_poll_init(c->alarm.loop, poll, fd) != 0)
        return false;
    poll->data = c;
    c->open_handles++;
    return true;
}

void child_init(child *c, uv_loop_t *loop, const child_hooks *hooks, void *owner)
{
    *c = (child){hooks, owner};
    for (child_stream i = 0; i < CHILD_STREAM_COUNT; i++)
        c->ends[i].fd = -1;
    open_timer(c, loop, &c->alarm);
}

void child_shut(child *c, child_stream which)
{
    close_handle(&c->ends[which].poll);
    descriptor_close(&c->ends[which].fd);
    buf_free(&c->ends[which].unsent);
}

void child_close(child *c)
{
    for (child_stream i = 0; i < CHILD_STREAM_COUNT; i++)
        child_shut(c, i);
    close_handle(&c->exit_poll);
    close_handle(&c->exit_timer);
    close_handle(&c->alarm);
}

static void on_alarm(uv_timer_t *timer)
{
    child *c = timer->data;
    c->hooks->alarm(c->owner);
}

void child_set_alarm(child *c, uint64_t after_ms, uint64_t repeat_ms)
{
    uv_timer_start(&c->alarm, on_alarm, after_ms, repeat_ms);
}

/* Streams */

static size_t read_some(child *c, child_stream which)
{
    char piece[READ_BYTES];
    ssize_t len = read(c->ends[which].fd, piece, sizeof piece);
    if (len > 0)
        c->hooks->heard(c->owner, which, (slice){piece, (size_t)len});
    else if (len == 0 || (errno != EAGAIN && errno != EINTR))
        child_shut(c, which);
    return len > 0 ? (size_t)len : 0;
}

void child_drain(child *c, child_stream which)
{
    int waiting = 0;
    if (child_is_open(c, which) && ioctl(c->ends[which].fd, FIONREAD, &waiting) == 0)
        for (size_t got = 0, more = 1; more > 0 && child_is_open(c, which) && got < (size_t)waiting;
             got += more)
            more = read_some(c, which);
}

bool line_gather(buf *line, slice *piece)
{
    const char *end = memchr(piece->data, '\n', piece->len);
    size_t len = end ? (size_t)(end - piece->data) + 1 : piece->len;
    buf_add(line, piece->data, len);
    *piece = slice_from(*piece, len);
    return end != NULL;
}

/* libuv gives no events with a bad status. The read or the write finds out what is wrong. */
static void on_ready(uv_poll_t *poll, int status, int events)
{
    child *c = poll->data;
    child_stream which = CHILD_IN;
    while (poll != &c->ends[which].poll)
        which++;
    if (which != CHILD_IN)
        read_some(c, which);
    if (status < 0 || (events & UV_WRITABLE))
        child_flush(c, which);
    if (c->hooks->stirred)
        c->hooks->stirred(c->owner);
}

static bool watch(child *c, child_stream which)
{
    child_end *end = &c->ends[which];
    int events = (which == CHILD_IN ? 0 : UV_READABLE) | (end->unsent.len > 0 ? UV_WRITABLE : 0);
    return uv_poll_start(&end->poll, events, on_ready) == 0;
}

void child_flush(child *c, child_stream which)
{
    child_end *end = &c->ends[which];
    if (end->unsent.len == 0)
        return;
    ssize_t len = send(end->fd, end->unsent.data + end->sent, end->unsent.len - end->sent, MSG_NOSIGNAL);
    bool refused = len < 0 && errno != EAGAIN && errno != EINTR;
    end->sent += len > 0 ? (size_t)len : 0;
    if (refused || end->sent == end->unsent.len) {
        buf_free(&end->unsent);
        end->sent = 0;
    }
    if (refused && which == CHILD_IN)
        child_shut(c, which);
    else
        watch(c, which);
}

bool child_send(child *c, child_stream which, val message)
{
    buf *unsent = &c->ends[which].unsent;
    if (!child_is_open(c, which))
        return true;
    if (!json_write(unsent, message, JSON_COMPACT) || !buf_add_str(unsent, "\n"))
        return false;
    child_flush(c, which);
    return true;
}

/* The end */

bool child_is_running(const child *c)
{
    int number = 0;
    return process_look(&c->process, &number) == PROCESS_RUNNING;
}

static void look(child *c)
{
    if (child_is_running(c))
        return;
    close_handle(&c->exit_poll);
    close_handle(&c->exit_timer);
    c->hooks->exited(c->owner);
}

static void on_exit_ready(uv_poll_t *poll, int status, int events)
{
    (void)status;
    (void)events;
    look(poll->data);
}

static void on_exit_timer(uv_timer_t *timer)
{
    look(timer->data);
}

static void watch_exit(child *c)
{
    if (open_poll(c, &c->exit_poll, c->process.exit_fd) &&
        uv_poll_start(&c->exit_poll, UV_READABLE, on_exit_ready) == 0)
        return;
    open_timer(c, c->alarm.loop, &c->exit_timer);
    uv_timer_start(&c->exit_timer, on_exit_timer, 1, POLL_MS);
}

/* Starting */

/* A file in memory cannot block or raise SIGPIPE, is whole even if we die, and no other user can read it. */
static int open_input(slice input, int *theirs)
{
    *theirs = memfd_create("pawl-input", MFD_CLOEXEC);
    int error = *theirs < 0 ? errno : descriptor_write(*theirs, input);
    return error || lseek(*theirs, 0, SEEK_SET) == 0 ? error : errno;
}

/* What we write to is a socket, since writing to one that has closed need raise no SIGPIPE. */
static int open_stream(child *c, child_stream which, int *theirs)
{
    int pair[2];
    bool is_written = which == CHILD_IN || which == CHILD_CHANNEL;
    if ((is_written ? socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) : pipe2(pair, O_CLOEXEC)) != 0)
        return errno;
    c->ends[which].fd = pair[0];
    *theirs = pair[1];
    return open_poll(c, &c->ends[which].poll, pair[0]) && watch(c, which) ? 0 : ENOMEM;
}

int child_start(child *c, const child_plan *plan, problem *why)
{
    int theirs[CHILD_STREAM_COUNT] = {-1, -1, -1, -1};
    int error = plan->input ? open_input(*plan->input, &theirs[CHILD_IN])
                            : open_stream(c, CHILD_IN, &theirs[CHILD_IN]);
    if (!error)
        error = open_stream(c, CHILD_OUT, &theirs[CHILD_OUT]);
    if (!error && !plan->merge_errors)
        error = open_stream(c, CHILD_ERR, &theirs[CHILD_ERR]);
    if (!error && plan->with_channel)
        error = open_stream(c, CHILD_CHANNEL, &theirs[CHILD_CHANNEL]);
    const process_plan start = {
        plan->argv,
        plan->environment,
        plan->directory,
        {theirs[CHILD_IN], theirs[CHILD_OUT], theirs[plan->merge_errors ? CHILD_OUT : CHILD_ERR]},
        plan->with_channel ? theirs[CHILD_CHANNEL] : 0};
    if (error)
        problem_set(why, "%s", error == ENOMEM ? "out of memory" : strerror(error));
    else
        error = process_start(&c->process, &start, why);
    for (child_stream i = 0; i < CHILD_STREAM_COUNT; i++)
        descriptor_close(&theirs[i]);
    if (!error)
        watch_exit(c);
    return error;
}
