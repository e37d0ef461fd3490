/* The workflow "release" of app.c, with two steps that have run already in the other order. */
#include "ledger.h"

static const pawl_step_def note = {.name = "note", .fn = note_in_ledger};

static pawl_val release(pawl_ctx *c, pawl_val input)
{
    pawl_step(c, &note, pawl_str("test"));
    pawl_step(c, &note, pawl_str("build"));
    pawl_approve(c, "publish", input, NULL);
    return pawl_step(c, &note, pawl_str("publish"));
}

void pawl_setup(pawl_app *app)
{
    pawl_add_workflow(app, "release", release);
}
