/* Where a run stands: what it waits for, and which command frees it. These take the runs, reports and
 * requests of <pawl/host.h>. */
#pragma once

#include "workers/cli/cli.h"

bool standing_has_ended(val run);
/* It has not ended, and is not at work. */
bool standing_is_still(val run);
int standing_code(val run);
/* Whether an entry of `waiting` waits for a person's answer. */
bool standing_is_request(val entry);
/* What a request asks, with its exact payload. */
void standing_put_request(pen *p, val request);
/* An entry of `waiting`, and the commands that answer it. */
void standing_put_wait(const cli *c, pen *p, val entry);
/* Why the run has no output, or none yet, and what to do. Nothing for a completed run. */
void standing_explain(const cli *c, pen *p, val report);
/* The same in a few words, continuing the current line. */
void standing_put_brief(const cli *c, pen *p, val run);
/* A line with `lead` and the command that drives the run. */
void standing_put_resume(const cli *c, pen *p, const char *lead, val run);
/* "  lead COMMAND" on a line of its own, as cli_suggest makes it. */
void standing_put_command(const cli *c, pen *p, const char *lead, const char *verb, const char *id,
                          const char *rest);
