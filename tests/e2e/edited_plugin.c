/* The workflow "release" of app.c, built again after edits that leave its past alone. */
#include "ledger.h"

static const pawl_step_def note = {.name = "note", .fn = note_in_ledger, .retry = {.attempts = 3}};

static pawl_val release(pawl_ctx *c, pawl_val input)
{
    static const char *const STAGES[] = {"build", "test"};
    for (size_t i = 0; i < sizeof STAGES / sizeof *STAGES; i++)
        pawl_step(c, &note, pawl_str(STAGES[i]));
    pawl_approve(c, "publish", input, NULL);
    pawl_step(c, &note, pawl_str("publish"));
    return pawl_step(c, &note, pawl_str("announce"));
}

void pawl_setup(pawl_app *app)
{
    pawl_add_workflow(app, "release", release);
}
