/* <pawl/workflow.h>: checks the arguments, and leaves the rest to the engine. */
#include "engine/calls/branch.h"
#include "engine/calls/child.h"
#include "engine/calls/repeat.h"
#include "engine/calls/simple.h"
#include "sdk/flow/flow.h"
#include "sdk/flow/settings.h"
#include "sdk/value/text.h"

enum { USUAL_RESTORES = 10 };

static val check_fn(scope *c, const char *function, pawl_fn fn, const char *flaw)
{
    return flow_enter(c, function, fn ? flaw : "its function is NULL");
}

static val check_name(scope *c, const char *function, const char *name)
{
    val misuse = flow_misuse(c, function);
    if (misuse || call_name_is_valid(name))
        return misuse;
    return scope_fail(
        c, val_fail(&c->arena, "invalid", "%s: the name is missing, too long or not UTF-8", function));
}

pawl_val pawl_scope(pawl_ctx *c, const char *name, pawl_fn fn, pawl_val input, const pawl_scope_opts *opts)
{
    const pawl_scope_opts o = opts ? *opts : (pawl_scope_opts){0};
    val bad = check_fn(c, __func__, fn, RESERVED_FLAW(opts));
    if (bad)
        return bad;
    if ((unsigned)o.thread > PAWL_THREAD_FRESH || (o.thread_name && o.thread != PAWL_THREAD_SAME))
        return flow_refuse(c, __func__, "give either a `thread` of pawl_thread_mode or a `thread_name`");
    if ((o.lock && !call_name_is_valid(o.lock)) || (o.thread_name && !call_name_is_valid(o.thread_name)))
        return flow_refuse(c, __func__, "the name of its lock or thread is empty, too long or not UTF-8");
    if (o.session && (!flow_id_is_valid(o.session) || o.thread_name || o.thread != PAWL_THREAD_SAME))
        return flow_refuse(c, __func__,
                           "a session's name is " FLOW_ID_RULE ", and it takes the place of a thread");
    return nest_call(c, &(nested){{CALL_SCOPE, name, input, .always = o.always},
                                  fn,
                                  .thread = (thread_mode)o.thread,
                                  o.lock,
                                  o.thread_name,
                                  o.session});
}

pawl_val pawl_halt(pawl_ctx *c, pawl_val result)
{
    val bad = flow_misuse(c, __func__);
    return bad ? bad : nest_halt(c, result);
}

pawl_val pawl_loop(pawl_ctx *c, const char *name, pawl_fn fn, pawl_val state)
{
    val bad = check_fn(c, __func__, fn, NULL);
    return bad ? bad : repeat_loop(c, name, fn, state);
}

pawl_val pawl_catch(pawl_ctx *c)
{
    if (flow_misuse(c, __func__) || failure_unwinds(c->frame.error))
        return NULL;
    val caught = c->frame.error;
    c->frame.error = NULL;
    return caught;
}

void pawl_defer(pawl_ctx *c, void (*fn)(void *data), void *data)
{
    if (!flow_misuse(c, __func__) && fn)
        scope_defer(c, fn, data);
}

void pawl_set_local(pawl_ctx *c, const char *name, pawl_val value)
{
    if (!check_name(c, __func__, name))
        scope_set_local(c, name, value);
}

pawl_val pawl_local(pawl_ctx *c, const char *name)
{
    val bad = check_name(c, __func__, name);
    val value = bad ? bad : scope_local(c, name, true);
    return value ? value : val_null();
}

int64_t pawl_now(pawl_ctx *c)
{
    return flow_misuse(c, __func__) ? 0 : val_int_or(simple_now(c), 0);
}

int64_t pawl_random(pawl_ctx *c, int64_t below)
{
    if (flow_misuse(c, __func__))
        return 0;
    return val_int_or(
        below > 0 ? simple_random(c, below) : flow_refuse(c, __func__, "`below` must be 1 or more"), 0);
}

const char *pawl_new_id(pawl_ctx *c)
{
    return flow_misuse(c, __func__) ? "" : val_str_or(simple_uuid(c), "");
}

bool pawl_patched(pawl_ctx *c, const char *name)
{
    return !check_name(c, __func__, name) && simple_patched(c, name);
}

static val check_items(scope *c, const char *function, pawl_fn fn, val items, const pawl_fork_opts *opts)
{
    val bad = check_fn(c, function, fn, RESERVED_FLAW(opts));
    if (bad || val_kind_of(items) == VAL_LIST)
        return bad;
    return flow_refuse(c, function, "its items must be a list, not %s", text_describe(&c->arena, items));
}

pawl_val pawl_fork(pawl_ctx *c, const char *name, pawl_fn fn, pawl_val items, const pawl_fork_opts *opts)
{
    val bad = check_items(c, __func__, fn, items, opts);
    return bad ? bad
               : branch_fork(c, name, fn, items, opts ? opts->parallel : 0, opts && opts->keep_failures);
}

pawl_val pawl_race(pawl_ctx *c, const char *name, pawl_fn fn, pawl_val items, const pawl_fork_opts *opts)
{
    val bad = check_items(c, __func__, fn, items, opts);
    if (!bad && val_len(items) == 0)
        bad = flow_refuse(c, __func__, "a race needs at least one item");
    return bad ? bad : branch_race(c, name, fn, items, opts ? opts->parallel : 0);
}

pawl_val pawl_checkpoint(pawl_ctx *c, const char *name, pawl_fn fn, pawl_val input,
                         const pawl_checkpoint_opts *opts)
{
    const pawl_checkpoint_opts o = opts ? *opts : (pawl_checkpoint_opts){0};
    val bad = check_fn(c, __func__, fn, RESERVED_FLAW(opts));
    return bad ? bad
               : repeat_checkpoint(c, name, fn, input, o.max_restores > 0 ? o.max_restores : USUAL_RESTORES,
                                   o.repeat_once);
}

pawl_val pawl_restore_checkpoint(pawl_ctx *c, const char *name, pawl_val input)
{
    val bad = check_name(c, __func__, name);
    return bad ? bad : repeat_restore(c, name, input);
}

pawl_val pawl_sleep(pawl_ctx *c, int64_t duration_ms)
{
    val bad = flow_misuse(c, __func__);
    return bad ? bad : simple_sleep(c, duration_ms > 0 ? duration_ms : 0);
}

pawl_val pawl_receive_signal(pawl_ctx *c, const char *name, const pawl_receive_opts *opts)
{
    val bad = FLOW_ENTER(c, opts);
    if (!bad && opts && opts->timeout_ms < 0)
        bad = flow_refuse(c, __func__, "its timeout is negative");
    return bad ? bad : simple_receive(c, name, opts ? opts->timeout_ms : 0);
}

pawl_val pawl_send_signal(pawl_ctx *c, const char *run_id, const char *name, pawl_val value)
{
    val bad = flow_misuse(c, __func__);
    if (!bad && !call_name_is_valid(run_id))
        bad = flow_refuse(c, __func__, "the run's id is missing or too long");
    if (!bad && val_failed(value))
        bad = flow_refuse(c, __func__, "a signal cannot carry a failure");
    return bad ? bad : simple_send(c, run_id, name, value);
}

pawl_val pawl_child(pawl_ctx *c, const char *workflow, pawl_val input, const pawl_child_opts *opts)
{
    const pawl_child_opts o = opts ? *opts : (pawl_child_opts){0};
    val bad = FLOW_ENTER(c, opts);
    if (bad)
        return bad;
    bad = settings_check(&c->arena, o.settings);
    if (bad)
        return flow_refuse(c, __func__, "%s", val_failure_message(bad));
    if (o.name && !call_name_is_valid(o.name))
        return flow_refuse(c, __func__, "its name is empty, too long or not UTF-8");
    return child_call(c, workflow, input, o.name, o.settings);
}
