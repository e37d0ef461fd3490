/* The program whose runs are in format1/fixture.tar.xz. Its calls are on record there, so they cannot change.
 * The workflow "plan" takes a list of actions, each an object with one member. */
#include "../e2e/ledger.h"

#include <string.h>

enum { HOUR_MS = 3600 * 1000, LAST_ITERATION = 400, ITERATION_THAT_ASKS = 390 };

static pawl_val unnote(pawl_io *io, pawl_val name)
{
    return note_in_ledger(io, pawl_strf("undo-%s", pawl_as_str(name)));
}

static pawl_val echo(pawl_io *io, pawl_val input)
{
    pawl_bill(io, 3, 2);
    return input;
}

static const pawl_step_def undo = {.name = "unnote", .fn = unnote};
static const pawl_step_def plain = {.name = "note", .fn = note_in_ledger};
static const pawl_step_def once = {.name = "note-once", .fn = note_in_ledger, .once = true};
static const pawl_step_def undoable = {.name = "note-undoable", .fn = note_in_ledger, .undo = &undo};
static const pawl_step_def patient = {
    .name = "note-patient", .fn = note_in_ledger, .retry = {2, HOUR_MS, HOUR_MS}};
static const pawl_step_def echoing = {.name = "echo", .fn = echo};

static pawl_val follow_plan(pawl_ctx *c, pawl_val actions);

static pawl_val count(pawl_ctx *c, pawl_val state)
{
    int64_t number = pawl_as_int(state) + 1;
    if (number == 1 || number == LAST_ITERATION)
        pawl_step(c, &plain, pawl_strf("iteration-%d", (int)number));
    if (number == ITERATION_THAT_ASKS)
        pawl_approve(c, "go on", state, NULL);
    pawl_spend(c, 1, 0);
    return number == LAST_ITERATION ? pawl_halt(c, pawl_int(number)) : pawl_int(number);
}

static pawl_val try_twice(pawl_ctx *c, pawl_val input)
{
    pawl_step(c, &undoable, input);
    return pawl_equal(input, pawl_str("second-try"))
               ? input
               : pawl_restore_checkpoint(c, "try", pawl_str("second-try"));
}

static pawl_val leave_to_a_person(pawl_ctx *c, pawl_val request)
{
    (void)c, (void)request;
    return pawl_vote(PAWL_PROPAGATE, NULL);
}

static pawl_val facts(pawl_ctx *c)
{
    pawl_val found = pawl_object("now", pawl_int(pawl_now(c)), NULL);
    found = pawl_with(found, "random", pawl_int(pawl_random(c, 1000000)));
    found = pawl_with(found, "id", pawl_str(pawl_new_id(c)));
    return pawl_with(found, "patched", pawl_bool(pawl_patched(c, "patch")));
}

static pawl_val act_in_scope(pawl_ctx *c, const char *verb, pawl_val argument)
{
    if (strcmp(verb, "child") == 0)
        return pawl_child(c, "plan", argument, NULL);
    if (strcmp(verb, "fork") == 0)
        return pawl_fork(c, "together", follow_plan, argument, NULL);
    if (strcmp(verb, "race") == 0)
        return pawl_race(c, "first", follow_plan, argument, NULL);
    if (strcmp(verb, "budget") == 0)
        return pawl_budget(c, "purse", follow_plan, argument, &(pawl_budget_opts){100, 1000, HOUR_MS});
    if (strcmp(verb, "thread") == 0)
        return pawl_scope(c, "aside", follow_plan, argument, &(pawl_scope_opts){.thread_name = "aside"});
    if (strcmp(verb, "loop") == 0)
        return pawl_loop(c, "count", count, argument);
    if (strcmp(verb, "checkpoint") == 0)
        return pawl_checkpoint(c, "try", try_twice, argument, NULL);
    if (strcmp(verb, "llm") == 0)
        return pawl_llm(c, "think", &(pawl_llm_opts){.input = argument});
    if (strcmp(verb, "ask") == 0)
        return pawl_approve(c, "gate", argument,
                            &(pawl_approve_opts){"Go on?", .schema = "{\"minLength\":1}"});
    if (strcmp(verb, "ask briefly") == 0)
        return pawl_approve(c, "gate", argument, &(pawl_approve_opts){.timeout_ms = HOUR_MS});
    return pawl_fail("plan", "there is no action \"%s\"", verb);
}

static pawl_val act(pawl_ctx *c, const char *verb, pawl_val argument)
{
    static const pawl_step_def *const steps[] = {&plain, &once, &undoable, &patient, &echoing};
    for (size_t i = 0; i < sizeof steps / sizeof *steps; i++)
        if (strcmp(verb, steps[i]->name) == 0)
            return pawl_step(c, steps[i], argument);
    if (strcmp(verb, "bytes") == 0)
        return pawl_step(c, &echoing, pawl_bytes("\0\xFF", 2));
    if (strcmp(verb, "receive") == 0)
        return pawl_receive_signal(c, pawl_as_str(argument), NULL);
    if (strcmp(verb, "send") == 0)
        return pawl_send_signal(c, pawl_as_str(argument), "early", pawl_str("sent by a run"));
    if (strcmp(verb, "sleep") == 0)
        return pawl_sleep(c, pawl_as_int(argument));
    if (strcmp(verb, "spend") == 0)
        return pawl_spend(c, pawl_as_int(argument), 0);
    if (strcmp(verb, "draft") == 0)
        return pawl_draft(c, argument);
    if (strcmp(verb, "facts") == 0)
        return facts(c);
    if (strcmp(verb, "schedule") == 0)
        return pawl_get(pawl_set_schedule(c, "yearly",
                                          &(pawl_schedule_opts){"0 0 1 1 *", .input = argument,
                                                                .catch_up = PAWL_CATCH_UP_ALL,
                                                                .overlap = PAWL_OVERLAP_WAIT}),
                        "next");
    if (strcmp(verb, "unschedule") == 0)
        return pawl_unset_schedule(c, "yearly");
    if (strcmp(verb, "edited") == 0)
        return is_marked("edited", "program") ? pawl_sleep(c, 1) : pawl_step(c, &plain, argument);
    if (strcmp(verb, "approver") != 0)
        return act_in_scope(c, verb, argument);
    pawl_use_approver(c, "careful", leave_to_a_person);
    return pawl_null();
}

static pawl_val follow_plan(pawl_ctx *c, pawl_val actions)
{
    pawl_val results = pawl_list(NULL, 0);
    for (size_t i = 0; i < pawl_len(actions) && !pawl_error(); i++) {
        pawl_val action = pawl_at(actions, i);
        results = pawl_append(results, act(c, pawl_key_at(action, 0), pawl_at(action, 0)));
    }
    return results;
}

static pawl_val look(pawl_ctx *c, pawl_val arguments)
{
    pawl_say_after(c, PAWL_USER, "Thanks for looking.");
    return pawl_step(c, &plain, pawl_get(arguments, "at"));
}

static pawl_val greet(pawl_ctx *c, pawl_val turn)
{
    if (strcmp(pawl_get_str(turn, "message"), "Hello.") != 0)
        return NULL;
    return pawl_reply(pawl_approve(c, "greeting", pawl_str("Hello to you."), NULL), pawl_object(NULL));
}

static pawl_val allow(pawl_ctx *c, pawl_val subject)
{
    (void)c, (void)subject;
    return NULL;
}

void pawl_setup(pawl_app *app)
{
    pawl_add_step(app, &undo);
    pawl_add_workflow(app, "plan", follow_plan);
    pawl_add_tool(app, &(pawl_tool_def){"look", .parameters = "{\"type\":\"object\"}", .workflow = look});
    pawl_add_handler(app, &(pawl_handler_def){"greet", greet});
    pawl_add_check(app, "before_tool", PAWL_PRE_TOOL, allow);
    pawl_add_check(app, "after_tool", PAWL_POST_TOOL, allow);
}

int main(int argc, char **argv)
{
    return pawl_main(argc, argv, pawl_setup);
}
