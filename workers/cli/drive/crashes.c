#include "workers/cli/drive/crashes.h"

#include "engine/scope/scope.h"
#include "sdk/flow/step.h"
#include "workers/base/clock.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/single_threaded.h>
#include <sys/wait.h>
#include <unistd.h>

enum { SIGNAL_EXIT_BASE = 128, FIRST_PAUSE_MS = 50, LONGEST_PAUSE_MS = 5000, STEADY_MS = 10000 };

static void on_fault(int number, siginfo_t *info, void *context)
{
    (void)context;
    const frame *f = frame_current();
    while (f && !f->scope && !f->io)
        f = f->outer;
    if (f) {
        const scope *c = f->scope;
        bool overflowed = c && number == SIGSEGV && fiber_guards(c->fiber, info->si_addr);
        const char *parts[] = {"pawl: ",
                               c ? CALL_TRAITS[c->node->kind].name : "step",
                               " \"",
                               c ? c->name : f->io->effect->name,
                               "\" of run ",
                               c ? c->run->id : f->io->effect->run,
                               overflowed ? " overflowed its stack; large arrays belong in pawl_alloc"
                                          : " crashed with SIG",
                               overflowed ? "" : sigabbrev_np(number),
                               "\n"};
        for (size_t i = 0; i < COUNT_OF(parts) && write(STDERR_FILENO, parts[i], strlen(parts[i])) >= 0;)
            i++;
    }
    (void)raise(number); /* its disposition is the default again */
}

void crashes_explain(void)
{
    static const int faults[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT};
    const struct sigaction ours = {.sa_sigaction = on_fault,
                                   .sa_flags = (int)(SA_SIGINFO | SA_ONSTACK | SA_RESETHAND)};
    for (size_t i = 0; i < COUNT_OF(faults); i++) {
        struct sigaction present;
        if (sigaction(faults[i], NULL, &present) == 0 && present.sa_handler == SIG_DFL)
            sigaction(faults[i], &ours, NULL);
    }
}

/* Returns its wait status. A terminal's signals reach it by themselves, and others are passed on. */
static int attend(pid_t child, const sigset_t *watched, int *stopped_by)
{
    int status = 0;
    while (waitpid(child, &status, WNOHANG) == 0) {
        siginfo_t info;
        int number = sigwaitinfo(watched, &info);
        if (number <= 0 || number == SIGCHLD)
            continue;
        *stopped_by = number;
        if (info.si_code != SI_KERNEL || number == SIGHUP)
            kill(child, number);
    }
    return status;
}

static void watch_signals(sigset_t *watched, sigset_t *former)
{
    struct sigaction hangup;
    sigemptyset(watched);
    sigaddset(watched, SIGINT);
    sigaddset(watched, SIGTERM);
    sigaddset(watched, SIGCHLD);
    if (sigaction(SIGHUP, NULL, &hangup) == 0 && hangup.sa_handler == SIG_DFL)
        sigaddset(watched, SIGHUP);
    (void)signal(SIGCHLD, SIG_DFL);
    sigprocmask(SIG_BLOCK, watched, former);
}

/* The signal that asked to stop meanwhile, or 0. */
static int pause_for(int64_t pause_ms, sigset_t stops)
{
    sigdelset(&stops, SIGCHLD);
    int number = sigtimedwait(&stops, NULL, &(struct timespec){pause_ms / 1000, pause_ms % 1000 * 1000000});
    return number > 0 ? number : 0;
}

static void tell_death(cli *c, int status)
{
    const char *name = WIFSIGNALED(status) ? sigabbrev_np(WTERMSIG(status)) : NULL;
    if (name)
        pen_line(&c->err, INK_WARN, "The worker was ended by SIG%s, and starts again.", name);
    else
        pen_line(&c->err, INK_WARN, "The worker exited with status %d, and starts again.",
                 WEXITSTATUS(status));
    pen_flush(&c->err);
}

bool crashes_supervise(cli *c, int *code)
{
    bool *retired = __libc_single_threaded ? mmap(NULL, sizeof *retired, PROT_READ | PROT_WRITE,
                                                  MAP_SHARED | MAP_ANONYMOUS, -1, 0)
                                           : MAP_FAILED;
    if (retired == MAP_FAILED)
        return false;
    c->retired = retired;
    sigset_t watched;
    sigset_t former;
    watch_signals(&watched, &former);
    (void)fflush(NULL);
    pid_t supervisor = getpid();
    int stopped_by = 0;
    for (int64_t pause_ms = FIRST_PAUSE_MS; !stopped_by; pause_ms *= 2) {
        int64_t started_ms = clock_now_ms();
        pid_t child = fork();
        if (child <= 0) {
            /* kill -9 of the process that people know of must end the work too. */
            if (child == 0 && (prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || getppid() != supervisor))
                _exit(CODE_FAILED);
            sigprocmask(SIG_SETMASK, &former, NULL);
            return false;
        }
        int status = attend(child, &watched, &stopped_by);
        *code = WIFSIGNALED(status) ? SIGNAL_EXIT_BASE + WTERMSIG(status) : WEXITSTATUS(status);
        if (*retired || stopped_by)
            return true;
        tell_death(c, status);
        pause_ms = clock_now_ms() - started_ms > STEADY_MS ? FIRST_PAUSE_MS
                   : pause_ms < LONGEST_PAUSE_MS           ? pause_ms
                                                           : LONGEST_PAUSE_MS;
        stopped_by = pause_for(pause_ms, watched);
    }
    *code = SIGNAL_EXIT_BASE + stopped_by;
    return true;
}

void crashes_retire(cli *c)
{
    if (c->retired)
        *c->retired = true;
}
