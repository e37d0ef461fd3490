/* Carries out EFFECT_COMMAND on a libuv loop: one run of a program, with no shell. Use it on the loop's
 * thread only.
 *
 * Input: {"command": [string...], "input"?, "directory"?, "env"?, "pass_env"?, "hide"?, "timeout_ms",
 * "max_output_bytes"}, which mean what they do in pawl_exec_opts. The result is the program's standard
 * output, as a string. A failure has the code "command" (its data is {"status"} or {"signal"} if the program
 * ran), "timeout", "limit" (too much output) or "cancelled". docs/tools.md has the rest. */
#pragma once

#include "engine/base/effect.h"

#include <uv.h>

void command_start(uv_loop_t *loop, effect *e);
