/* What the command line does when users' code takes its process down. */
#pragma once

#include "workers/cli/cli.h"

/* From here on, a fatal signal first says which step or scope it came in. A handler that is there already,
 * such as a sanitizer's, is left alone. */
void crashes_explain(void);

/* Runs the command in a child process, and starts that again whenever it ends other than by returning. True
 * in the supervisor, once there is a `code` to exit with. False in the child, and in a program that already
 * has threads, which cannot fork safely and so runs unsupervised. */
bool crashes_supervise(cli *c, int *code);
/* In the child: the command has returned. */
void crashes_retire(cli *c);
