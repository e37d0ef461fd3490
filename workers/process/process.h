/* Starts a program as the leader of a session and process group of its own, which cannot outlive this
 * process: if we die, however we die, the kernel kills the group. It uses no signal handler and no loop. */
#pragma once

#include "journal/base/problem.h"

#include <sys/types.h>

typedef struct {
    char *const *argv;        /* argv[0] is looked up in the PATH of `environment`, unless it has a slash */
    char *const *environment; /* the whole of it */
    const char *directory;    /* NULL for ours */
    int stdio[3];             /* borrowed, and in ascending order. The program inherits nothing else. */
    int channel;              /* 0, or a higher descriptor than those, which becomes its 3 */
} process_plan;

typedef struct {
    pid_t pid;
    int exit_fd; /* readable once the program has ended; -1 where there is no pidfd, so that one must poll */
    int lifeline[2];
} process;

typedef enum {
    PROCESS_RUNNING,
    PROCESS_EXITED,
    PROCESS_KILLED,
    PROCESS_LOST /* it ended, and something else in this process took its status */
} process_state;

/* Returns 0, or an errno value with `why` set. */
int process_start(process *p, const process_plan *plan, problem *why);
bool process_error_may_pass(int error); /* true if the same start may succeed later */
/* Sets *number to the exit status or the signal. The id stays reserved until process_close. */
process_state process_look(const process *p, int *number);
void process_signal(const process *p, int number); /* to the whole group */
/* Only after the program has ended. What is left of its group is killed, unless `spare_group`. */
void process_close(process *p, bool spare_group);
