/* A workflow that never yields, under pawl_main. While it spins, the watchdog's seconds take a millisecond.
 */
#include "tests/faults/trial.h"

#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { PATIENCE_S = 60 };

static atomic_bool spinning;

int __wrap_sem_clockwait(sem_t *semaphore, clockid_t clock UNUSED, const struct timespec *until UNUSED)
{
    do {
        usleep(1000);
        if (sem_trywait(semaphore) == 0)
            return 0;
    } while (!spinning);
    return -1;
}

static pawl_val spins(pawl_ctx *c, pawl_val input)
{
    pawl_step(c, &ACT, pawl_str("first"));
    for (spinning = access("mended", F_OK) != 0; spinning;)
        usleep(1000);
    return input;
}

static void setup(pawl_app *app)
{
    pawl_add_workflow(app, "spin", spins);
}

static char said[8192];

/* Returns the wait status of the command, which has its output in `said`. */
static int command(const char *verb, const char *operand, const char *option)
{
    (void)fflush(NULL);
    pid_t child = fork();
    if (child == 0) {
        char *argv[] = {"pawl", (char *)verb, (char *)operand, "--store=store", (char *)option, NULL};
        if (!freopen("said", "w", stderr) || dup2(fileno(stderr), STDOUT_FILENO) < 0)
            _exit(1);
        (void)setvbuf(stderr, NULL, _IONBF, 0);
        setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
        (void)signal(SIGABRT, SIG_DFL);
        alarm(PATIENCE_S);
        int code = pawl_main(option ? 5 : 4, argv, setup);
        (void)fflush(NULL);
        _exit(code);
    }
    int status = 0;
    assert_int_equal(waitpid(child, &status, 0), child);
    FILE *file = fopen("said", "r");
    assert_non_null(file);
    said[fread(said, 1, sizeof said - 1, file)] = '\0';
    assert_int_equal(fclose(file), 0);
    return status;
}

static void expect_said(const char *part)
{
    if (!strstr(said, part))
        fail_msg("expected <%s> in <%s>", part, said);
}

static void expect_abort(int status)
{
    expect_said("r: \"spin\" has run for 5 s without a durable call");
    expect_said("r: \"spin\" has run for 60 s without a durable call");
    assert_true(WIFSIGNALED(status) && WTERMSIG(status) == SIGABRT);
}

static void it_is_aborted_after_a_minute_and_quarantined_after_three_aborts(void **state UNUSED)
{
    trial_begin(&(story){0}, ON_KIT);
    expect_abort(command("run", "spin", "--id=r"));
    expect_abort(command("resume", "r", NULL));
    expect_abort(command("resume", "r", NULL));
    assert_true(WIFEXITED(command("resume", "r", NULL)));
    expect_said("ended 3 times with no progress");
    write_file("mended", "");
    assert_int_equal(command("retry", "r", NULL), 0);
    assert_int_equal(command("show", "r", "--json"), 0);
    expect_said("\"status\":\"completed\"");
    trial_end();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(it_is_aborted_after_a_minute_and_quarantined_after_three_aborts)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
