/* Workflows that misbehave, for test_unruly.py. While the file "mended" exists they behave. */
#include "ledger.h"

#include <pawl/pawl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static bool mended(void)
{
    return access("mended", F_OK) == 0;
}

static int64_t descend(int64_t depth)
{
    volatile char room[1024];
    room[0] = (char)depth;
    return depth == 0 ? 0 : descend(depth - 1) + room[0];
}

static pawl_val act(pawl_io *io, pawl_val input)
{
    const char *what = pawl_as_str(input);
    note_in_ledger(io, input);
    pawl_bill(io, 7, 0);
    if (strcmp(what, "segfault") == 0 && !mended())
        (void)raise(SIGSEGV);
    if (strcmp(what, "exit") == 0 && !mended())
        _exit(0);
    if (strcmp(what, "overflow") == 0)
        return pawl_int(descend(1 << 20));
    while (strcmp(what, "hang") == 0)
        pause();
    while (strcmp(what, "patient") == 0 && !pawl_stopping(io))
        usleep(1000);
    if (strcmp(what, "large") == 0)
        return pawl_bytes(pawl_alloc(20 << 20), 20 << 20);
    return strcmp(what, "decline") == 0 ? pawl_give_up(io, pawl_fail("declined", "no")) : input;
}

static pawl_val take_back(pawl_io *io, pawl_val input)
{
    (void)input;
    return act(io, pawl_str("undone"));
}

static const pawl_step_def undo = {.name = "take_back", .fn = take_back};
static const pawl_step_def plain = {.name = "act", .fn = act};
static const pawl_step_def undoable = {.name = "prepare", .fn = act, .undo = &undo};
static const pawl_step_def apart = {
    .name = "apart", .fn = act, .isolate = true, .timeout_ms = 2000, .retry = {2, 1}};
static const pawl_step_def apart_once = {.name = "apart_once", .fn = act, .isolate = true, .once = true};

static pawl_val steps(pawl_ctx *c, pawl_val names)
{
    for (size_t i = 0; i < pawl_len(names); i++)
        pawl_step(c, strcmp(pawl_as_str(pawl_at(names, i)), "prepare") == 0 ? &undoable : &plain,
                  pawl_at(names, i));
    return pawl_str("done");
}

static pawl_val isolated(pawl_ctx *c, pawl_val what)
{
    pawl_val result = pawl_step(c, &apart, what);
    return pawl_kind_of(result) == PAWL_BYTES ? pawl_int((int64_t)pawl_len(result)) : result;
}

static pawl_val isolated_once(pawl_ctx *c, pawl_val what)
{
    return pawl_step(c, &apart_once, what);
}

static pawl_val recurse(pawl_ctx *c, pawl_val depth)
{
    (void)c;
    return pawl_int(descend(pawl_as_int(depth)));
}

static pawl_val deep(pawl_ctx *c, pawl_val input)
{
    (void)input;
    return pawl_scope(c, "recurse", recurse, pawl_int(100000), NULL);
}

static pawl_val spin(pawl_ctx *c, pawl_val input)
{
    (void)c;
    while (!mended())
        usleep(1000);
    return input;
}

void pawl_setup(pawl_app *app)
{
    pawl_add_step(app, &undo);
    pawl_add_workflow(app, "steps", steps);
    pawl_add_workflow(app, "isolated", isolated);
    pawl_add_workflow(app, "isolated_once", isolated_once);
    pawl_add_workflow(app, "deep", deep);
    pawl_add_workflow(app, "spin", spin);
}

int main(int argc, char **argv)
{
    return pawl_main(argc, argv, pawl_setup);
}
