/* Ctrl-C, SIGTERM and SIGHUP. The first stops the host, leaving its runs resumable; another ends the process.
 * A thread waits for them, so no handler runs and no step's system call is cut short. */
#pragma once

#include <pawl/pawl.h>

typedef struct interrupts interrupts;

/* Call it before other threads start: they inherit its signal mask. NULL, with errno set, on failure. */
interrupts *interrupts_start(void);
/* The host to stop; NULL before it is closed. */
void interrupts_aim(interrupts *watch, pawl_host *host);
/* The exit code for the signal that came, as a shell would report it; 0 if none has. */
int interrupts_code(interrupts *watch);
/* Becomes readable, and stays so, once a signal has come. */
int interrupts_fd(const interrupts *watch);
void interrupts_end(interrupts *watch);
