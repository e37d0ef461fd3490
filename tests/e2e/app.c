/* A user's program. The workflow "plan" takes a list of actions, so that each test can write its own. */
#include "ledger.h"

static pawl_val unnote(pawl_io *io, pawl_val name)
{
    return note_in_ledger(io, pawl_strf("undo-%s", pawl_as_str(name)));
}

static const pawl_step_def undo = {.name = "unnote", .fn = unnote};
static const pawl_step_def plain = {.name = "note", .fn = note_in_ledger};
static const pawl_step_def once = {.name = "note-once", .fn = note_in_ledger, .once = true};
static const pawl_step_def undoable = {.name = "note-undoable", .fn = note_in_ledger, .undo = &undo};

static pawl_val act(pawl_ctx *c, pawl_val action)
{
    pawl_val argument = pawl_at(action, 0);
    if (pawl_has(action, "step"))
        return pawl_step(c, &plain, argument);
    if (pawl_has(action, "once"))
        return pawl_step(c, &once, argument);
    if (pawl_has(action, "undoable"))
        return pawl_step(c, &undoable, argument);
    if (pawl_has(action, "ask"))
        return pawl_approve(c, "gate", argument, NULL);
    if (pawl_has(action, "signal"))
        return pawl_receive_signal(c, pawl_as_str(argument), NULL);
    if (pawl_has(action, "sleep"))
        return pawl_sleep(c, pawl_as_int(argument));
    if (pawl_has(action, "child"))
        return pawl_child(c, "plan", argument, NULL);
    if (pawl_has(action, "fork"))
        return pawl_fork(c, "together", act, argument, NULL);
    return pawl_llm(c, "think", &(pawl_llm_opts){.input = pawl_get(action, "llm")});
}

static pawl_val follow_plan(pawl_ctx *c, pawl_val actions)
{
    pawl_val results = pawl_list(NULL, 0);
    for (size_t i = 0; i < pawl_len(actions) && !pawl_error(); i++)
        results = pawl_append(results, act(c, pawl_at(actions, i)));
    return results;
}

static pawl_val release(pawl_ctx *c, pawl_val input)
{
    pawl_step(c, &plain, pawl_str("build"));
    pawl_step(c, &plain, pawl_str("test"));
    pawl_approve(c, "publish", input, NULL);
    return pawl_step(c, &plain, pawl_str("publish"));
}

void pawl_setup(pawl_app *app)
{
    pawl_add_step(app, &undo);
    pawl_add_workflow(app, "plan", follow_plan);
    pawl_add_workflow(app, "release", release);
}

int main(int argc, char **argv)
{
    return pawl_main(argc, argv, pawl_setup);
}
