#include "workers/host/isolate.h"

#include "engine/value/pack.h"
#include "journal/base/descriptor.h"
#include "journal/base/limits.h"
#include "workers/base/clock.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum { RESULT, VERDICT, RETRY_AFTER, COST, TOKENS, FIELDS };
enum { OUTCOME_FD = 3, LIFE_FD = 4, LOOK_MS = 20 };

static effect *child_effect; /* set only in the child */

static void on_terminate(int number)
{
    (void)number;
    atomic_store(&child_effect->stopping, true);
}

static void prepare_child(effect *e, pid_t parent, int outcome_fd, int life_fd)
{
    static const int faults[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT};
    setpgid(0, 0);
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || getppid() != parent)
        _exit(1);
    /* With the store's descriptors, it would keep a dead owner's runs locked. */
    outcome_fd = fcntl(outcome_fd, F_DUPFD, LIFE_FD + 1);
    life_fd = fcntl(life_fd, F_DUPFD, LIFE_FD + 1);
    if (dup3(outcome_fd, OUTCOME_FD, O_CLOEXEC) < 0 || dup3(life_fd, LIFE_FD, O_CLOEXEC) < 0)
        _exit(1);
    closefrom(LIFE_FD + 1);
    for (size_t i = 0; i < COUNT_OF(faults); i++)
        (void)signal(faults[i], SIG_DFL);
    child_effect = e;
    sigaction(SIGTERM, &(struct sigaction){.sa_handler = on_terminate, .sa_flags = SA_RESTART}, NULL);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
}

static _Noreturn void be_the_child(pawl_io *io)
{
    effect *e = io->effect;
    arena *a = &e->arena;
    step_perform(io);
    (void)fflush(stdout); /* and no other: their descriptors are closed, or by now belong to other files */
    const val fields[FIELDS] = {e->result, val_int(a, e->verdict), val_int(a, e->retry_after_ms),
                                val_int(a, atomic_load(&e->billed_cost)),
                                val_int(a, atomic_load(&e->billed_tokens))};
    buf packed = {0};
    _exit(!val_pack_fields(&packed, fields, FIELDS) || descriptor_write(OUTCOME_FD, buf_slice(&packed)) != 0);
}

static bool has_ended(pid_t child)
{
    siginfo_t info = {0};
    return waitid(P_PID, (id_t)child, &info, WEXITED | WNOHANG | WNOWAIT) != 0 || info.si_pid != 0;
}

/* Returns its wait status. One whose outcome matters is told of a cancel, and only its timeout kills it. */
static int await_child(effect *e, pid_t child, int life_fd, bool *timed_out)
{
    const pawl_step_def *step = e->code;
    int64_t deadline_ms = step->timeout_ms > 0 ? add_saturating(clock_now_ms(), step->timeout_ms) : INT64_MAX;
    int64_t kill_ms = deadline_ms;
    bool told = false;
    for (struct pollfd life = {life_fd, POLLIN}; !has_ended(child) && clock_now_ms() < kill_ms;) {
        if (poll(&life, 1, life.fd < 0 ? 1 : LOOK_MS) > 0)
            life.fd = -1;
        if (told || !atomic_load(&e->stopping))
            continue;
        told = true;
        kill(child, SIGTERM);
        if (!step->once && !step->undo && clock_now_ms() + LIMIT_COMMAND_GRACE_MS < kill_ms)
            kill_ms = clock_now_ms() + LIMIT_COMMAND_GRACE_MS;
    }
    *timed_out = !has_ended(child) && kill_ms == deadline_ms;
    if (!has_ended(child)) {
        kill(-child, SIGKILL);
        kill(child, SIGKILL);
    }
    int status = 0;
    while (waitpid(child, &status, 0) < 0 && errno == EINTR)
        continue;
    return status;
}

static bool read_outcome(effect *e, int fd)
{
    struct stat file;
    void *bytes = fstat(fd, &file) == 0 && file.st_size > 0
                      ? mmap(NULL, (size_t)file.st_size, PROT_READ, MAP_PRIVATE, fd, 0)
                      : MAP_FAILED;
    if (bytes == MAP_FAILED)
        return false;
    val fields[FIELDS] = {0};
    bool whole =
        val_unpack_fields(&e->arena, (slice){bytes, (size_t)file.st_size}, fields, FIELDS) && fields[TOKENS];
    munmap(bytes, (size_t)file.st_size);
    if (!whole)
        return false;
    e->result = fields[RESULT];
    e->verdict = (effect_verdict)val_int_or(fields[VERDICT], EFFECT_UNKNOWN);
    e->retry_after_ms = val_int_or(fields[RETRY_AFTER], 0);
    atomic_store(&e->billed_cost, val_int_or(fields[COST], 0));
    atomic_store(&e->billed_tokens, val_int_or(fields[TOKENS], 0));
    return true;
}

static void explain_death(effect *e, int status, bool timed_out)
{
    const pawl_step_def *step = e->code;
    arena *a = &e->arena;
    e->verdict = EFFECT_UNKNOWN;
    if (timed_out)
        e->result = val_fail(a, "timeout", "step \"%s\" took more than %lld ms", e->name,
                             (long long)step->timeout_ms);
    else if (WIFSIGNALED(status))
        e->result = val_fail(a, "crashed", "step \"%s\" was ended by SIG%s", e->name,
                             sigabbrev_np(WTERMSIG(status)) ? sigabbrev_np(WTERMSIG(status)) : "RT");
    else
        e->result = val_fail(a, "crashed", "step \"%s\" exited with status %d", e->name, WEXITSTATUS(status));
}

void isolate_perform(pawl_io *io)
{
    effect *e = io->effect;
    int life[2] = {-1, -1};
    int outcome_fd = memfd_create("outcome", MFD_CLOEXEC);
    pid_t parent = getpid();
    /* Or the child would write again what is buffered. Only these two: another thread may be reading any
     * other. */
    (void)fflush(stdout);
    (void)fflush(stderr);
    pid_t child = outcome_fd >= 0 && pipe2(life, O_CLOEXEC) == 0 ? fork() : -1;
    if (child == 0) {
        prepare_child(e, parent, outcome_fd, life[1]);
        be_the_child(io);
    }
    if (child < 0) {
        e->result = val_fail(&e->arena, "system", "step \"%s\" cannot get a process: %s", e->name,
                             strerrordesc_np(errno));
        e->verdict = e->kind == EFFECT_PROBE ? EFFECT_UNKNOWN : EFFECT_MAY_RETRY;
    }
    close(life[1]);
    bool timed_out = false;
    int status = child > 0 ? await_child(e, child, life[0], &timed_out) : 0;
    if (child > 0 && !read_outcome(e, outcome_fd))
        explain_death(e, status, timed_out);
    close(life[0]);
    close(outcome_fd);
}
