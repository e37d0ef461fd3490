#include "workers/tools/command.h"

#include "engine/value/json.h"
#include "journal/base/limits.h"
#include "workers/tools/environment.h"
#include "workers/tools/finish.h"
#include "workers/tools/process.h"
#include "workers/tools/tail.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

enum { USUAL_TIMEOUT_MS = 60000, POLL_MS = 10, READ_BYTES = 64 * 1024 };

/* Why we are ending the program. */
typedef enum { CUT_NOT, CUT_CANCELLED, CUT_TIMEOUT, CUT_OUTPUT } cut_reason;

typedef struct {
    int fd; /* -1 once closed */
    uv_poll_t poll;
} output;

typedef struct {
    effect *effect;
    arena arena;
    const char *program;
    int64_t timeout_ms;
    size_t max_output_bytes;
    secrets secrets;
    process process;
    output out, err;
    buf unfiltered, text; /* of standard output */
    size_t total;
    tail errors;
    uv_poll_t exit_poll;
    uv_timer_t deadline, exit_timer;
    int open_handles;
    cut_reason cut;
    bool grace_over;
} command;

static void close_fd(int *fd)
{
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
}

static void free_command(command *c)
{
    close_fd(&c->out.fd);
    close_fd(&c->err.fd);
    buf_free(&c->unfiltered);
    buf_free(&c->text);
    tail_free(&c->errors);
    arena_free(&c->arena);
    free(c);
}

static void on_closed(uv_handle_t *handle)
{
    command *c = handle->data;
    if (--c->open_handles == 0)
        free_command(c);
}

/* A handle has its data set only if it was opened. */
static void close_handle(void *any)
{
    uv_handle_t *handle = any;
    if (handle->data && !uv_is_closing(handle))
        uv_close(handle, on_closed);
}

static void close_output(output *o)
{
    close_handle(&o->poll);
    close_fd(&o->fd);
}

/* Output */

static bool output_too_large(const command *c)
{
    return c->total > c->max_output_bytes;
}

static void keep(command *c, const output *o, slice piece)
{
    if (o == &c->err) {
        tail_add(&c->errors, &c->secrets, piece);
        return;
    }
    c->total += piece.len;
    if (output_too_large(c))
        return;
    buf_add(&c->unfiltered, piece.data, piece.len);
    secrets_filter(&c->secrets, &c->unfiltered, false, &c->text);
}

static size_t read_some(command *c, output *o)
{
    char piece[READ_BYTES];
    ssize_t len = read(o->fd, piece, sizeof piece);
    if (len > 0)
        keep(c, o, (slice){piece, (size_t)len});
    else if (len == 0 || (errno != EAGAIN && errno != EINTR))
        close_output(o);
    return len > 0 ? (size_t)len : 0;
}

/* Reads what is in the pipe now and no more: a process left in the background may write for ever. */
static void drain(command *c, output *o)
{
    int waiting = 0;
    if (o->fd >= 0 && ioctl(o->fd, FIONREAD, &waiting) == 0)
        for (size_t got = 0, more = 1; more > 0 && got < (size_t)waiting; got += more)
            more = read_some(c, o);
    close_output(o);
}

/* The outcome */

static const char *error_tail(command *c)
{
    return tail_quote(&c->errors, &c->secrets, &c->arena);
}

static val outcome(command *c, process_state state, int number, effect_verdict *verdict)
{
    arena *a = &c->effect->arena;
    *verdict = c->effect->once ? EFFECT_UNKNOWN : EFFECT_MAY_RETRY;
    if (c->cut == CUT_CANCELLED)
        return val_fail(a, "cancelled", "%s was stopped", c->program);
    if (c->cut == CUT_TIMEOUT)
        return val_fail(a, "timeout", "%s did not finish within its timeout of %" PRId64 " ms%s", c->program,
                        c->timeout_ms, error_tail(c));
    if (c->cut == CUT_NOT && state == PROCESS_LOST)
        return val_fail(a, "command",
                        "%s ended, but its exit status is lost: the program that embeds Pawl must not ignore "
                        "SIGCHLD or wait for children that it did not start",
                        c->program);
    if (c->cut == CUT_NOT && state == PROCESS_KILLED) {
        const char *name = sigabbrev_np(number);
        val failure = val_fail(a, "command", "%s was killed by signal %d (%s)%s", c->program, number,
                               name ? name : "real-time", error_tail(c));
        return val_fail_with(a, failure, val_object(a, "signal", val_int(a, number), NULL));
    }
    if (c->cut == CUT_NOT && number != 0) {
        *verdict = EFFECT_MAY_RETRY;
        val failure = val_fail(a, "command", "%s exited with status %d%s", c->program, number, error_tail(c));
        return val_fail_with(a, failure, val_object(a, "status", val_int(a, number), NULL));
    }
    if (c->cut == CUT_OUTPUT || output_too_large(c)) {
        *verdict = EFFECT_FINAL;
        return val_fail(
            a, "limit", "%s %s more than %zu bytes; make it write less, or raise its output limit",
            c->program, c->cut ? "was stopped for writing" : "succeeded, but wrote", c->max_output_bytes);
    }
    secrets_filter(&c->secrets, &c->unfiltered, true, &c->text);
    return c->text.failed ? val_out_of_memory() : val_text(a, buf_slice(&c->text));
}

/* Finishes the effect if its time has come. */
static void look(command *c)
{
    int number = 0;
    process_state state = process_look(&c->process, &number);
    if (state == PROCESS_RUNNING)
        return;
    close_handle(&c->exit_poll);
    /* A shell dies of TERM at once. Its children, which hold the pipes, get their time to clean up. */
    if (c->cut && !c->grace_over && (c->out.fd >= 0 || c->err.fd >= 0))
        return;
    drain(c, &c->out);
    drain(c, &c->err);
    effect_verdict verdict = EFFECT_FINAL;
    val result = outcome(c, state, number, &verdict);
    /* After a success, what is left was meant to stay, as a service is. After a failure it could race with
     * the next attempt. */
    process_close(&c->process, !c->cut && state == PROCESS_EXITED && number == 0);
    close_handle(&c->deadline);
    close_handle(&c->exit_timer);
    finish_effect(c->effect, result, verdict);
}

/* Events */

static void on_grace_over(uv_timer_t *timer)
{
    command *c = timer->data;
    c->grace_over = true;
    process_signal(&c->process, SIGKILL);
    look(c);
}

static void cut_short(command *c, cut_reason why)
{
    int number = 0;
    if (c->cut || process_look(&c->process, &number) != PROCESS_RUNNING)
        return;
    c->cut = why;
    process_signal(&c->process, SIGTERM);
    uv_timer_start(&c->deadline, on_grace_over, LIMIT_COMMAND_GRACE_MS, 0);
}

static void on_timeout(uv_timer_t *timer)
{
    cut_short(timer->data, CUT_TIMEOUT);
}

static void on_stop(effect *e)
{
    if (e->executor)
        cut_short(e->executor, CUT_CANCELLED);
}

static void on_exit_timer(uv_timer_t *timer)
{
    look(timer->data);
}

static void on_ready(uv_poll_t *poll, int status, int events)
{
    (void)status; /* the read, or the look at the process, finds out what is wrong */
    (void)events;
    command *c = poll->data;
    if (poll != &c->exit_poll)
        read_some(c, poll == &c->out.poll ? &c->out : &c->err);
    /* A program that must not run twice is never left half done just for talking too much. */
    if (output_too_large(c) && !c->effect->once)
        cut_short(c, CUT_OUTPUT);
    if (poll == &c->exit_poll || c->cut)
        look(c);
}

static bool watch(command *c, uv_loop_t *loop, uv_poll_t *poll, int fd)
{
    if (fd < 0 || uv_poll_init(loop, poll, fd) != 0)
        return false;
    poll->data = c;
    c->open_handles++;
    return uv_poll_start(poll, UV_READABLE, on_ready) == 0;
}

static void open_timer(command *c, uv_loop_t *loop, uv_timer_t *timer)
{
    uv_timer_init(loop, timer);
    timer->data = c;
    c->open_handles++;
}

/* Starting */

static char **arguments(command *c, problem *why)
{
    val given = val_get(c->effect->input, "command");
    size_t count = val_kind_of(given) == VAL_LIST ? val_len(given) : 0;
    if (count == 0 || val_len(val_at(given, 0)) == 0) {
        problem_set(why, "the command must be a list: a program, then its arguments");
        return NULL;
    }
    char **argv = arena_array(&c->arena, count + 1, sizeof(char *));
    for (size_t i = 0; argv && i < count; i++) {
        const char *text = val_str_or(val_at(given, i), NULL);
        if (!text || strlen(text) != val_len(val_at(given, i))) {
            problem_set(why, "item %zu of the command must be a string with no NUL in it", i + 1);
            return NULL;
        }
        argv[i] = (char *)text;
    }
    return argv;
}

/* Standard input is a file in memory: it cannot block or raise SIGPIPE, and is whole even if we die. */
static int open_input(command *c, int *fd)
{
    val input = val_get(c->effect->input, "input");
    val_kind kind = val_kind_of(input);
    if (kind != VAL_NULL && kind != VAL_STR && kind != VAL_BYTES)
        input = json_text(&c->arena, input);
    if (val_failed(input))
        return val_failed_as(input, "memory") ? ENOMEM : EFBIG;
    slice text = val_slice(input);
    *fd = memfd_create("pawl-input", MFD_CLOEXEC);
    if (*fd < 0)
        return errno;
    for (size_t done = 0; done < text.len;) {
        ssize_t len = pwrite(*fd, text.data + done, text.len - done, (off_t)done);
        if (len < 0)
            return errno;
        done += (size_t)len;
    }
    return 0;
}

static int open_output(command *c, uv_loop_t *loop, output *o, int *writer)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return errno;
    o->fd = ends[0];
    *writer = ends[1];
    return watch(c, loop, &o->poll, o->fd) ? 0 : ENOMEM;
}

static int launch(command *c, uv_loop_t *loop, problem *why)
{
    process_plan plan = {.argv = arguments(c, why), .stdio = {-1, -1, -1}};
    if (plan.argv) {
        c->program = plan.argv[0];
        plan.environment = environment_for(&c->arena, c->effect, &c->secrets, why);
    }
    if (!plan.environment)
        return c->arena.failed ? ENOMEM : EINVAL;
    plan.directory = val_str_or(val_get(c->effect->input, "directory"), NULL);
    int error = open_input(c, &plan.stdio[0]);
    if (!error)
        error = open_output(c, loop, &c->out, &plan.stdio[1]);
    if (!error)
        error = open_output(c, loop, &c->err, &plan.stdio[2]);
    if (error)
        problem_set(why, "%s", strerror(error));
    else
        error = process_start(&c->process, &plan, why);
    for (size_t i = 0; i < COUNT_OF(plan.stdio); i++)
        close_fd(&plan.stdio[i]);
    return error;
}

static int64_t positive_or(val v, int64_t other)
{
    return val_int_or(v, 0) > 0 ? val_int_or(v, 0) : other;
}

void command_start(uv_loop_t *loop, effect *e)
{
    command *c = calloc(1, sizeof *c);
    if (!c) {
        finish_effect(e, val_out_of_memory(), EFFECT_MAY_RETRY);
        return;
    }
    int64_t max_output_bytes = positive_or(val_get(e->input, "max_output_bytes"), LIMIT_OUTPUT_BYTES);
    c->effect = e;
    c->program = "a command";
    c->timeout_ms = positive_or(val_get(e->input, "timeout_ms"), USUAL_TIMEOUT_MS);
    c->max_output_bytes =
        (size_t)(max_output_bytes < LIMIT_VALUE_BYTES ? max_output_bytes : LIMIT_VALUE_BYTES);
    c->out.fd = c->err.fd = -1;
    open_timer(c, loop, &c->deadline);

    problem why = {"out of memory"};
    int error = launch(c, loop, &why);
    if (error) {
        close_output(&c->out);
        close_output(&c->err);
        close_handle(&c->deadline);
        finish_effect(e, val_fail(&e->arena, "command", "cannot run %s: %s", c->program, why.message),
                      process_error_may_pass(error) ? EFFECT_MAY_RETRY : EFFECT_FINAL);
        return;
    }
    e->executor = c;
    e->stop = on_stop;
    uv_update_time(loop);
    uv_timer_start(&c->deadline, on_timeout, (uint64_t)c->timeout_ms, 0);
    if (!watch(c, loop, &c->exit_poll, c->process.exit_fd)) {
        open_timer(c, loop, &c->exit_timer);
        uv_timer_start(&c->exit_timer, on_exit_timer, 1, POLL_MS);
    }
}
