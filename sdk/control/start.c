#include "sdk/control/start.h"

#include "engine/calls/child.h"
#include "engine/value/json.h"
#include "sdk/flow/flow.h"
#include "sdk/flow/settings.h"
#include "sdk/value/reserved.h"

#include <pawl/agent.h>
#include <string.h>

val start_template(pawl_host *h, arena *a, const char *workflow, const char *name, val settings,
                   run_template *t)
{
    if (!workflow || !app_workflow(&h->app, workflow))
        return app_lacks(&h->app, a, workflow ? workflow : "");
    if (name && !call_name_is_valid(name))
        return val_fail(a, "invalid", "the run's name is empty, too long or not UTF-8");
    val failure = settings_check(a, settings);
    if (failure)
        return failure;
    *t = (run_template){workflow, name, settings_merge(a, h->app.settings, settings)};
    const char *agent = val_str_or(val_get(val_get(t->settings, "agent"), "name"), NULL);
    if (!name && agent && strcmp(workflow, PAWL_AGENT) == 0 && call_name_is_valid(agent))
        t->name = agent;
    return val_failed(t->settings) ? t->settings : NULL;
}

val start_prepare(pawl_host *h, arena *a, const run_template *t, const char *id, val input, starting *s)
{
    val chosen = host_run_id(h, a, id);
    if (val_failed(chosen))
        return chosen;
    if (val_failed(input))
        return val_fail(a, "invalid", "the run's input: %s", val_failure_message(input));
    s->command = message_start(a, host_now(h), val_str_or(chosen, ""), t->workflow, input, t->settings, NULL);
    s->command.name = t->name;
    s->has_input = input != NULL;
    s->op = (store_op){OP_SUBMIT, .submit = {&s->command, 1}, a};
    return a->failed ? val_out_of_memory() : NULL;
}

static val input_of(arena *a, const store_record *start)
{
    val input = record_field(a, start->body, START_INPUT);
    return input ? input : val_null();
}

static val compare_with_existing(pawl_host *h, arena *a, const starting *s)
{
    const store_command *wanted = &s->command;
    run_info info;
    val failure = host_find_run(h, a, wanted->run, &info);
    if (failure)
        return failure;
    if (strcmp(info.workflow, wanted->workflow) != 0 ||
        strcmp(info.name, wanted->name ? wanted->name : wanted->workflow) != 0)
        return val_fail(a, "invalid", "the id %s belongs to a run of \"%s\"; choose another", info.id,
                        info.name);
    if (!s->has_input)
        return NULL;
    store_reader reader = {a};
    store_record *first = NULL;
    size_t count = 0;
    if (store_read(h->store, &reader, info.id, 1, 1, &first, &count) != STORE_OK || count == 0)
        return host_store_failure(a, reader.problem.message);
    val theirs = input_of(a, first);
    if (val_equal(theirs, input_of(a, wanted->records)))
        return NULL;
    return val_fail(a, "invalid", "run %s was started with another input, %s; choose another id", info.id,
                    json_excerpt(a, theirs));
}

val start_conclude(pawl_host *h, arena *a, const starting *s)
{
    if (s->op.result == STORE_EXISTS)
        return compare_with_existing(h, a, s);
    return s->op.result == STORE_OK ? NULL : host_store_failure(a, s->op.why);
}

pawl_val pawl_start(pawl_host *h, const char *workflow, pawl_val input, const pawl_start_opts *opts)
{
    const pawl_start_opts o = opts ? *opts : (pawl_start_opts){0};
    arena *a = NULL;
    val failure = host_enter(h, __func__, &a);
    if (failure || (failure = RESERVED_FAILURE(a, opts)))
        return failure;
    arena work = {0};
    run_template t = {0};
    starting s = {0};
    if (!(failure = start_template(h, &work, workflow, o.name, o.settings, &t)) &&
        !(failure = start_prepare(h, &work, &t, o.id, input, &s))) {
        host_write(h, &(store_op *){&s.op}, 1);
        failure = start_conclude(h, &work, &s);
    }
    val result = failure ? val_copy(a, val_unless_starved(&work, failure)) : val_str(a, s.command.run);
    arena_free(&work);
    return result;
}
