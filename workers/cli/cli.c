#include "workers/cli/cli.h"

#include "sdk/value/frame.h"
#include "workers/cli/drive/crashes.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

const char *cli_name(const cli *c)
{
    const char *slash = strrchr(c->program, '/');
    return slash ? slash + 1 : c->program;
}

bool cli_has_code(const cli *c)
{
    return c->setup || cli_value(c, "plugin");
}

int cli_fail(cli *c, int code, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    const char *message = cli_without_passwords(c, arena_vprintf(frame_arena(), format, args));
    va_end(args);
    pen_put(&c->err, INK_BAD, "%s:", cli_name(c));
    pen_line(&c->err, INK_PLAIN, " %s", message ? message : "out of memory");
    return code;
}

int cli_code_of(val failure)
{
    static const char *const BAD_INPUT[] = {"not_found",   "ambiguous", "invalid",
                                            "no_workflow", "json",      "limit"};
    int code = CODE_FAILED;
    for (size_t i = 0; i < COUNT_OF(BAD_INPUT); i++)
        if (val_failed_as(failure, BAD_INPUT[i]))
            code = CODE_USAGE;
    return code;
}

int cli_refuse(cli *c, val failure)
{
    const char *hint =
        val_failed_as(failure, "no_workflow") ? "; use the one that has it, or add its --plugin" : "";
    return cli_fail(c, cli_code_of(failure), "%s%s", val_failure_message(failure), hint);
}

int cli_worse(int code, int other)
{
    return code == CODE_OK || (other != CODE_OK && other < code) ? other : code;
}

static void add_quoted(buf *line, const char *word)
{
    static const char SAFE[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_./:@+=,%";
    if (*word && word[strspn(word, SAFE)] == '\0') {
        buf_add_str(line, word);
        return;
    }
    buf_add_str(line, "'");
    for (; *word; word++)
        buf_add(line, *word == '\'' ? "'\\''" : word, *word == '\'' ? 4 : 1);
    buf_add_str(line, "'");
}

static const char *keep(buf *line)
{
    const char *kept = line->failed ? NULL : arena_str(frame_arena(), buf_slice(line).data);
    buf_free(line);
    return kept ? kept : "(out of memory)";
}

const char *cli_quote(const char *word)
{
    buf line = {0};
    add_quoted(&line, word);
    return keep(&line);
}

const char *cli_suggest(const cli *c, const char *verb, const char *id, const char *rest)
{
    buf line = {0};
    add_quoted(&line, c->program);
    buf_printf(&line, " %s", verb);
    if (id) {
        buf_add_str(&line, " ");
        add_quoted(&line, id);
    }
    if (rest)
        buf_printf(&line, " %s", rest);
    for (size_t i = 0; i < c->given_count; i++) {
        const char *name = c->given[i].option->name;
        if (strcmp(name, "store") == 0 || strcmp(name, "plugin") == 0) {
            buf_printf(&line, " --%s ", name);
            add_quoted(&line, cli_printable(c->given[i].value));
        }
    }
    return keep(&line);
}

/* Were one of the first three descriptors closed, the store would get it, and messages would land there. */
static bool fill_standard_descriptors(void)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0 && errno == EBADF && open("/dev/null", O_RDWR) != fd)
            return false;
    return true;
}

int pawl_main(int argc, char **argv, pawl_setup_fn setup)
{
    pawl_frame *outermost = fill_standard_descriptors() ? pawl_frame_open() : NULL;
    if (!outermost) {
        (void)fputs("pawl: out of memory or descriptors\n", stderr);
        return CODE_FAILED;
    }
    cli c = {.program = argc > 0 && argv[0][0] ? argv[0] : "pawl",
             .setup = setup,
             .out = pen_open(stdout),
             .err = pen_open(stderr)};
    int code = cli_parse(&c, argc, argv) ? c.command->run(&c) : CODE_USAGE;
    if (!pen_close(&c.out))
        code = cli_fail(&c, CODE_FAILED, "cannot write all of the output; the runs themselves are unharmed");
    cli_close(&c);
    crashes_retire(&c);
    pen_close(&c.err);
    pawl_frame_close(outermost);
    return code;
}
