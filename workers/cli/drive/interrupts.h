/* Ctrl-C, SIGTERM and SIGHUP. The first stops the host, leaving its runs resumable; another ends the process.
 * A thread waits for them, so no handler runs and no step's system call is cut short. */
#pragma once

#include <pawl/pawl.h>

typedef struct interrupts interrupts;

/* Call it before other threads start: they inherit its signal mask. NULL, with errno set, on failure. */
interrupts *interrupts_start(void);
/* The host to stop; NULL before it is closed. */
void interrupts_aim(interrupts *watch, pawl_host *host);
/* From now on Ctrl-C stops nothing, but cancels the run that it is aimed at. Only a second one for the same
 * run stops the host. */
void interrupts_divert(interrupts *watch);
/* `run` may be NULL, and is borrowed. A Ctrl-C that has not been taken counts for it. */
void interrupts_aim_at_run(interrupts *watch, const char *run);
/* True if a diverted Ctrl-C has come, which it then forgets. */
bool interrupts_take(interrupts *watch);
/* The exit code for the signal that came, as a shell would report it; 0 if none has. */
int interrupts_code(interrupts *watch);
/* Becomes readable, and stays so, once a signal has come; for a diverted one, until it is taken. */
int interrupts_fd(const interrupts *watch);
void interrupts_end(interrupts *watch);
