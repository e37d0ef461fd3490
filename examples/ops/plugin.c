/* A tool that stops the process named in WORKER.pid, once a person has approved. See README.md. */
#define _POSIX_C_SOURCE 200809L /* for kill */
#include <errno.h>
#include <pawl/pawl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { STOP_SIGNAL = SIGTERM };

static pawl_val stop_worker(pawl_io *io, pawl_val arguments)
{
    (void)io;
    const char *worker = pawl_get_str(arguments, "worker");
    char line[10] = "";
    FILE *file = fopen(pawl_as_str(pawl_strf("%s.pid", worker)), "r");
    long pid = file && fgets(line, sizeof line, file) ? strtol(line, NULL, 10) : 0;
    if (file)
        fclose(file);
    if (pid <= 1) /* to kill, these mean init or whole groups of processes */
        return pawl_fail("no_worker", "%s.pid is missing, or holds no process id", worker);
    if (kill((pid_t)pid, STOP_SIGNAL) != 0)
        return pawl_fail("signal", "cannot signal process %ld: %s", pid, strerror(errno));
    return pawl_strf("Sent signal %d to %s.", STOP_SIGNAL, worker);
}

/* `once`, since after a crash the id may belong to another process. */
static const pawl_step_def STOP_WORKER = {.name = "stop_worker", .fn = stop_worker, .once = true};

void pawl_setup(pawl_app *app)
{
    pawl_add_tool(app,
                  &(pawl_tool_def){.description = "Stop a worker that is stuck.",
                                   .parameters =
                                       "{\"type\": \"object\", \"required\": [\"worker\"], \"properties\": {"
                                       "\"worker\": {\"type\": \"string\", \"pattern\": \"^\\\\w+$\"}}}",
                                   .step = &STOP_WORKER,
                                   .ask = true});
}
