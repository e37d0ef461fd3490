/* Steps, as the engine and the hosts need them. */
#pragma once

#include "engine/calls/attempt.h"

#include <pawl/step.h>

struct pawl_io {
    effect *effect;
    struct pawl_app *app;
    int64_t elapsed_ms; /* of virtual time, under the test kit */
};

action step_action(const pawl_step_def *step);
/* NULL if the definition can be used; else what is wrong with it. */
const char *step_flaw(const pawl_step_def *step);
/* Runs the body or probe of `io->effect` on this thread, and sets its outcome. */
void step_perform(pawl_io *io);
const char *step_command_flaw(const pawl_exec_opts *opts); /* NULL if pawl_exec would take them */
