/* The lifeline is a pipe that nobody writes to, with both ends in this process. Each end is set up for
 * signal-driven I/O, with SIGKILL as its signal and the program's group as its owner. When we die the kernel
 * closes one end, the other sees a hang-up, and the group is killed. Unlike PR_SET_PDEATHSIG this works with
 * posix_spawn, reaches grandchildren and does not depend on the thread that spawned. */
#include "workers/process/process.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static const char *search_path(char *const *environment)
{
    for (; *environment; environment++)
        if (strncmp(*environment, "PATH=", 5) == 0)
            return *environment + 5;
    return "";
}

static int check_program(int directory, const char *path)
{
    struct stat about;
    if (fstatat(directory, path, &about, 0) != 0)
        return errno;
    if (S_ISDIR(about.st_mode))
        return EISDIR;
    return faccessat(directory, path, X_OK, 0) == 0 ? 0 : errno;
}

/* posix_spawnp would search our own PATH, and from our own directory. */
static int find_program(const process_plan *plan, int directory, char path[PATH_MAX], problem *why)
{
    const char *name = plan->argv[0];
    if (strchr(name, '/')) {
        int error =
            snprintf(path, PATH_MAX, "%s", name) < PATH_MAX ? check_program(directory, path) : ENAMETOOLONG;
        if (error == ENOENT && name[0] != '/' && plan->directory)
            problem_set(why, "there is no such file in %s; check the path", plan->directory);
        else if (error == ENOENT)
            problem_set(why, "there is no such file; check the path");
        else if (error == EACCES)
            problem_set(why, "it is not executable; try chmod +x");
        else if (error)
            problem_set(why, "%s", strerror(error));
        return error;
    }
    for (const char *rest = search_path(plan->environment); *rest; rest += strspn(rest, ":")) {
        size_t len = strcspn(rest, ":");
        if (len > 0 && len < PATH_MAX &&
            snprintf(path, PATH_MAX, "%.*s/%s", (int)len, rest, name) < PATH_MAX &&
            check_program(directory, path) == 0)
            return 0;
        rest += len;
    }
    if (strchr(name, ' '))
        problem_set(why, "no such program in PATH; there is no shell, so list each argument separately");
    else if (check_program(directory, name) == 0)
        problem_set(why, "no such program in PATH; write ./%s for the one in its directory", name);
    else
        problem_set(why, "no such program in PATH; install it or give its path");
    return ENOENT;
}

static int spawn(pid_t *pid, const char *path, int directory, const process_plan *plan)
{
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    sigset_t all, none;
    /* sigfillset leaves out libc's own two signals, which posix_spawn would then leave ignored. */
    memset(&all, 0xff, sizeof all);
    sigemptyset(&none);
    /* In glibc these cannot fail; adding an action can. */
    posix_spawn_file_actions_init(&actions);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigdefault(&attributes, &all);
    posix_spawnattr_setsigmask(&attributes, &none);
    /* With no terminal, a program that prompts for a password fails instead of hanging. */
    posix_spawnattr_setflags(&attributes,
                             POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETSIGMASK);

    int error = plan->directory ? posix_spawn_file_actions_addfchdir_np(&actions, directory) : 0;
    for (int i = 0; i < 3 && !error; i++)
        error = posix_spawn_file_actions_adddup2(&actions, plan->stdio[i], i);
    if (!error && plan->channel)
        error = posix_spawn_file_actions_adddup2(&actions, plan->channel, 3);
    if (!error)
        error = posix_spawn_file_actions_addclosefrom_np(&actions, plan->channel ? 4 : 3);
    if (!error)
        error = posix_spawn(pid, path, &actions, &attributes, plan->argv, plan->environment);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return error;
}

static void close_lifeline(process *p)
{
    close(p->lifeline[0]);
    close(p->lifeline[1]);
}

/* All that can fail is done before the program starts. */
static int open_lifeline(process *p)
{
    if (pipe2(p->lifeline, O_CLOEXEC) != 0)
        return errno;
    for (int i = 0; i < 2; i++) {
        if (fcntl(p->lifeline[i], F_SETSIG, SIGKILL) != 0 || fcntl(p->lifeline[i], F_SETFL, O_ASYNC) != 0) {
            int error = errno;
            close_lifeline(p);
            return error;
        }
    }
    return 0;
}

static void tie_lifeline(const process *p, pid_t group)
{
    for (int i = 0; i < 2; i++)
        (void)fcntl(p->lifeline[i], F_SETOWN, -group);
}

static int start_in(process *p, const process_plan *plan, int directory, problem *why)
{
    char path[PATH_MAX];
    int error = find_program(plan, directory, path, why);
    if (error)
        return error;
    error = open_lifeline(p);
    if (!error) {
        error = spawn(&p->pid, path, directory, plan);
        if (error)
            close_lifeline(p);
    }
    if (error == ENOENT) {
        problem_set(why, "the interpreter that it names is missing; check its #! line and its line ends");
    } else if (error == ENOEXEC) {
        problem_set(why, "it is not a program; a script needs a first line such as #!/bin/sh");
    } else if (error) {
        problem_set(why, "%s", strerror(error));
    } else {
        tie_lifeline(p, p->pid);
        p->exit_fd = (int)syscall(SYS_pidfd_open, p->pid, 0);
    }
    return error;
}

int process_start(process *p, const process_plan *plan, problem *why)
{
    if (!plan->directory)
        return start_in(p, plan, AT_FDCWD, why);
    int directory = open(plan->directory, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (directory < 0) {
        int error = errno;
        problem_set(why, "cannot enter the directory %s: %s", plan->directory, strerror(error));
        return error;
    }
    int error = start_in(p, plan, directory, why);
    close(directory);
    return error;
}

bool process_error_may_pass(int error)
{
    return error == EAGAIN || error == ENOMEM || error == EMFILE || error == ENFILE || error == ETXTBSY;
}

process_state process_look(const process *p, int *number)
{
    siginfo_t about = {0};
    if (waitid(P_PID, (id_t)p->pid, &about, WEXITED | WNOHANG | WNOWAIT) != 0)
        return PROCESS_LOST;
    *number = about.si_status;
    if (about.si_pid == 0)
        return PROCESS_RUNNING;
    return about.si_code == CLD_EXITED ? PROCESS_EXITED : PROCESS_KILLED;
}

void process_signal(const process *p, int number)
{
    (void)kill(-p->pid, number);
}

void process_close(process *p, bool spare_group)
{
    if (spare_group)
        tie_lifeline(p, 0);
    else
        process_signal(p, SIGKILL);
    close_lifeline(p);
    if (p->exit_fd >= 0)
        close(p->exit_fd);
    (void)waitpid(p->pid, NULL, WNOHANG);
}
