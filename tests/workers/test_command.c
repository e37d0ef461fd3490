#include "tests/workers/harness.h"
#include "workers/tools/command.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define SECRET "made-up-\"secret\""

static char folder[] = "/tmp/pawl-command-XXXXXX";

/* `more` holds further members of the input. The script's quotes are kept as they are. */
static trial *prepare(const char *script, const char *more)
{
    arena *a = &test_arena;
    (void)unlink(text("%s/pid", folder));
    val input = val_with(a, json("{%s}", more), "directory", val_str(a, folder));
    return trial_new(EFFECT_COMMAND,
                     val_with(a, input, "command",
                              VAL_LIST_OF(a, val_str(a, "sh"), val_str(a, "-c"), val_str(a, script))));
}

static trial *start(trial *t)
{
    command_start(&test_loop, &t->effect);
    return t;
}

static trial *run(const char *script, const char *more)
{
    return trial_wait(start(prepare(script, more)));
}

static trial *run_once(const char *script, const char *more)
{
    trial *t = prepare(script, more);
    t->effect.once = true;
    return trial_wait(start(t));
}

static const char *output(const trial *t)
{
    return val_str_or(t->effect.result, val_failure_message(t->effect.result));
}

static const char *first_line(const char *path)
{
    char line[256] = "";
    FILE *file = fopen(path, "re");
    if (file && !fgets(line, sizeof line, file))
        line[0] = '\0';
    if (file)
        (void)fclose(file);
    return text("%s", line);
}

/* What the script wrote to the file "pid", once it has. */
static pid_t noted_pid(void)
{
    const char *path = text("%s/pid", folder);
    RUN_UNTIL(strchr(first_line(path), '\n'));
    return (pid_t)strtol(first_line(path), NULL, 10);
}

static bool is_alive(pid_t pid)
{
    const char *state = strrchr(first_line(text("/proc/%d/stat", pid)), ')');
    return state && state[2] != 'Z' && state[2] != 'X';
}

/* Input and output */

static void input_goes_in_as_json_or_as_text(void **state)
{
    (void)state;
    assert_string_equal(output(run("cat", "'input': {'a': '$(x) é'}")), "{\"a\":\"$(x) é\"}");
    assert_string_equal(output(run("cat", "'input': 'plain'")), "plain");
    assert_string_equal(output(run("cat", "")), "");
}

static void a_large_input_blocks_nothing_whether_or_not_it_is_read(void **state)
{
    (void)state;
    const char *input = text("'input': '%0900000d'", 0);
    assert_int_equal(val_len(run("cat", input)->effect.result), 900000);
    assert_string_equal(output(run("printf ok", input)), "ok");
}

static void output_that_is_not_utf8_is_repaired(void **state)
{
    (void)state;
    assert_json(run("printf 'a\\377\\000b'", "")->effect.result, "'a\\ufffd\\u0000b'");
}

static void a_failure_has_the_status_and_the_end_of_standard_error(void **state)
{
    (void)state;
    trial *t = run_once("seq 20000 >&2; exit 3", "");
    assert_failure(t, "command", EFFECT_MAY_RETRY, "sh exited with status 3: ...");
    assert_contains(output(t), "19999\n20000");
    assert_in_range(strlen(output(t)), 2000, 2100);
    assert_json(val_failure_data(t->effect.result), "{'status': 3}");
}

static void death_by_a_signal_leaves_a_once_program_in_doubt(void **state)
{
    (void)state;
    assert_failure(run("kill -9 $$", ""), "command", EFFECT_MAY_RETRY, "signal 9 (KILL)");
    assert_failure(run_once("kill -9 $$", ""), "command", EFFECT_UNKNOWN, "signal 9 (KILL)");
}

static void a_program_that_cannot_start_says_why(void **state)
{
    (void)state;
    skip_if_emulated("under qemu, posix_spawn cannot report that the exec failed");
    run("echo x >plain; echo x >bare; printf '#!/bin/sh\\r\\n' >crlf; chmod +x bare crlf", "");
    const struct {
        const char *command, *words;
    } cases[] = {{"['pawl-no-such-program']", "no such program in PATH"},
                 {"['ls -l']", "there is no shell"},
                 {"['./missing']", "no such file in /tmp/pawl-command-"},
                 {"['./plain']", "chmod +x"},
                 {"['bare']", "write ./bare"},
                 {"['./bare']", "#!/bin/sh"},
                 {"['./crlf']", "line ends"},
                 {"[]", "must be a list"},
                 {"['ls', 5]", "item 2"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        trial *t =
            trial_new(EFFECT_COMMAND, json("{'command': %s, 'directory': '%s'}", cases[i].command, folder));
        assert_failure(trial_wait(start(t)), "command", EFFECT_FINAL, cases[i].words);
    }
    run("rm plain bare crlf", "");
}

/* What it inherits */

static void the_environment_holds_only_what_was_asked_for(void **state)
{
    (void)state;
    setenv("TEST_PRIVATE", "x", 1);
    setenv("TZ", "UTC", 1);
    trial *t =
        run("env | grep -Ev '^(PATH|HOME|USER|LANG|LC_ALL|TMPDIR|PWD|OLDPWD|SHLVL|_)=' | LC_ALL=C sort",
            "'env': {'A': 'b', 'N': 5, 'PAWL_RUN': 'forged'}, 'pass_env': ['TEST_UNSET']");
    assert_string_equal(output(t),
                        "A=b\nN=5\nPAWL_ATTEMPT=1\nPAWL_IDEMPOTENCY_KEY=key-1\nPAWL_RUN=run-1\nTZ=UTC\n");
}

static void no_descriptor_or_ignored_signal_is_inherited(void **state)
{
    (void)state;
    int inheritable = open("/dev/null", O_RDONLY);
    (void)signal(SIGPIPE, SIG_IGN);
    assert_string_equal(output(run("ls /proc/$$/fd; grep SigIgn /proc/self/status", "")),
                        "0\n1\n2\nSigIgn:\t0000000000000000\n");
    close(inheritable);
}

static void a_passed_secret_is_hidden_wherever_it_is_printed(void **state)
{
    (void)state;
    setenv("TOKEN", SECRET, 1);
    const char *more = "'pass_env': ['TOKEN']";
    assert_string_equal(output(run("printf '%s' \"${#TOKEN} $TOKEN made\"", more)), "16 [secret TOKEN] made");
    assert_string_equal(output(run("printf '%s' \"$TOKEN\" | sed 's/\"/\\\\\"/g'", more)), "[secret TOKEN]");
    assert_string_equal(output(run("printf made-; sleep 0.05; printf 'up-\"secret\"'", more)),
                        "[secret TOKEN]");
    assert_string_equal(output(run("echo \"$TOKEN\" >&2; exit 1", more)),
                        "sh exited with status 1: [secret TOKEN]");
}

static void cutting_standard_error_leaves_no_part_of_a_secret(void **state)
{
    (void)state;
    setenv("TOKEN", SECRET, 1);
    assert_contains(output(run("printf '%s%01994d' \"$TOKEN\" 0 >&2; exit 1", "'pass_env': ['TOKEN']")),
                    "...TOKEN]000");
}

/* Limits */

static void output_may_reach_its_limit_but_not_pass_it(void **state)
{
    (void)state;
    assert_string_equal(output(run("printf 12345", "'max_output_bytes': 5")), "12345");
    assert_failure(run("printf 123456", "'max_output_bytes': 5"), "limit", EFFECT_FINAL, "more than 5 bytes");
    assert_failure(run("yes", ""), "limit", EFFECT_FINAL, "was stopped for writing more than 33554432 bytes");
}

static void a_once_program_that_writes_too_much_is_left_to_finish(void **state)
{
    (void)state;
    assert_failure(run_once("seq 100000; echo 1 >pid", "'max_output_bytes': 5"), "limit", EFFECT_FINAL,
                   "succeeded, but wrote");
    assert_int_equal(noted_pid(), 1);
}

static void a_timeout_is_retried_unless_the_program_must_not_run_twice(void **state)
{
    (void)state;
    assert_failure(run("sleep 100", "'timeout_ms': 30"), "timeout", EFFECT_MAY_RETRY, "timeout of 30 ms");
    assert_failure(run_once("sleep 100", "'timeout_ms': 30"), "timeout", EFFECT_UNKNOWN, "timeout of 30 ms");
}

/* The process group */

static void stopping_kills_children_that_ignore_sigterm(void **state)
{
    (void)state;
    trial *t = start(prepare("trap '' TERM; sleep 100 & echo $! >pid; wait", ""));
    pid_t child = noted_pid();
    assert_true(is_alive(child));
    t->effect.stop(&t->effect);
    assert_failure(trial_wait(t), "cancelled", EFFECT_MAY_RETRY, "was stopped");
    RUN_UNTIL(!is_alive(child));
}

static void a_stopped_program_gets_time_to_clean_up(void **state)
{
    (void)state;
    trial *t =
        start(prepare("trap 'echo 1 >pid; exit' TERM; echo $$ >pid; while :; do sleep 0.01; done", ""));
    noted_pid();
    t->effect.stop(&t->effect);
    trial_wait(t);
    assert_int_equal(noted_pid(), 1);
}

static void a_background_process_outlives_success_but_not_failure(void **state)
{
    (void)state;
    assert_string_equal(output(run("sleep 100 & echo $! >pid; printf ok", "")), "ok");
    pid_t service = noted_pid();
    run("sleep 100 & echo $! >pid; exit 1", "");
    pid_t stray = noted_pid();
    RUN_UNTIL(!is_alive(stray));
    assert_true(is_alive(service));
    kill(service, SIGKILL);
}

static void the_group_dies_with_a_host_that_is_killed(void **state)
{
    (void)state;
    trial *t = prepare("sleep 100 & echo $! >pid; wait", "");
    t->finishes = 1; /* it runs only in the child */
    int started[2];
    assert_int_equal(pipe(started), 0);
    pid_t host = fork();
    if (host == 0) {
        uv_loop_t loop;
        uv_loop_init(&loop);
        command_start(&loop, &t->effect);
        close(started[1]);
        uv_run(&loop, UV_RUN_DEFAULT);
        _exit(1);
    }
    char byte;
    close(started[1]);
    assert_int_equal(read(started[0], &byte, 1), 0);
    close(started[0]);
    pid_t grandchild = noted_pid();
    assert_true(is_alive(grandchild));
    kill(host, SIGKILL);
    assert_int_equal(waitpid(host, NULL, 0), host);
    RUN_UNTIL(!is_alive(grandchild));
}

static int make_folder(void **state)
{
    (void)state;
    return mkdtemp(folder) ? 0 : -1;
}

static int remove_folder(void **state)
{
    (void)state;
    char path[sizeof folder + sizeof "/pid"];
    (void)snprintf(path, sizeof path, "%s/pid", folder);
    (void)unlink(path);
    return rmdir(folder);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(input_goes_in_as_json_or_as_text),
        TEST(a_large_input_blocks_nothing_whether_or_not_it_is_read),
        TEST(output_that_is_not_utf8_is_repaired),
        TEST(a_failure_has_the_status_and_the_end_of_standard_error),
        TEST(death_by_a_signal_leaves_a_once_program_in_doubt),
        TEST(a_program_that_cannot_start_says_why),
        TEST(the_environment_holds_only_what_was_asked_for),
        TEST(no_descriptor_or_ignored_signal_is_inherited),
        TEST(a_passed_secret_is_hidden_wherever_it_is_printed),
        TEST(cutting_standard_error_leaves_no_part_of_a_secret),
        TEST(output_may_reach_its_limit_but_not_pass_it),
        TEST(a_once_program_that_writes_too_much_is_left_to_finish),
        TEST(a_timeout_is_retried_unless_the_program_must_not_run_twice),
        TEST(stopping_kills_children_that_ignore_sigterm),
        TEST(a_stopped_program_gets_time_to_clean_up),
        TEST(a_background_process_outlives_success_but_not_failure),
        TEST(the_group_dies_with_a_host_that_is_killed),
    };
    return cmocka_run_group_tests(tests, make_folder, remove_folder);
}
