/* `measured FILE PROGRAM...` runs the program, passes SIGTERM on, and writes its CPU seconds and peak KiB to
 * the file. A program that Python started itself would count Python's memory in its peak. */
#ifndef _DEFAULT_SOURCE
#define _DEFAULT_SOURCE
#endif
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

static volatile pid_t child;

static void pass_on(int number)
{
    kill(child, number);
}

static double seconds(struct timeval t)
{
    return (double)t.tv_sec + (double)t.tv_usec / 1e6;
}

int main(int argc, char **argv)
{
    if (argc < 3 || (child = fork()) < 0)
        return 125;
    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        execv(argv[2], argv + 2);
        _exit(126);
    }
    sigaction(SIGTERM, &(struct sigaction){.sa_handler = pass_on, .sa_flags = SA_RESTART}, NULL);
    int status = 0;
    struct rusage used;
    FILE *file = wait4(child, &status, 0, &used) == child ? fopen(argv[1], "w") : NULL;
    if (!file)
        return 125;
    (void)fprintf(file, "%f %ld\n", seconds(used.ru_utime) + seconds(used.ru_stime), used.ru_maxrss);
    if (fclose(file) != 0)
        return 125;
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}
