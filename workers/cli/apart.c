#include "workers/cli/apart.h"

#include "journal/base/map.h"
#include "journal/store.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

/* Processor time, so that a slow disk or a busy machine is not taken for a loop. */
enum { STUCK_AFTER_CPU_S = 120, LOOK_EVERY_MS = 1000 };

typedef struct {
    store_place place;
    problem why;
} finding;

/* In memory that the child shares. */
typedef struct {
    const char *from, *to;
    int findings; /* the child's end of a pipe */
    store_check check;
    uint64_t bytes_before, bytes_after;
    bool opened, damaged, returned, done;
    problem problem;
} errand;

static errand *errand_new(const char *from, const char *to, problem *p)
{
    errand *e = mmap(NULL, sizeof *e, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (e == MAP_FAILED) {
        problem_set(p, "out of memory");
        return NULL;
    }
    *e = (errand){from, to};
    return e;
}

static _Noreturn void be_child(errand *e, bool (*work)(errand *e))
{
    static const int FAULTS[] = {SIGSEGV, SIGBUS, SIGABRT, SIGFPE, SIGILL};
    (void)prctl(PR_SET_PDEATHSIG, SIGKILL);
    (void)setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    for (size_t i = 0; i < COUNT_OF(FAULTS); i++)
        (void)signal(FAULTS[i], SIG_DFL);
    (void)dup2(open("/dev/null", O_WRONLY | O_CLOEXEC), STDERR_FILENO); /* LMDB prints its assertions */
    e->done = work(e);
    e->returned = true;
    _exit(0);
}

static time_t cpu_seconds(pid_t child)
{
    clockid_t clock = 0;
    struct timespec used = {0};
    if (clock_getcpuclockid(child, &clock) == 0)
        (void)clock_gettime(clock, &used);
    return used.tv_sec;
}

static void listen_to(pid_t child, int pipe_end, const errand *e, buf *findings)
{
    uint64_t work = 0;
    time_t last_progress = 0;
    for (;;) {
        char bytes[4096];
        if (poll(&(struct pollfd){pipe_end, POLLIN}, 1, LOOK_EVERY_MS) > 0) {
            ssize_t len = TEMP_FAILURE_RETRY(read(pipe_end, bytes, sizeof bytes));
            if (len <= 0)
                return;
            buf_add(findings, bytes, (size_t)len);
        } else if (e->check.work != work || work == 0) {
            work = e->check.work;
            last_progress = cpu_seconds(child);
        } else if (cpu_seconds(child) - last_progress > STUCK_AFTER_CPU_S) {
            (void)kill(child, SIGXCPU);
        }
    }
}

/* False if there could be no child, or something other than damage ended it. */
static bool run_errand(errand *e, bool (*work)(errand *e), buf *findings, problem *p)
{
    int ends[2], status = 0;
    if (pipe2(ends, O_CLOEXEC) != 0)
        return problem_set(p, "cannot start a process: %m");
    (void)signal(SIGCHLD, SIG_DFL);
    e->findings = ends[1];
    e->opened = false;
    pid_t child = fork();
    if (child == 0)
        be_child(e, work);
    bool started = child > 0 || problem_set(p, "cannot start a process: %m");
    close(ends[1]);
    if (started) {
        listen_to(child, ends[0], e, findings);
        (void)TEMP_FAILURE_RETRY(waitpid(child, &status, 0));
    }
    close(ends[0]);
    if (WIFSIGNALED(status) &&
        (WTERMSIG(status) == SIGKILL || WTERMSIG(status) == SIGTERM || WTERMSIG(status) == SIGXFSZ))
        return problem_set(p,
                           "the process that read %s was ended (%s); check memory and limits, and try again",
                           e->from, strsignal(WTERMSIG(status)));
    return started;
}

static bool run_once(errand *e, bool (*work)(errand *e), problem *p)
{
    if (!run_errand(e, work, &(buf){0}, p))
        return false;
    if (!e->returned)
        return problem_set(p, "store %s is too damaged to copy; restore it from a backup", e->from);
    *p = e->problem;
    return e->done;
}

static bool copy(errand *e)
{
    store *s = store_open(e->from, &(store_options){.only_reads = true, .damaged = &e->damaged}, &e->problem);
    e->opened = s != NULL;
    bool done = s && store_backup(s, e->to, &e->problem);
    store_close(s);
    return done;
}

bool apart_copy(const char *from, const char *to, bool *no_store, problem *p)
{
    errand *e = errand_new(from, to, p);
    bool done = e && run_once(e, copy, p);
    *no_store = e && e->returned && !e->opened && !e->damaged;
    if (e)
        munmap(e, sizeof *e);
    return done;
}

static bool compact(errand *e)
{
    return store_compact(e->from, &e->bytes_before, &e->bytes_after, &e->problem);
}

bool apart_compact(const char *location, uint64_t *bytes_before, uint64_t *bytes_after, problem *p)
{
    errand *e = errand_new(location, NULL, p);
    if (!e)
        return false;
    bool done = run_once(e, compact, p);
    *bytes_before = e->bytes_before;
    *bytes_after = e->bytes_after;
    munmap(e, sizeof *e);
    return done;
}

/* It is shorter than PIPE_BUF, so it arrives whole or not at all. */
static void tell(const store_place *place, const char *why, void *data)
{
    finding found = {*place};
    problem_set(&found.why, "%s", why);
    if (TEMP_FAILURE_RETRY(write(((errand *)data)->findings, &found, sizeof found)) < 0)
        (void)raise(SIGTERM);
}

static bool verify(errand *e)
{
    store *s = store_open(e->from, &(store_options){.only_reads = true, .damaged = &e->damaged}, &e->problem);
    e->opened = s != NULL;
    bool done = s && store_verify(s, &e->check, &e->problem) == STORE_OK;
    store_close(s);
    return done;
}

static void add_finding(buf *findings, const store_place *place, const char *why)
{
    finding found = {*place};
    problem_set(&found.why, "%s", why);
    buf_add(findings, &found, sizeof found);
}

static bool gather(errand *e, buf *findings, problem *p)
{
    static const store_place FILES = {"store", "its files"};
    static const char CRASHED[] = "the pages that hold it are too damaged to read";
    e->check = (store_check){tell, e};
    do {
        if (!run_errand(e, verify, findings, p))
            return false;
        if (!e->returned)
            add_finding(findings, e->opened ? &e->check.at : &FILES, CRASHED);
    } while (!e->returned && e->opened);
    if (e->damaged)
        add_finding(findings, &FILES, e->problem.message);
    *p = e->problem;
    return e->done || e->damaged || !e->returned;
}

static val list_once_each(arena *a, const buf *findings)
{
    map named = {0};
    val list = val_list(a, NULL, 0);
    for (size_t i = 0; i < BUF_COUNT(findings, finding); i++) {
        finding *found = &BUF_ITEMS(findings, finding)[i];
        slice place = {(const char *)&found->place, sizeof found->place};
        if (map_get(&named, place))
            continue;
        map_put(&named, place, found); /* without memory, it may be named again */
        list = val_append(a, list,
                          val_object(a, "kind", val_str(a, found->place.kind), "name",
                                     val_text(a, slice_of(found->place.name)), "message",
                                     val_text(a, slice_of(found->why.message)), NULL));
    }
    map_free(&named);
    return findings->failed ? val_out_of_memory() : list;
}

val apart_verify(arena *a, const char *location)
{
    problem p;
    buf findings = {0};
    errand *e = errand_new(location, NULL, &p);
    val result = e && gather(e, &findings, &p) ? val_object(a, "runs", val_int(a, (int64_t)e->check.runs),
                                                            "records", val_int(a, (int64_t)e->check.records),
                                                            "rows", val_int(a, (int64_t)e->check.rows),
                                                            "damage", list_once_each(a, &findings), NULL)
                                               : val_fail(a, "store", "%s", p.message);
    buf_free(&findings);
    if (e)
        munmap(e, sizeof *e);
    return result;
}
