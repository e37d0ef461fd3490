#include "workers/tools/command.h"

#include "engine/value/json.h"
#include "journal/base/limits.h"
#include "workers/base/finish.h"
#include "workers/process/child.h"
#include "workers/process/environment.h"
#include "workers/process/tail.h"

#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

enum { USUAL_TIMEOUT_MS = 60000 };

/* Why we are ending the program. */
typedef enum { CUT_NOT, CUT_CANCELLED, CUT_TIMEOUT, CUT_OUTPUT } cut_reason;

typedef struct {
    effect *effect;
    arena arena;
    const char *program;
    int64_t timeout_ms;
    size_t max_output_bytes;
    secrets secrets;
    child child;
    buf unfiltered, text; /* of standard output */
    size_t total;
    tail errors;
    cut_reason cut;
    bool grace_over;
} command;

static void on_closed(void *owner)
{
    command *c = owner;
    buf_free(&c->unfiltered);
    buf_free(&c->text);
    tail_free(&c->errors);
    arena_free(&c->arena);
    free(c);
}

/* Output */

static bool output_too_large(const command *c)
{
    return c->total > c->max_output_bytes;
}

static void on_heard(void *owner, child_stream from, slice piece)
{
    command *c = owner;
    if (from == CHILD_ERR) {
        tail_add(&c->errors, &c->secrets, piece);
        return;
    }
    c->total += piece.len;
    if (output_too_large(c))
        return;
    buf_add(&c->unfiltered, piece.data, piece.len);
    secrets_filter(&c->secrets, &c->unfiltered, false, &c->text);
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
static void look(void *owner)
{
    command *c = owner;
    int number = 0;
    process_state state = process_look(&c->child.process, &number);
    if (state == PROCESS_RUNNING)
        return;
    /* A shell dies of TERM at once. Its children, which hold the pipes, get their time to clean up. */
    if (c->cut && !c->grace_over &&
        (child_is_open(&c->child, CHILD_OUT) || child_is_open(&c->child, CHILD_ERR)))
        return;
    child_drain(&c->child, CHILD_OUT);
    child_drain(&c->child, CHILD_ERR);
    child_close(&c->child);
    effect_verdict verdict = EFFECT_FINAL;
    val result = outcome(c, state, number, &verdict);
    /* After a success, what is left was meant to stay, as a service is. After a failure it could race with
     * the next attempt. */
    process_close(&c->child.process, !c->cut && state == PROCESS_EXITED && number == 0);
    finish_effect(c->effect, result, verdict);
}

/* Events */

static void cut_short(command *c, cut_reason why)
{
    if (c->cut || !child_is_running(&c->child))
        return;
    c->cut = why;
    process_signal(&c->child.process, SIGTERM);
    child_set_alarm(&c->child, LIMIT_COMMAND_GRACE_MS, 0);
}

/* The timeout, or after a cut the end of its grace. */
static void on_alarm(void *owner)
{
    command *c = owner;
    if (!c->cut) {
        cut_short(c, CUT_TIMEOUT);
        return;
    }
    c->grace_over = true;
    process_signal(&c->child.process, SIGKILL);
    look(c);
}

static void on_stop(effect *e)
{
    if (e->executor)
        cut_short(e->executor, CUT_CANCELLED);
}

static void on_stirred(void *owner)
{
    command *c = owner;
    /* A program that must not run twice is never left half done just for talking too much. */
    if (output_too_large(c) && !c->effect->once)
        cut_short(c, CUT_OUTPUT);
    if (c->cut)
        look(c);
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

static int launch(command *c, problem *why)
{
    child_plan plan = {arguments(c, why),
                       .directory = val_str_or(val_get(c->effect->input, "directory"), NULL)};
    if (plan.argv) {
        c->program = plan.argv[0];
        plan.environment = environment_for(&c->arena, c->effect, &c->secrets, why);
    }
    if (!plan.environment)
        return c->arena.failed ? ENOMEM : EINVAL;
    val input = val_get(c->effect->input, "input");
    val_kind kind = val_kind_of(input);
    if (kind != VAL_NULL && kind != VAL_STR && kind != VAL_BYTES)
        input = json_text(&c->arena, input);
    if (val_failed(input)) {
        int error = val_failed_as(input, "memory") ? ENOMEM : EFBIG;
        problem_set(why, "%s", strerror(error));
        return error;
    }
    slice text = val_slice(input);
    plan.input = &text;
    return child_start(&c->child, &plan, why);
}

static int64_t positive_or(val v, int64_t other)
{
    return val_int_or(v, 0) > 0 ? val_int_or(v, 0) : other;
}

void command_start(uv_loop_t *loop, effect *e)
{
    static const child_hooks hooks = {on_heard, on_stirred, look, on_alarm, on_closed};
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
    child_init(&c->child, loop, &hooks, c);

    problem why = {"out of memory"};
    int error = launch(c, &why);
    if (error) {
        child_close(&c->child);
        finish_effect(e, val_fail(&e->arena, "command", "cannot run %s: %s", c->program, why.message),
                      process_error_may_pass(error) ? EFFECT_MAY_RETRY : EFFECT_FINAL);
        return;
    }
    e->executor = c;
    e->stop = on_stop;
    uv_update_time(loop);
    child_set_alarm(&c->child, (uint64_t)c->timeout_ms, 0);
}
