#include "tests/store/cluster.h"

#include <fcntl.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static FILE *orders, *answers;
static pid_t keeper, starter;
static char url[256];

static void hear(char *line, size_t size)
{
    INVARIANT(fgets(line, (int)size, answers));
    line[strcspn(line, "\n")] = '\0';
}

static void end(void)
{
    if (getpid() != starter)
        return;
    (void)fclose(orders);
    (void)fclose(answers);
    waitpid(keeper, NULL, 0);
}

static void begin(void)
{
    int to[2];
    int from[2];
    posix_spawn_file_actions_t actions;
    char *arguments[] = {PAWL_PYTHON, PAWL_CLUSTER_SCRIPT, NULL};
    INVARIANT(pipe2(to, O_CLOEXEC) == 0 && pipe2(from, O_CLOEXEC) == 0);
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, to[0], STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, from[1], STDOUT_FILENO);
    INVARIANT(posix_spawn(&keeper, arguments[0], &actions, NULL, arguments, environ) == 0);
    posix_spawn_file_actions_destroy(&actions);
    close(to[0]);
    close(from[1]);
    orders = fdopen(to[1], "w");
    answers = fdopen(from[0], "r");
    starter = getpid();
    INVARIANT(orders && answers && atexit(end) == 0);
    hear(url, sizeof url);
}

const char *cluster_url(void)
{
    if (!keeper)
        begin();
    return strcmp(url, "missing") == 0 ? NULL : url;
}

const char *cluster_new_store(arena *a)
{
    static unsigned stores;
    INVARIANT(cluster_url());
    const char *made = arena_printf(a, "%s?schema=store_%u", url, ++stores);
    INVARIANT(made);
    return made;
}

const char *cluster_order(arena *a, const char *format, ...)
{
    char line[4096];
    va_list args;
    va_start(args, format);
    const char *order = arena_vprintf(a, format, args);
    va_end(args);
    INVARIANT(order && cluster_url() && fprintf(orders, "%s\n", order) > 0 && fflush(orders) == 0);
    hear(line, sizeof line);
    if (strcmp(order, "standby") == 0 || strcmp(order, "promote") == 0)
        (void)snprintf(url, sizeof url, "%.255s", line);
    const char *answer = arena_str(a, line);
    INVARIANT(answer);
    return answer;
}
