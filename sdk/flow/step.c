#include "sdk/flow/step.h"

#include "journal/base/limits.h"
#include "sdk/flow/flow.h"
#include "sdk/flow/secret_names.h"

#include <string.h>

enum { USUAL_COMMAND_TIMEOUT_MS = 60000 };

static action with_retries(action act, const pawl_retries *retry)
{
    act.attempts = retry->attempts;
    act.delay_ms = retry->delay_ms;
    act.max_delay_ms = retry->max_delay_ms;
    return act;
}

action step_action(const pawl_step_def *step)
{
    return with_retries((action){EFFECT_STEP, step->name, step, step->undo ? step->undo->name : NULL,
                                 step->once, step->probe != NULL, .timeout_ms = step->timeout_ms},
                        &step->retry);
}

const char *step_flaw(const pawl_step_def *step)
{
    if (!step || !call_name_is_valid(step->name))
        return "a step needs a definition with a name";
    const char *flaw = RESERVED_FLAW(step);
    if (flaw || (flaw = RESERVED_FLAW(&step->retry)))
        return flaw;
    if (!step->fn)
        return "the step has no function";
    if (step->probe && !step->once)
        return "only a `once` step has a probe";
    if (step->timeout_ms < 0 || step->retry.attempts < 0 || step->retry.delay_ms < 0 ||
        step->retry.max_delay_ms < 0)
        return "the step's timeout or retry options are negative";
    return step->undo && !call_name_is_valid(step->undo->name) ? "its undo step has no name" : NULL;
}

pawl_val pawl_step(pawl_ctx *c, const pawl_step_def *step, pawl_val input)
{
    val bad = flow_misuse(c, __func__);
    if (bad)
        return bad;
    const char *flaw = step_flaw(step);
    if (flaw)
        return flow_refuse(c, __func__, "\"%s\": %s", step && step->name ? step->name : "", flaw);
    const world *w = c->run->world;
    action act = {0};
    if (step->undo && !w->find_step(w->data, step->undo->name, &act))
        return flow_refuse(c, __func__,
                           "\"%s\" is undone by \"%s\", which must be registered with pawl_add_step",
                           step->name, step->undo->name);
    act = step_action(step);
    return attempt_call(c, &act, input);
}

static bool all_are_c_strings(val v)
{
    for (size_t i = 0; i < val_len(v); i++)
        if (val_kind_of(val_at(v, i)) != VAL_STR ||
            strlen(val_str_or(val_at(v, i), "")) != val_len(val_at(v, i)))
            return false;
    return true;
}

const char *step_command_flaw(const pawl_exec_opts *opts)
{
    if (!opts || val_kind_of(opts->command) != VAL_LIST || val_len(opts->command) == 0 ||
        !all_are_c_strings(opts->command))
        return "`command` must be a list of strings: the program and its arguments";
    if (!val_is_null(opts->env) && (val_kind_of(opts->env) != VAL_OBJECT || !all_are_c_strings(opts->env)))
        return "`env` must be an object of strings";
    if (!val_is_null(opts->pass_env) &&
        (val_kind_of(opts->pass_env) != VAL_LIST || !all_are_c_strings(opts->pass_env)))
        return "`pass_env` must be a list of names";
    return opts->timeout_ms < 0 || opts->max_output_bytes < 0 ? "its limits are negative"
                                                              : RESERVED_FLAW(&opts->retry);
}

static val describe_command(arena *a, const pawl_exec_opts *opts)
{
    return val_object(a, "command", opts->command, "input", opts->input, "directory",
                      opts->directory ? val_str(a, opts->directory) : NULL, "env", opts->env, "pass_env",
                      opts->pass_env, NULL);
}

/* The limits are not part of the call, so that they can be changed under a waiting run. */
static val command_request(scope *c, arena *a, const action *act)
{
    const pawl_exec_opts *opts = act->data;
    val request =
        val_with(a, val_copy(a, describe_command(a, opts)), "hide", secret_names(a, c->run->settings));
    request = val_with(a, request, "timeout_ms",
                       val_int(a, opts->timeout_ms > 0 ? opts->timeout_ms : USUAL_COMMAND_TIMEOUT_MS));
    return val_with(a, request, "max_output_bytes",
                    val_int(a, opts->max_output_bytes > 0 ? opts->max_output_bytes : LIMIT_OUTPUT_BYTES));
}

pawl_val pawl_exec(pawl_ctx *c, const char *name, const pawl_exec_opts *opts)
{
    val bad = FLOW_ENTER(c, opts);
    if (bad)
        return bad;
    const char *flaw = step_command_flaw(opts);
    if (flaw)
        return flow_refuse(c, __func__, "\"%s\": %s", name ? name : "", flaw);
    action act = with_retries(
        (action){EFFECT_COMMAND, name, .once = opts->once, .request = command_request, .data = opts},
        &opts->retry);
    return attempt_call(c, &act, describe_command(&c->arena, opts));
}
